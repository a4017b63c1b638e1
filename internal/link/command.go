//go:build linux

// Package link is the command line of kubenest-clusterlink.
package link

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"time"

	"github.com/spf13/cobra"
	"github.com/vishvananda/netns"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/kubenest-io/kubenest/internal/link/agent"
	"github.com/kubenest-io/kubenest/internal/link/floater"
	"github.com/kubenest-io/kubenest/internal/link/kernel"
	"github.com/kubenest-io/kubenest/internal/link/manager"
	"github.com/kubenest-io/kubenest/internal/link/names"
	"github.com/kubenest-io/kubenest/internal/link/plan"
	"github.com/kubenest-io/kubenest/internal/version"
)

// NewCommand returns it.
func NewCommand() *cobra.Command {
	command := &cobra.Command{
		Use: names.Program, Short: "Connect the pod and Service networks of clusters",
		Version: version.String(), SilenceUsage: true, SilenceErrors: true,
		PersistentPreRun: func(*cobra.Command, []string) { log.SetLogger(klog.Background()) },
	}
	command.CompletionOptions.DisableDefaultCmd = true
	command.AddCommand(managerCommand(), agentCommand(), echoCommand(), probeCommand(), pingCommand())
	return command
}

// inCluster gives command the flag --kubeconfig, and its work.
func inCluster(command *cobra.Command, run func(*rest.Config) error) *cobra.Command {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	command.Flags().StringVar(&rules.ExplicitPath, "kubeconfig", "", "Path of the cluster's kubeconfig; not needed in a pod.")
	command.Args, command.RunE = cobra.NoArgs, func(*cobra.Command, []string) error {
		config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, nil).ClientConfig()
		if err != nil {
			return fmt.Errorf("find the cluster; outside a pod, pass --kubeconfig: %w", err)
		}
		return run(config)
	}
	return command
}

func managerCommand() *cobra.Command {
	var options manager.Options
	command := &cobra.Command{Use: "manager", Short: "Run each linked cluster's agents, and write their NodeConfigs"}
	flags := command.Flags()
	flags.StringVar(&options.Namespace, "namespace", "kosmos-system", "The operator's namespace, which has the members' credentials.")
	flags.StringVar(&options.Image, "agent-image", "", "Image of the agents.")
	flags.StringSliceVar(&options.PullSecrets, "image-pull-secret", nil, "Secret for pulling it, in each cluster; may be repeated.")
	flags.BoolVar(&options.LeaderElect, "leader-elect", true, "Work only while holding the Lease.")
	flags.StringVar(&options.ProbeAddress, "health-probe-bind-address", ":8081", "Address of /healthz and /readyz; 0 for none.")
	flags.StringVar(&options.MetricsAddress, "metrics-bind-address", ":8080", "Address of /metrics; 0 for none.")
	qps, burst := flags.Float32("kube-qps", 200, "Requests a second to each cluster, for each kind."), flags.Int("kube-burst", 300, "Requests at once.")
	return inCluster(command, func(root *rest.Config) error {
		if options.Image == "" || *qps <= 0 || *burst <= 0 {
			return errors.New("--agent-image is required, and --kube-qps and --kube-burst must be above zero")
		}
		root.QPS, root.Burst = *qps, *burst
		return manager.Run(command.Context(), root, options)
	})
}

func agentCommand() *cobra.Command {
	command := &cobra.Command{Use: "agent", Short: "Keep this node as its NodeConfig says"}
	cluster := command.Flags().String("cluster", "", "Name of this cluster's Cluster in the root.")
	node := command.Flags().String("node", os.Getenv("NODE_NAME"), "Name of this Node (default: NODE_NAME).")
	return inCluster(command, func(config *rest.Config) error {
		if *cluster == "" || *node == "" {
			return errors.New("--cluster and --node are required")
		}
		network, err := kernel.Open(netns.None())
		if err != nil {
			return err
		}
		defer network.Close()
		return agent.Run(command.Context(), config, plan.NodeName(*cluster, *node), network)
	})
}

func echoCommand() *cobra.Command {
	command := &cobra.Command{Use: "echo", Short: "Answer probes", Args: cobra.NoArgs}
	port := command.Flags().Uint16("port", 8889, "TCP and UDP port.")
	command.RunE = func(*cobra.Command, []string) error { return floater.Serve(command.Context(), *port) }
	return command
}

func probeCommand() *cobra.Command {
	return &cobra.Command{
		Use: "probe tcp|udp ADDRESS:PORT...", Short: "Send small and large packets to echo servers, and print the results as JSON", Args: cobra.MinimumNArgs(2),
		RunE: func(command *cobra.Command, args []string) error {
			if args[0] != "tcp" && args[0] != "udp" {
				return errors.New("the protocol is tcp or udp")
			}
			var targets []netip.AddrPort
			for _, text := range args[1:] {
				target, err := netip.ParseAddrPort(text)
				if err != nil {
					return err
				}
				targets = append(targets, target)
			}
			return json.NewEncoder(command.OutOrStdout()).Encode(floater.Probe(command.Context(), args[0], targets))
		},
	}
}

func pingCommand() *cobra.Command {
	return &cobra.Command{
		Use: "ping ADDRESS", Short: "Print whether an address answers: true or false", Args: cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			address, err := netip.ParseAddr(args[0])
			if err != nil {
				return err
			}
			pinger, err := floater.NewPinger(command.Context(), address)
			if err != nil {
				return err
			}
			defer pinger.Close()
			if err = pinger.Ping(time.Second); err != nil {
				err = pinger.Ping(time.Second)
			}
			return json.NewEncoder(command.OutOrStdout()).Encode(err == nil)
		},
	}
}
