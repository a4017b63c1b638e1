package virtualcluster

import (
	"context"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/apitest"
	"github.com/kubenest-io/kubenest/internal/backupplan"
	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/config"
	"github.com/kubenest-io/kubenest/internal/remote"
	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/internal/tenant/tenanttest"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// backupBench takes the steps that concern backups, each in a new pass over the cluster as the host has it.
type backupBench struct {
	*reconciler
	t    *testing.T
	name string
	told *events.FakeRecorder
}

func TestBackupsOfACluster(t *testing.T) {
	server := apitest.Start(t)
	host := newOperator(t, server, nil).host.(claimRecorder).Client
	must(t, host.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: tenanttest.Namespace}}))
	for name, test := range map[string]func(*backupBench){
		"scheduled": (*backupBench).testSchedule, "final": (*backupBench).testLastBackup, "retained": (*backupBench).testRetain, "restored": (*backupBench).testRestoreWaits,
	} {
		t.Run(name, func(t *testing.T) {
			told := events.NewFakeRecorder(100)
			r := &reconciler{host: host, live: server.Client, events: told, Options: Options{Defaults: config.Default().TenantDefaults()}}
			test(&backupBench{reconciler: r, t: t, name: name, told: told})
		})
	}
}

func (b *backupBench) create(spec string) *v1alpha1.VirtualCluster {
	cluster := &v1alpha1.VirtualCluster{ObjectMeta: metav1.ObjectMeta{Namespace: tenanttest.Namespace, Name: b.name, Finalizers: []string{v1alpha1.Finalizer}}, Spec: tenanttest.Spec(b.t, spec)}
	must(b.t, b.host.Create(b.t.Context(), cluster))
	return cluster
}

// start gives a cluster its roots, and the status of one that runs.
func (b *backupBench) start(spec string) *v1alpha1.VirtualCluster {
	b.create(spec)
	return b.step(func(p *pass, ctx context.Context) {
		status := &p.cluster.Status
		status.Pinned, status.KubernetesVersion = tenanttest.Cluster(b.t, b.name, spec).Status.Pinned, "v1.33.4"
		status.Datastore = v1alpha1.DatastoreStatus{Endpoints: []string{"https://etcd"}, Formed: true}
		_, err := p.ensureRoots(ctx)
		must(b.t, err)
	}).cluster
}

func (b *backupBench) step(do func(*pass, context.Context)) *pass {
	b.t.Helper()
	cluster := &v1alpha1.VirtualCluster{}
	must(b.t, b.host.Get(b.t.Context(), client.ObjectKey{Namespace: tenanttest.Namespace, Name: b.name}, cluster))
	p := b.newPass(cluster)
	do(p, b.t.Context())
	must(b.t, p.save(b.t.Context()))
	if len(p.failures) > 0 {
		b.t.Fatal(p.failures)
	}
	return p
}

func (b *backupBench) patch(spec string) {
	b.step(func(p *pass, ctx context.Context) {
		p.cluster.Spec = tenanttest.Spec(b.t, spec)
		must(b.t, b.host.Update(ctx, p.cluster))
	})
}

func (b *backupBench) backups() (all []v1alpha1.VirtualClusterBackup) {
	var list v1alpha1.VirtualClusterBackupList
	must(b.t, b.live.List(b.t.Context(), &list))
	for _, backup := range list.Items {
		if backup.Spec.VirtualCluster == b.name {
			all = append(all, backup)
		}
	}
	return all
}

// end does what the backups' controller would with the one that is under way.
func (b *backupBench) end(failure string) string {
	b.t.Helper()
	for _, backup := range b.backups() {
		if !backup.Ended() {
			if backup.Status.CompletionTime = new(metav1.Now()); failure == "" {
				backup.Status.SHA256 = "sum"
			}
			condition.Set(&backup.Status.Conditions, 1, v1alpha1.ConditionReady, failure == "", "Test", failure)
			must(b.t, b.host.Status().Update(b.t.Context(), &backup))
			return backup.Name
		}
	}
	b.t.Fatal("no backup is under way")
	return ""
}

func (b *backupBench) wantTold(times int, text string) {
	b.t.Helper()
	var all string
	for len(b.told.Events) > 0 {
		all += <-b.told.Events + "\n"
	}
	if strings.Count(all, text) != times {
		b.t.Errorf("want %q %d times in the events:\n%s", text, times, all)
	}
}

