package cli

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/cli/internal/await"
	"github.com/kubenest-io/kubenest/internal/cli/internal/progress"
	"github.com/kubenest-io/kubenest/internal/migration"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

var migrationTitles = map[v1alpha1.MigrationStage]string{
	v1alpha1.MigrationPreparing: "Prepare the target", v1alpha1.MigrationFreezing: "Freeze writes",
	v1alpha1.MigrationCopying: "Copy the data", v1alpha1.MigrationSwitching: "Check the copy",
	v1alpha1.MigrationStarting: "Start the control plane", v1alpha1.MigrationRepointing: "Repoint the machines",
}

// move is one run of `kosmosctl migrate`.
type move struct {
	*cluster
	// to is the name of a Cluster, and target how a status names that.
	to, target string
	// earlier is the ID of a migration that had ended before.
	earlier string
}

func (a *app) migrateCommand() *cobra.Command {
	var to string
	var maxFreeze positiveDuration
	cmd := a.clusterCommand(&cobra.Command{
		Use:   "migrate NAME --to CLUSTER",
		Short: "Move a cluster's control plane to another host",
		Long: "Move a cluster's control plane to another host.\n\n" +
			"Its API is away for some seconds, and its workloads run on. Naming the host that it is leaving calls the move off,\n" +
			"unless the new one has taken writes. After a failure, the same command tries again.",
		Example: "  kosmosctl migrate demo --to east\n  kosmosctl migrate demo --to " + v1alpha1.RootCluster,
	}, "the move has ended", func(ctx context.Context, c *cluster, f waitFlags) error {
		m := &move{cluster: c, to: to}
		before, err := m.request(ctx, time.Duration(maxFreeze))
		if err != nil {
			return err
		}
		if before.Status.Host == m.target && !migration.UnderWay(before.Status.Migration) {
			fmt.Fprintf(a.Out, "virtualcluster.kosmos.io/%s is on %s\n", c.key.Name, to)
			return nil
		}
		if record := before.Status.Migration; migration.Reversible(record) && record.From == m.target {
			fmt.Fprintf(a.Out, "virtualcluster.kosmos.io/%s is called back to %s\n", c.key.Name, to)
			if !f.wait {
				return nil
			}
			return c.awaitState(ctx, f.timeout, "Call the move off", func(vc *v1alpha1.VirtualCluster) (bool, error) {
				return vc.Status.Host == m.target && holds(vc, v1alpha1.ConditionMigrated), nil
			})
		}
		if fmt.Fprintf(a.Out, "virtualcluster.kosmos.io/%s moves to %s\n", c.key.Name, to); !f.wait {
			return nil
		}
		return m.follow(ctx, f.timeout, before.Status.Endpoint)
	})
	cmd.Flags().StringVar(&to, "to", "", "The Cluster that is to run it; "+v1alpha1.RootCluster+" is the root.")
	cmd.Flags().Var(&maxFreeze, "max-freeze", "Set spec.migration.maxFreeze: go back if the target lacks the data after this long (default: as it is, or 2m).")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if to == "" {
			return usagef("--to must name a Cluster; `kosmosctl get clusters` lists them")
		}
		return nil
	}
	return cmd
}

