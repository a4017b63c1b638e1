package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/cli/internal/await"
	"github.com/kubenest-io/kubenest/internal/cli/internal/host"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

func (a *app) nodeCommand() *cobra.Command {
	cmd := group("node", "List the machines of the pool, say which may be lent, and work on them", `  kosmosctl node list
  kosmosctl node free n2 n3`,
		a.nodeListCommand(), a.nodeShellCommand(), a.nodeExecCommand(), a.nodeLogsCommand(), a.nodePassCommand(),
		a.machineCommand(machineVerb{
			name: "free", short: "Let clusters borrow machines", result: "is free",
			edit: setState(v1alpha1.NodeFree), afterwards: a.warnUnlessLendable,
		}),
		a.machineCommand(machineVerb{
			name: "reserve", short: "Keep machines in the host", result: "is reserved",
			edit: setState(v1alpha1.NodeReserved),
		}),
		a.machineCommand(machineVerb{
			name: "release", short: "Let machines that returnPolicy Hold keeps out return to the host", result: "is not held",
			edit: func(machine *v1alpha1.GlobalNode) error {
				machine.Spec.Hold = false
				return nil
			},
		}))
	cmd.Aliases = []string{"nodes"}
	return cmd
}

// machineVerb is a command that makes one change to each machine named.
type machineVerb struct {
	name, short, result string
	edit                func(*v1alpha1.GlobalNode) error
	// afterwards, if set, runs for each machine once all are changed.
	afterwards func(ctx context.Context, h *host.Host, name string)
}

func (a *app) machineCommand(verb machineVerb) *cobra.Command {
	var timeout time.Duration
	cmd := &cobra.Command{
		Use:               verb.name + " NAME...",
		Short:             verb.short,
		Example:           fmt.Sprintf("  kosmosctl node %s n2 n3", verb.name),
		Args:              someNames,
		ValidArgsFunction: a.completeMachines,
		RunE: func(cmd *cobra.Command, names []string) error {
			return a.editMachines(cmd.Context(), verb, names, timeout)
		},
	}
	addTimeoutFlag(cmd, &timeout, 10*time.Second, "the operator to take note of each machine")
	return cmd
}

func (a *app) editMachines(ctx context.Context, verb machineVerb, names []string, timeout time.Duration) error {
	h, err := a.connect(ctx)
	if err != nil {
		return err
	}
	var failures []error
	var changed []string
	for _, name := range names {
		if err := editMachine(ctx, h, name, timeout, verb.edit); err != nil {
			failures = append(failures, err)
			continue
		}
		changed = append(changed, name)
		fmt.Fprintln(a.Out, name, verb.result)
	}
	if verb.afterwards != nil {
		ctx, cancel := await.WithTimeout(ctx, timeout)
		defer cancel()
		for _, name := range changed {
			verb.afterwards(ctx, h, name)
		}
	}
	return errors.Join(failures...)
}

func setState(state v1alpha1.NodeState) func(*v1alpha1.GlobalNode) error {
	return func(machine *v1alpha1.GlobalNode) error {
		if claim := machine.Spec.ClaimRef; claim != nil {
			return fmt.Errorf("%s is occupied by the VirtualCluster %s/%s\nGet it back with `kosmosctl scale vc %[3]s -n %[2]s --nodes N`",
				machine.Name, claim.Namespace, claim.Name)
		}
		machine.Spec.State = state
		return nil
	}
}

// editMachine changes a GlobalNode by compare-and-swap, since the operator may be claiming it.
func editMachine(ctx context.Context, h *host.Host, name string, timeout time.Duration, edit func(*v1alpha1.GlobalNode) error) error {
	return retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		machine, err := findMachine(ctx, h, name, timeout)
		if err != nil {
			return err
		}
		patch := client.MergeFromWithOptions(machine.DeepCopy(), client.MergeFromWithOptimisticLock{})
		if err := edit(machine); err != nil {
			return err
		}
		return h.Patch(ctx, machine, patch)
	})
}

// findMachine gives the operator time to notice a new Node.
func findMachine(ctx context.Context, h *host.Host, name string, timeout time.Duration) (*v1alpha1.GlobalNode, error) {
	key := client.ObjectKey{Name: name}
	machine := &v1alpha1.GlobalNode{}
	if err := h.Get(ctx, key, machine); !apierrors.IsNotFound(err) {
		return machine, err
	}
	if err := h.Get(ctx, key, &corev1.Node{}); apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("there is no machine %s\nIt must be a Node of the host first; `kosmosctl node list` shows the machines", name)
	} else if err != nil {
		return nil, err
	}
	ctx, cancel := await.WithTimeout(ctx, timeout)
	defer cancel()
	return machine, await.Wait{
		For:     "the GlobalNode " + name,
		Sources: []await.Source{await.Named(&v1alpha1.GlobalNodeList{}, key)},
		Look: func(ctx context.Context) (await.State, error) {
			err := h.Get(ctx, key, machine)
			return await.State{Done: err == nil, Obstacle: "the operator makes one for each Node; check that it is running"}, client.IgnoreNotFound(err)
		},
	}.Run(ctx, h)
}

func (a *app) warnUnlessLendable(ctx context.Context, h *host.Host, name string) {
	key := client.ObjectKey{Name: name}
	var claimed bool
	var lendable *metav1.Condition
	err := await.Wait{
		For:     "the operator to say whether " + name + " can be lent",
		Sources: []await.Source{await.Named(&v1alpha1.GlobalNodeList{}, key)},
		Look: func(ctx context.Context) (await.State, error) {
			var machine v1alpha1.GlobalNode
			err := h.Get(ctx, key, &machine)
			claimed, lendable = machine.Spec.ClaimRef != nil, meta.FindStatusCondition(machine.Status.Conditions, v1alpha1.ConditionLendable)
			return await.State{Done: claimed || lendable != nil && machine.Status.ObservedGeneration == machine.Generation}, err
		},
	}.Run(ctx, h)
	switch {
	case err != nil:
		a.report.Warnf("%v; see `kosmosctl node list -o wide`", err)
	case !claimed && lendable.Status != metav1.ConditionTrue:
		a.report.Warnf("%s cannot be lent yet: %s", name, lendable.Message)
	}
}