func (b *backupBench) testSchedule() {
	t := b.t
	const spec = "backup: {schedule: '0 0 29 2 *', retention: {keep: 1}}"
	b.start(spec + ", sleep: true")
	keep := func(wantBackups int, wantReason string) *pass {
		t.Helper()
		p := b.step((*pass).keepBackups)
		if got := meta.FindStatusCondition(p.cluster.Status.Conditions, v1alpha1.ConditionBackedUp); len(b.backups()) != wantBackups || got.Reason != wantReason {
			t.Fatalf("there are %d backups and %+v, want %d and %s", len(b.backups()), got, wantBackups, wantReason)
		}
		return p
	}
	// missYears has the operator come back long after its last backup, as the host's clock cannot be set.
	missYears := func() {
		time.Sleep(time.Second) // A name has whole seconds.
		b.step(func(p *pass, ctx context.Context) {
			history, err := p.readBackups(ctx)
			must(t, err)
			schedule, err := backupplan.ParseSchedule("0 0 29 2 *", "")
			must(t, err)
			must(t, p.followSchedule(ctx, schedule, history, time.Now().AddDate(20, 0, 0)))
			p.cluster.Status.Backups.LastScheduleTime = new(metav1.Now())
		})
	}
	keep(0, "NoBackupYet")
	b.patch(spec)
	if p := keep(1, "NoBackupYet"); p.retry == 0 || !p.cluster.Status.Backups.NextScheduleTime.After(time.Now()) {
		t.Errorf("nothing brings the next backup: %s, %+v", p.retry, p.cluster.Status.Backups)
	}
	missYears()
	keep(1, "NoBackupYet")
	first := b.end("")
	// As if the operator had stopped before it noted the backup.
	b.step(func(p *pass, _ context.Context) { p.cluster.Status.Backups.LastScheduleTime = nil })
	rested := keep(1, "BackedUp").cluster
	if again := keep(1, "BackedUp").cluster; again.ResourceVersion != rested.ResourceVersion || again.Status.Backups.LastSuccess != first {
		t.Errorf("at rest, the status becomes %+v", again.Status.Backups)
	}

	missYears()
	b.end("the bucket is full")
	keep(2, v1alpha1.ReasonBackupFailed)
	keep(2, v1alpha1.ReasonBackupFailed)
	b.wantTold(1, "the bucket is full")
	missYears()
	b.end("")
	b.patch(spec + ", paused: true")
	if keep(3, "Paused"); b.backups()[0].Discarded() {
		t.Error("a paused cluster loses a backup")
	}
	b.patch(spec)
	keep(3, "BackedUp")
	for _, backup := range b.backups() {
		if backup.Discarded() != (backup.Name == first) {
			t.Errorf("backup %s has the annotations %v", backup.Name, backup.Annotations)
		}
	}
	b.patch("backup: {schedule: '0 0 30 2 *'}")
	keep(3, "InvalidSchedule")
}

func (b *backupBench) testLastBackup() {
	t := b.t
	must(t, b.host.Delete(t.Context(), b.start("deletionPolicy: Backup")))
	settle := func(want string) {
		t.Helper()
		b.step(func(p *pass, ctx context.Context) {
			if fate, err := p.settleFate(ctx); !strings.Contains(fmt.Sprint(fate.Policy, err), want) {
				t.Fatalf("got %+v and %v, want %q", fate, err, want)
			}
		})
	}
	settle("Retain<nil>")
	b.step(func(p *pass, ctx context.Context) {
		labels := p.names.Labels()
		must(t, b.host.Create(ctx, &appsv1.StatefulSet{ObjectMeta: p.meta(p.names.Workload(tenant.PartEtcd)), Spec: appsv1.StatefulSetSpec{
			Selector: &metav1.LabelSelector{MatchLabels: labels},
			Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "etcd", Image: "etcd"}}}},
		}}))
	})
	settle("Waiting for the last backup")
	b.end("the bucket is full")
	settle("to try again, or set spec.deletionPolicy to Retain or Delete. the bucket is full")
	must(t, b.host.Delete(t.Context(), &b.backups()[0]))
	settle("Waiting for the last backup")
	b.end("")
	settle("Backup<nil>")
	must(t, b.host.Delete(t.Context(), &b.backups()[0]))
	settle("Delete<nil>")
}

// remove takes the steps of a deletion that concern the data.
func (b *backupBench) remove(cluster *v1alpha1.VirtualCluster, options ...client.DeleteOption) {
	b.t.Helper()
	must(b.t, b.host.Delete(b.t.Context(), cluster, options...))
	p := b.step(func(p *pass, ctx context.Context) {
		fate, err := p.settleFate(ctx)
		if must(b.t, err); fate.Policy != v1alpha1.DeletionRetain {
			b.t.Fatalf("the data's fate is %+v", fate)
		}
		must(b.t, p.retainData(ctx, fate))
	})
	roots := &corev1.Secret{ObjectMeta: p.meta(p.names.RootSecret())}
	for _, object := range []client.Object{roots, p.cluster} {
		must(b.t, client.IgnoreNotFound(b.host.Patch(b.t.Context(), object, client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`)))))
		must(b.t, client.IgnoreNotFound(b.host.Delete(b.t.Context(), object)))
		for b.host.Get(b.t.Context(), client.ObjectKeyFromObject(object), object) == nil {
			time.Sleep(time.Millisecond)
		}
	}
}

func (b *backupBench) testRetain() {
	t := b.t
	first := b.start("deletionPolicy: Backup, network: {serviceCIDRs: [10.5.0.0/16]}")
	b.remove(first, client.PropagationPolicy(metav1.DeletePropagationForeground))
	b.wantTold(1, "Warning DataRetained")

	misfit := b.create("network: {serviceCIDRs: [10.6.0.0/16]}")
	b.step(func(p *pass, ctx context.Context) {
		if obstacle, _ := condition.Of(p.adoptRetained(ctx)); obstacle.Reason != "RetainedDataDiffers" {
			t.Errorf("a cluster with another range gets %+v", obstacle)
		}
	})
	b.remove(misfit)

	b.create("")
	heir := b.step(func(p *pass, ctx context.Context) {
		must(t, inOrder(ctx, p.adoptRetained, p.resolve, p.releaseRetained))
		_, err := p.ensureRoots(ctx)
		must(t, err)
	}).cluster.Status
	if heir.CACertHash != first.Status.CACertHash || !reflect.DeepEqual(heir.Pinned.Network, first.Status.Pinned.Network) || heir.DataVersion() != "v1.33.4" || !heir.Datastore.Formed {
		t.Errorf("the heir has the status %+v, with %+v", heir, heir.Pinned)
	}
	b.step(func(p *pass, ctx context.Context) {
		for _, connection := range []*remote.Connection{nil, {}} {
			p.connection = connection
			must(t, p.releaseRetained(ctx))
			if secret, err := p.readRetained(ctx); err != nil || (secret != nil) != (connection == nil) {
				t.Errorf("with the connection %v, the retained Secret exists: %v (%v)", connection, secret != nil, err)
			}
		}
	})
}
