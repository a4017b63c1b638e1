// Package cli is kosmosctl.
package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/kubenest-io/kubenest/internal/cli/internal/chart"
	"github.com/kubenest-io/kubenest/internal/cli/internal/host"
	"github.com/kubenest-io/kubenest/internal/cli/internal/progress"
	"github.com/kubenest-io/kubenest/internal/console"
)

// app is what the commands of one run share.
type app struct {
	genericiooptions.IOStreams
	kubeconfig *genericclioptions.ConfigFlags
	report     *progress.Reporter
}

// Run carries out a command line, given without the program's name, and returns the exit code: 0 for success,
// 1 for failure and 2 for wrong usage, or that of a command on a machine. Ending ctx interrupts it.
func Run(ctx context.Context, args []string, streams genericiooptions.IOStreams) int {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	a := &app{IOStreams: streams, report: progress.New(streams.ErrOut)}
	root := a.rootCommand()
	root.SetArgs(append([]string{}, args...)) // nil would mean os.Args
	parsed := false
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		err := cmd.ValidateFlagGroups() // which cobra does only later
		parsed = err == nil
		return err
	}

	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	if code, remote := errors.AsType[console.ExitError](err); remote {
		return int(code)
	}
	if _, misuse := errors.AsType[usageError](err); misuse || !parsed {
		a.report.Printf("error: %v\nSee `%s --help`.", err, cmd.CommandPath())
		return 2
	}
	a.report.Printf("error: %s", explain(err))
	return 1
}

// Commands returns the tree of commands, to be documented and not run.
func Commands() *cobra.Command {
	return (&app{IOStreams: genericiooptions.NewTestIOStreamsDiscard()}).rootCommand()
}

func (a *app) rootCommand() *cobra.Command {
	// Of kubectl's flags, those that do not clash with Kosmos's --token and --cluster.
	a.kubeconfig = (&genericclioptions.ConfigFlags{
		KubeConfig: new(""), Context: new(""), Impersonate: new(""), ImpersonateGroup: &[]string{}, Timeout: new("0"),
	}).WithDiscoveryBurst(300).WithDiscoveryQPS(50)
	global := pflag.NewFlagSet("global", pflag.ContinueOnError)
	a.kubeconfig.AddFlags(global)
	a.kubeconfig.Namespace = new("") // each command has its own -n, as their defaults differ

	root := group("kosmosctl", "Install Kubenest, and manage its machines and clusters", `  kosmosctl install
  kosmosctl join token n2
  kosmosctl node free n2
  kosmosctl create vc demo --nodes 1
  kosmosctl status
  kosmosctl get kubeconfig demo > demo.kubeconfig`,
		a.installCommand(), a.uninstallCommand(), a.imageCommand(), a.joinCommand(), a.unjoinCommand(), a.tokenCommand(), a.nodeCommand(),
		a.createCommand(), a.scaleCommand(), a.deleteCommand(), a.sleepCommand(), a.wakeCommand(), a.rollCommand(), a.migrateCommand(), a.claimCommand(),
		a.statusCommand(), a.describeCommand(), a.supportBundleCommand(),
		a.getCommand(), a.logsCommand(), a.backupCommand(), a.restoreCommand(), a.certsCommand(), a.upgradeCommand(),
		a.exportCommand(), a.importCommand(), a.doctorCommand(), a.checkCommand(), a.analysisCommand(), a.versionCommand(), completionCommand())
	root.SilenceErrors, root.SilenceUsage = true, true
	root.SetIn(a.In)
	root.SetOut(a.Out)
	root.SetErr(a.ErrOut)
	root.PersistentFlags().AddFlagSet(global)
	sortIntoTopics(root)
	a.completeFlags(root)
	return root
}

// group returns a command that only holds others.
func group(name, short, example string, children ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{
		Use: name, Short: short, Example: example,
		Args:                       knownSubcommand,
		SuggestionsMinimumDistance: 2,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if !cmd.HasParent() {
				return cmd.Help()
			}
			var names []string
			for _, child := range children {
				names = append(names, child.Name())
			}
			return usagef("`%s` needs one of: %s", cmd.CommandPath(), strings.Join(names, ", "))
		},
	}
	// A mistyped subcommand makes its flags unknown too, and is the better thing to report.
	cmd.SetFlagErrorFunc(func(failed *cobra.Command, err error) error {
		if words := failed.Flags().Args(); failed == cmd && len(words) > 0 {
			return knownSubcommand(cmd, words)
		}
		return err
	})
	cmd.AddCommand(children...)
	return cmd
}

func knownSubcommand(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	var hint string
	if similar := cmd.SuggestionsFor(args[0]); len(similar) > 0 {
		hint = fmt.Sprintf("; did you mean %q?", similar[0])
	}
	return usagef("unknown command %q for %q%s", args[0], cmd.CommandPath(), hint)
}

// connect returns a host that has Kubenest.
func (a *app) connect(ctx context.Context) (*host.Host, error) {
	h, err := host.Connect(ctx, a.kubeconfig)
	if err != nil {
		return nil, err
	}
	return h, h.RequireKubenest()
}

// connectIn also returns the namespace that the command works in.
func (a *app) connectIn(ctx context.Context) (*host.Host, string, error) {
	namespace, err := a.namespace()
	if err != nil {
		return nil, "", err
	}
	h, err := a.connect(ctx)
	return h, namespace, err
}

// connectOther opens a cluster that has flags of its own. Of the global ones, only --request-timeout applies to it.
func (a *app) connectOther(ctx context.Context, choice host.Choice, kubeconfig, contextName string) (*host.Host, error) {
	return choice.Connect(ctx, &genericclioptions.ConfigFlags{KubeConfig: &kubeconfig, Context: &contextName, Timeout: a.kubeconfig.Timeout})
}

// addNamespaceFlag adds the -n whose value namespace returns.
func (a *app) addNamespaceFlag(cmd *cobra.Command) {
	cmd.Flags().StringVarP(a.kubeconfig.Namespace, "namespace", "n", "", "Namespace in the host (default: the kubeconfig's).")
}

func (a *app) namespace() (string, error) {
	if given := *a.kubeconfig.Namespace; given != "" {
		return given, checkNamespace(given)
	}
	namespace, _, err := a.kubeconfig.ToRawKubeConfigLoader().Namespace()
	if err != nil {
		return "", fmt.Errorf("read the kubeconfig: %w\nCheck --kubeconfig, KUBECONFIG and --context", err)
	}
	return namespace, nil
}

func (a *app) addSystemNamespaceFlag(cmd *cobra.Command, namespace *string) {
	cmd.Flags().StringVarP(namespace, "namespace", "n", chart.Namespace, "Namespace of the operator.")
}
