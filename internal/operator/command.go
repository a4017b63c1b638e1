// Package operator wires the controllers into one program.
package operator

import (
	"flag"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"

	"github.com/kubenest-io/kubenest/internal/config"
	"github.com/kubenest-io/kubenest/internal/footprint"
	"github.com/kubenest-io/kubenest/internal/logging"
	"github.com/kubenest-io/kubenest/internal/remote"
	"github.com/kubenest-io/kubenest/internal/version"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// Process holds the settings of this run of the operator, as against those of what it manages.
type Process struct {
	// Namespace holds the lease, the agents' CA and the pool of host ports.
	Namespace                    string
	LeaderElect                  bool
	LeaseName                    string
	ProbeAddress, MetricsAddress string
	ProfileAddress               string
	// Shard is empty for the main operator.
	Shard string
	// These images are released with the operator's own.
	CloudControllerImage, BackupImage, TreeImage string
}

// NewCommand returns kubenest-operator's command line.
func NewCommand() *cobra.Command {
	var process Process
	var kubeconfig, master string
	var qps float32
	var burst int
	logFormat, klogFlags := logging.Text, flag.NewFlagSet("klog", flag.ContinueOnError)
	command := &cobra.Command{
		Use:   "kubenest-operator",
		Short: "Run the control planes of VirtualClusters, and lend them machines",
		Long: "Run the control planes of VirtualClusters, and lend them machines.\n\n" +
			"A flag overrides the environment, which overrides the file given with --config. Settings for tenants\n" +
			"are defaults: they are pinned in a VirtualCluster's status when it is first seen.",
		Version:       version.String(),
		Args:          cobra.NoArgs,
		SilenceUsage:  true,
		SilenceErrors: true,
		RunE: func(command *cobra.Command, _ []string) error {
			settings, err := config.Load(command.Flags())
			if err != nil {
				return err
			}
			rules := clientcmd.NewDefaultClientConfigLoadingRules()
			rules.ExplicitPath = kubeconfig
			overrides := &clientcmd.ConfigOverrides{}
			overrides.ClusterInfo.Server = master
			host, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, overrides).ClientConfig()
			if err != nil {
				return fmt.Errorf("find the host cluster; outside a pod, pass --kubeconfig: %w", err)
			}
			if err := remote.CountTogether(host); err != nil {
				return err
			}
			host.QPS, host.Burst = qps, burst
			logging.Start(logFormat, klogFlags.Lookup("v").Value.(flag.Getter).Get().(klog.Level), command.ErrOrStderr())
			footprint.Limit()
			return Run(command.Context(), host, process, settings)
		},
	}
	flags := command.Flags()
	flags.StringVar(&kubeconfig, "kubeconfig", "", "Path of the host's kubeconfig; not needed in a pod.")
	flags.StringVar(&master, "master", "", "Address of the host's API server, in place of the kubeconfig's.")
	flags.Float32Var(&qps, "kube-qps", 200, "Requests a second to the host's API server, for each kind.")
	flags.IntVar(&burst, "kube-burst", 300, "Requests at once to the host's API server, for each kind.")
	flags.BoolVar(&process.LeaderElect, "leader-elect", true, "Act only while holding a lease, so that several replicas can run.")
	flags.StringVar(&process.LeaseName, "leader-elect-resource-name", "operator", "Name of the lease.")
	flags.StringVar(&process.Namespace, "leader-elect-resource-namespace", "kosmos-system", "The operator's namespace, which holds the lease, the agents' CA and the pool of host ports.")
	flags.StringVar(&process.ProbeAddress, "health-probe-bind-address", ":8081", "Where /healthz and /readyz are served.")
	flags.StringVar(&process.MetricsAddress, "metrics-bind-address", ":8080", "Where /metrics is served; 0 turns it off.")
	flags.StringVar(&process.ProfileAddress, "pprof-bind-address", "", "Where Go's profiles are served, with no authentication; off by default.")
	flags.StringVar(&process.Shard, "shard", "", "Look only after the VirtualClusters whose label "+v1alpha1.LabelShard+" has this value, one of the configuration's shards.")
	flags.StringVar(&process.CloudControllerImage, "cloud-controller-image", "", "Image of kubenest-cloud-controller, for tenants with a cloud account.")
	flags.StringVar(&process.TreeImage, "clustertree-image", "", "Image of kubenest-clustertree, for the kubeNestType \"Kosmos in kube\".")
	flags.StringVar(&process.BackupImage, "backup-image", "", "Image of kubenest-backup, which takes and restores backups.")
	config.AddFlags(flags)
	addKosmosFlags(flags)
	flags.Var(&logFormat, "log-format", "Form of the log: text or json.")
	klog.InitFlags(klogFlags)
	flags.AddGoFlagSet(klogFlags)
	klogFlags.VisitAll(func(f *flag.Flag) { flags.Lookup(f.Name).Hidden = f.Name != "v" })
	return command
}

// addKosmosFlags accepts the flags that Kosmos takes and never reads, so that its Deployment's arguments still work.
func addKosmosFlags(flags *pflag.FlagSet) {
	for _, name := range []string{"multiowner", "kosmos-join-controller"} {
		flags.Bool(name, false, "")
		flags.Lookup(name).Deprecated, flags.Lookup(name).Hidden = "it has no effect, here or in Kosmos", true
	}
}
