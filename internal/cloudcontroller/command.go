package cloudcontroller

import (
	"errors"
	"flag"
	"fmt"
	"net"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"

	"github.com/kubenest-io/kubenest/internal/cloud"
	"github.com/kubenest-io/kubenest/internal/cloudcontroller/live"
	"github.com/kubenest-io/kubenest/internal/cloudcontroller/served"
	"github.com/kubenest-io/kubenest/internal/version"
)

// NewCommand returns kubenest-cloud-controller's command line.
func NewCommand(open live.Opener) *cobra.Command {
	var options Options
	var origin origin
	var kubeconfig, address string
	var qps float32
	var burst int
	options.Open = func(config cloud.Config) (cloud.Driver, error) {
		config, err := withEnvironment(config)
		if err != nil {
			return nil, err
		}
		return open(config)
	}
	command := &cobra.Command{
		Use:   served.Component,
		Short: "Give one cluster load balancers, Node facts and routes from a cloud",
		Long: "Give one cluster load balancers, Node facts and routes from a cloud.\n\n" +
			"The configuration comes from one of --cloud-config-map, --cloud-config and --cloud-account.\n" +
			"Changes to it and to the credentials take effect without a restart.",
		Version:       version.String(),
		Args:          cobra.NoArgs,
		SilenceUsage:  true,
		SilenceErrors: true,
		RunE: func(command *cobra.Command, _ []string) (err error) {
			if err := errors.Join(origin.check(command.Flags()), options.check()); err != nil {
				return err
			}
			rules := clientcmd.NewDefaultClientConfigLoadingRules()
			rules.ExplicitPath = kubeconfig
			if options.Cluster, err = clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, nil).ClientConfig(); err != nil {
				return fmt.Errorf("find the cluster to serve; outside a pod, pass --kubeconfig: %w", err)
			}
			options.Cluster.QPS, options.Cluster.Burst, options.Cluster.UserAgent = qps, burst, served.Component+"/"+version.String()
			if options.Sources, err = origin.sources(options.Cluster); err != nil {
				return err
			}
			if options.Listener, err = new(net.ListenConfig).Listen(command.Context(), "tcp", address); err != nil {
				return fmt.Errorf("--bind-address: %w", err)
			}
			return Run(command.Context(), options)
		},
	}
	flags := command.Flags()
	flags.StringVar(&kubeconfig, "kubeconfig", "", "Path of the kubeconfig of the cluster to serve; not needed to serve the pod's own.")
	flags.Float32Var(&qps, "kube-qps", 40, "Requests a second to the cluster's API server.")
	flags.IntVar(&burst, "kube-burst", 60, "Requests at once to the cluster's API server.")
	flags.StringVar(&address, "bind-address", ":10258", "Where /healthz, /readyz and /metrics are served.")
	flags.BoolVar(&options.LeaderElect, "leader-elect", true, "Act only while holding a lease in the cluster's kube-system.")
	flags.StringVar(&options.Class, "load-balancer-class", "kosmos.io/cloud", "The loadBalancerClass that is served, beside Services with none.")
	flags.IntVar(&options.Concurrency, "concurrent-service-syncs", 3, "How many Services are worked on at once, on a cloud where each has a balancer of its own.")
	flags.DurationVar(&options.Resync, "resync", 5*time.Minute, "How often the cloud is read again, to repair what others have changed.")
	flags.DurationVar(&options.Timeout, "cloud-timeout", 5*time.Minute, "How long work in the cloud may go without a result before it is given up and retried.")
	flags.DurationVar(&options.NodeMonitorPeriod, "node-monitor-period", 5*time.Second, "How often Nodes that are not ready are checked for a stopped or missing instance.")
	origin.addFlags(flags)
	logging := flag.NewFlagSet("klog", flag.ContinueOnError)
	klog.InitFlags(logging)
	flags.AddGoFlag(logging.Lookup("v"))
	return command
}

func (o Options) check() error {
	var problems []error
	if min(o.Resync, o.Timeout, o.NodeMonitorPeriod) <= 0 {
		problems = append(problems, errors.New("--resync, --cloud-timeout and --node-monitor-period must be above zero, such as 30s"))
	}
	if o.Concurrency < 1 {
		problems = append(problems, errors.New("--concurrent-service-syncs must be at least 1"))
	}
	if len(validation.IsQualifiedName(o.Class)) > 0 {
		problems = append(problems, fmt.Errorf("--load-balancer-class %q must be a name such as example.com/cloud", o.Class))
	}
	return errors.Join(problems...)
}