// request returns the cluster as it was.
func (m *move) request(ctx context.Context, maxFreeze time.Duration) (*v1alpha1.VirtualCluster, error) {
	if m.to != v1alpha1.RootCluster {
		m.target = m.to
		// Whoever may not read Clusters hears it from the operator.
		if err := m.host.Get(ctx, client.ObjectKey{Name: m.to}, &v1alpha1.Cluster{}); apierrors.IsNotFound(err) {
			return nil, fmt.Errorf("there is no Cluster %s\n`kosmosctl get clusters` lists them", m.to)
		}
	}
	before, err := m.getLiving(ctx)
	if err != nil {
		return nil, err
	}
	vc, record := before.DeepCopy(), before.Status.Migration
	// Another way to say the same would begin the move anew.
	if !migration.UnderWay(record) || record.To != m.target || !migration.Requested(vc) {
		vc.Spec.Host = v1alpha1.HostChoice{Name: m.to}
	}
	if maxFreeze > 0 {
		vc.Spec.Migration.MaxFreeze = &metav1.Duration{Duration: maxFreeze}
	}
	if record != nil && record.Stage.Ended() {
		m.earlier = record.ID
	}
	if migration.GivenUp(vc) {
		metav1.SetMetaDataAnnotation(&vc.ObjectMeta, v1alpha1.AnnotationRetryMigration, record.ID)
	}
	return before, m.host.Patch(ctx, vc, client.MergeFrom(before))
}

func (m *move) follow(ctx context.Context, timeout time.Duration, endpoint string) error {
	ctx, cancel := await.WithTimeout(ctx, timeout)
	defer cancel()
	var last *v1alpha1.VirtualCluster
	for _, stage := range migration.Stages {
		err := m.report.Step(migrationTitles[stage], func() error {
			return m.await(ctx, fmt.Sprintf("the stage %s of the migration of %s", stage, m.key), func(ctx context.Context) (state await.State, err error) {
				if last, err = m.getLiving(ctx); err != nil {
					return state, err
				}
				return m.past(last, stage)
			})
		})
		if err != nil {
			return err
		}
	}
	if freeze := last.Status.Migration.FreezeDuration; freeze != nil {
		m.report.Printf("%s runs on %s. Writes were frozen for %s.", m.key.Name, m.to, freeze.Round(100*time.Millisecond))
	}
	switch {
	case last.Status.Endpoint != endpoint:
		m.report.Printf("Its address is now %s, so fetch the kubeconfig again:\n  kosmosctl get kubeconfig %s > %s.kubeconfig", last.Status.Endpoint, m.args(), m.key.Name)
	case last.Spec.Exposure.Address != "":
		m.report.Printf("Kubeconfigs stay as they are. See to it that %s leads to %v.", last.Status.Endpoint, last.Status.MachineEndpoints)
	}
	return nil
}

// past tells whether this command's migration has left a stage.
func (m *move) past(vc *v1alpha1.VirtualCluster, stage v1alpha1.MigrationStage) (await.State, error) {
	record := vc.Status.Migration
	ours := record != nil && record.ID != m.earlier && record.To == m.target
	switch {
	case ours && (record.Stage == v1alpha1.MigrationCompleted || slices.Index(migration.Stages, record.Stage) > slices.Index(migration.Stages, stage)):
		return await.State{Done: true}, nil
	case ours && record.Stage.Ended() && (record.Stage == v1alpha1.MigrationFailed || vc.Spec.Host.Name != m.to):
		return await.State{}, fmt.Errorf("%s stays where it was: %s\nThe same command tries again", m.key, progress.OneLine(record.Failure))
	case !ours && vc.Spec.Host.Name != m.to:
		return await.State{}, fmt.Errorf("somebody has changed spec.host of %s again", m.key)
	case vc.Status.ObservedGeneration != vc.Generation || m.retryUnseen(vc):
		return await.State{Obstacle: "the operator has not seen the change yet"}, nil
	}
	state := meta.FindStatusCondition(vc.Status.Conditions, v1alpha1.ConditionMigrated)
	if state == nil || vc.Spec.Paused || holds(vc, v1alpha1.ConditionStalled) && !migration.Frozen(record) {
		return m.pending(vc, time.Now())
	}
	return await.State{Obstacle: state.Message}, nil
}

// retryUnseen tells that the status still shows the failed attempt which this command repeats.
func (m *move) retryUnseen(vc *v1alpha1.VirtualCluster) bool {
	record := vc.Status.Migration
	return record != nil && record.ID == m.earlier && record.Stage == v1alpha1.MigrationFailed && migration.Requested(vc)
}
