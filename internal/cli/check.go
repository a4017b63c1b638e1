package cli

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/kubenest-io/kubenest/internal/cli/internal/host"
	"github.com/kubenest-io/kubenest/internal/cli/internal/linkcheck"
	"github.com/kubenest-io/kubenest/internal/cli/internal/listing"
)

// endFlags choose one of the two clusters of a check.
type endFlags struct {
	kubeconfig, context, repository string
	nodes                           []string
}

type checkFlags struct {
	source, target endFlags
	options        linkcheck.Options
	waitSeconds    uint32
	output         listing.Format
}

func (a *app) checkCommand() *cobra.Command {
	var f checkFlags
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Try the way from each node of one linked cluster to each of another, and name the hop that fails",
		Long: fmt.Sprintf(`Run a pod on up to %d Ready nodes of each cluster, send small and large packets from each of the
source's to each of the destination's, and delete the pods. It exits with 1 if any way fails.
--kubeconfig names the root, which is also the source and the destination unless others are named.`, linkcheck.MaxNodes),
		Example: `  kosmosctl check --dst-kubeconfig east.kubeconfig
  kosmosctl check --src-kubeconfig east.kubeconfig --protocol udp --src-node worker-1`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(cmd *cobra.Command, _ []string) error { return a.check(cmd.Context(), f) },
	}
	flags := cmd.Flags()
	for prefix, end := range map[string]*endFlags{"src": &f.source, "dst": &f.target} {
		role := map[string]string{"src": "source", "dst": "destination"}[prefix]
		flags.StringVar(&end.kubeconfig, prefix+"-kubeconfig", "", "Kubeconfig of an admin of the "+role+".")
		flags.StringVar(&end.context, prefix+"-context", "", "Context of the "+role+".")
		flags.StringSliceVar(&end.nodes, prefix+"-node", nil, "Only this Node of the "+role+"; may be repeated.")
	}
	flags.StringVarP(&f.options.Namespace, "namespace", "n", "", "Namespace for the pods (default: that of each cluster's link agents).")
	flags.StringVarP(&f.source.repository, "image-repository", "r", "", "Where the pods' image is (default: where the link agents' is).")
	flags.StringVar(&f.target.repository, "dst-image-repository", "", "Where the destination pulls the pods' image (default: --image-repository).")
	flags.StringVar(&f.options.Tag, "version", "", "Tag of the pods' image (default: the link agents').")
	flags.BoolVar(&f.options.HostNetwork, "host-network", false, "Send from the source's nodes themselves, and not from pods.")
	flags.Uint16Var(&f.options.Port, "port", 8889, "Port on which the pods listen.")
	flags.StringVar(&f.options.Protocol, "protocol", "tcp", "Protocol of the packets: tcp or udp.")
	flags.Uint32VarP(&f.waitSeconds, "pod-wait-time", "w", 30, "Seconds to wait for the pods.")
	addOutputFlag(cmd, &f.output)
	completeWith(cmd, "protocol", "tcp", "udp")
	return cmd
}

func (f *checkFlags) check() error {
	f.options.Protocol, f.options.Wait = strings.ToLower(strings.TrimSpace(f.options.Protocol)), time.Duration(f.waitSeconds)*time.Second
	switch {
	case f.options.Protocol != "tcp" && f.options.Protocol != "udp":
		return usagef("--protocol is tcp or udp")
	case f.options.Port < 1024:
		return usagef("--port is from 1024 to 65535")
	case f.waitSeconds == 0:
		return usagef("--pod-wait-time must be positive")
	case !registryPattern.MatchString(f.source.repository) || !registryPattern.MatchString(f.target.repository):
		return usagef("an image repository is a host and path in lower case, such as registry.example.com:5000/kubenest")
	case f.options.Tag != "" && !tagPattern.MatchString(f.options.Tag):
		return usagef("--version is an image tag such as v1.2.3")
	case f.options.Namespace != "":
		return checkNamespace(f.options.Namespace)
	}
	return nil
}

func (a *app) check(ctx context.Context, f checkFlags) error {
	if err := f.check(); err != nil {
		return err
	}
	root, err := a.connect(ctx)
	if err != nil {
		return err
	}
	open := func(end endFlags, choice host.Choice) (opened linkcheck.End, err error) {
		opened = linkcheck.End{Host: root, Repository: end.repository, Nodes: end.nodes}
		if end.kubeconfig != "" || end.context != "" {
			opened.Host, err = a.connectOther(ctx, choice, end.kubeconfig, end.context)
		}
		return opened, err
	}
	if f.target.repository == "" {
		f.target.repository = f.source.repository
	}
	if f.options.Source, err = open(f.source, host.Choice{Role: "source", Flags: "--src-"}); err != nil {
		return err
	}
	if f.options.Target, err = open(f.target, host.Choice{Role: "destination", Flags: "--dst-"}); err != nil {
		return err
	}
	ways, err := linkcheck.Run(ctx, root, a.report, f.options)
	if err != nil {
		return err
	}
	if err := f.output.Write(a.Out, ways); err != nil || ways.Failed() == 0 {
		return err
	}
	return fmt.Errorf("%d of %d ways fail", ways.Failed(), len(ways))
}
