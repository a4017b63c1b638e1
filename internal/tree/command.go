// Package tree is the ClusterTree manager. It gives each Cluster that is a leaf a session in which the parts work.
package tree

import (
	"errors"
	"flag"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	kubeletlog "github.com/virtual-kubelet/virtual-kubelet/log"
	"github.com/virtual-kubelet/virtual-kubelet/log/klogv2"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/kubenest-io/kubenest/internal/version"
)

// NewCommand returns kubenest-clustertree's command line.
func NewCommand() *cobra.Command {
	var options Options
	var qps float32
	var burst int
	rules, overrides := clientcmd.NewDefaultClientConfigLoadingRules(), &clientcmd.ConfigOverrides{}
	command := &cobra.Command{
		Use:     "kubenest-clustertree",
		Short:   "Make member clusters appear as leaf Nodes, and run the pods that are bound to those",
		Version: version.String(), Args: cobra.NoArgs, SilenceUsage: true, SilenceErrors: true,
		RunE: func(command *cobra.Command, _ []string) error {
			if err := options.validate(); err != nil {
				return err
			}
			if qps <= 0 || burst <= 0 {
				return errors.New("--kube-qps and --kube-burst must be above zero")
			}
			root, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, overrides).ClientConfig()
			if err != nil {
				return fmt.Errorf("find the root cluster; outside a pod, pass --kubeconfig: %w", err)
			}
			root.QPS, root.Burst = qps, burst
			log.SetLogger(klog.Background())
			kubeletlog.L = klogv2.New(nil)
			return Run(command.Context(), root, options, AllParts)
		},
	}
	flags := command.Flags()
	flags.StringVar(&rules.ExplicitPath, "kubeconfig", "", "Path of the root's kubeconfig; not needed in a pod.")
	flags.StringVar(&overrides.ClusterInfo.Server, "master", "", "Address of the root's API server, in place of the kubeconfig's.")
	flags.Float32Var(&qps, "kube-qps", 40, "Requests a second to each cluster, for each kind.")
	flags.IntVar(&burst, "kube-burst", 60, "Requests at once to each cluster, for each kind.")
	options.addFlags(flags)
	addKosmosFlags(flags)
	logging := flag.NewFlagSet("klog", flag.ContinueOnError)
	klog.InitFlags(logging)
	logging.VisitAll(func(f *flag.Flag) {
		flags.AddGoFlag(f)
		flags.Lookup(f.Name).Hidden = f.Name != "v"
	})
	return command
}

// addKosmosFlags answers the flags of Kosmos's manager that have no meaning here.
func addKosmosFlags(flags *pflag.FlagSet) {
	const inert, lock = "oneway-storage-controllers", "leader-elect-resource-lock"
	flags.Bool(inert, false, "")
	flags.Lookup(inert).Deprecated, flags.Lookup(inert).Hidden = "it has no effect, here or in Kosmos", true
	flags.Func(lock, "", func(kind string) error {
		if kind != "leases" {
			return errors.New("only leases are supported")
		}
		return nil
	})
	flags.Lookup(lock).Hidden = true
	for _, name := range []string{"retry-duration", "retry-factor", "retry-jitter", "retry-steps"} {
		flags.Func(name, "", func(string) error {
			return errors.New("leave it out: what fails is tried again, with back-off, until it works")
		})
		flags.Lookup(name).Hidden = true
	}
}
