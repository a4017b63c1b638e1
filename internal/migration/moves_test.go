package migration_test

import (
	"maps"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/apitest"
	"github.com/kubenest-io/kubenest/internal/controlplane"
	"github.com/kubenest-io/kubenest/internal/migration"
	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/internal/tree/treetest"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

const migrated = v1alpha1.ConditionMigrated

var (
	reversible   = migration.Stages[:4]
	upToStarting = migration.Stages[:5]
	other        = map[string]string{root: east, east: root}
)

// startMove returns a tenant that has data on source, and is on its way as far as stage.
func (h *twoHosts) startMove(t *testing.T, source string, stage v1alpha1.MigrationStage, spec string) *guest {
	g := h.create(t, source, spec)
	g.says(v1alpha1.ConditionEtcdReady, "Ready", "")
	g.writableOn(source)
	g.stopAt(stage)
	g.moveTo(other[source])
	return g
}

func TestLongMoves(t *testing.T) {
	t.Parallel()
	h := startHosts(t)
	t.Run("there and back, with the operator ended at every stage", func(t *testing.T) { testThereAndBack(t, h) })
	for name, test := range map[string]func(*testing.T, *twoHosts){
		"calling off": testCallingOff, "deletion": testDeletion, "sleep": testSleep, "a failure, and another attempt": testFailure,
		"refusals": testRefusals, "a cluster that has never run": testNeverRun,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, h)
		})
	}
}

func testThereAndBack(t *testing.T, h *twoHosts) {
	g := h.startMove(t, root, v1alpha1.MigrationPreparing, "")
	before := g.Status.DeepCopy()
	for _, target := range []string{east, root} {
		for _, stage := range upToStarting {
			g.stopAt(stage)
			g.reaches(stage)
			h.restartOperator()
		}
		g.writableOn(target)
		treetest.Until(t, map[string]*apitest.Server{root: h.Root, east: h.Member}[target], &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: g.Namespace, Name: "shop-apiserver"}},
			"the target gets an API server", func() bool { return true })
		if status := g.Status; status.CACertHash != before.CACertHash || !maps.Equal(status.PortMap, before.PortMap) || status.Datastore.ClusterID == before.Datastore.ClusterID {
			t.Errorf("from %+v it has come to %+v", before, status)
		}
		// No API server ever answers here, so this is how a cluster leaves a target in which it cannot run.
		g.stopAt(v1alpha1.MigrationPreparing)
		g.moveTo(other[target])
		g.until("the way back begins", func(status *v1alpha1.VirtualClusterStatus) bool {
			return status.Migration.Stage == v1alpha1.MigrationPreparing && len(status.Leftovers) == 0
		})
	}
	g.moveTo(root)
	g.staysOn(root, east, v1alpha1.MigrationCalledOff)
}

func testCallingOff(t *testing.T, h *twoHosts) {
	g := h.startMove(t, east, v1alpha1.MigrationPreparing, "")
	before := g.Status.DeepCopy()
	for _, stage := range reversible {
		g.stopAt(stage)
		g.moveTo(root)
		g.reaches(stage)
		// The present host fits this, too.
		g.change(func() {
			g.Spec.Host = v1alpha1.HostChoice{Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"region": east}}}
		})
		g.staysOn(east, root, v1alpha1.MigrationCalledOff)
		g.says(migrated, "Ready", "is on east")
		if status := g.Status; status.Host != east || status.Datastore.ClusterID != before.Datastore.ClusterID || len(status.Operations) > 0 {
			t.Errorf("called off at %s, it has %+v", stage, status)
		}
	}
}

func testDeletion(t *testing.T, h *twoHosts) {
	for _, stage := range []v1alpha1.MigrationStage{v1alpha1.MigrationSwitching, v1alpha1.MigrationStarting} {
		g := h.startMove(t, root, stage, "deletionPolicy: Retain")
		g.reaches(stage)
		must(t, h.Root.Client.Delete(t.Context(), g.VirtualCluster))
		treetest.Gone(t, h.Root, g.VirtualCluster)
		winner := map[bool]string{true: east, false: root}[stage == v1alpha1.MigrationStarting]
		g.cleared(other[winner])
		// The data is retained with its fence.
		g.VirtualCluster = &v1alpha1.VirtualCluster{ObjectMeta: metav1.ObjectMeta{Namespace: g.Namespace, Name: g.Name}, Spec: v1alpha1.VirtualClusterSpec{Datastore: g.Spec.Datastore}}
		must(t, h.Root.Client.Create(t.Context(), g.VirtualCluster))
		g.writableOn(winner)
	}
}

func testSleep(t *testing.T, h *twoHosts) {
	g := h.create(t, root, "promotePolicies: [{nodeCount: 1}]")
	g.says(v1alpha1.ConditionEtcdReady, "Ready", "")
	g.writableOn(root)
	g.change(func() { g.Spec.Sleep = true })
	g.says(v1alpha1.ConditionAsleep, "Asleep", "")
	g.moveTo(east)
	g.reaches(v1alpha1.MigrationStarting)
	g.writableOn(east)
	g.says(v1alpha1.ConditionMachinesReady, "Ready", "")
	g.says(v1alpha1.ConditionAsleep, "Queued", "Migration")
	g.thaw()
	g.reaches(v1alpha1.MigrationRepointing)
	g.change(func() { g.Spec.Host = v1alpha1.HostChoice{} })
	g.says(v1alpha1.ConditionAsleep, "Asleep", "")
	g.cleared(root)
	g.change(func() { g.Spec.Sleep = false })
	g.writableOn(east)
}

func testFailure(t *testing.T, h *twoHosts) {
	g := h.startMove(t, root, v1alpha1.MigrationPreparing, "")
	h.runners[east].fullDisks.Store(g.Namespace, true)
	g.reaches(v1alpha1.MigrationPreparing)
	g.change(func() { g.Spec.Certificates.RotateAt.EncryptionKey = new(metav1.Now()) })
	g.says(v1alpha1.ConditionCertificatesReady, "Queued", "Migration")
	g.goOn()
	g.staysOn(root, east, v1alpha1.MigrationFailed)
	g.says(v1alpha1.ConditionStalled, "MigrationFailed", "etcdutl")

	h.runners[east].fullDisks.Delete(g.Namespace)
	g.change(func() {
		metav1.SetMetaDataAnnotation(&g.ObjectMeta, v1alpha1.AnnotationRetryMigration, g.Status.Migration.ID)
	})
	g.reaches(v1alpha1.MigrationStarting)
	g.writableOn(east)
}

func testRefusals(t *testing.T, h *twoHosts) {
	g := h.create(t, root, "backup: {schedule: '@daily', storage: {volume: {claimName: vault}}}")
	g.says(v1alpha1.ConditionEtcdReady, "Ready", "")
	g.moveTo("west")
	g.says(migrated, "NoSuchHost", "no Cluster west")

	system := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: metav1.NamespaceSystem}}
	must(t, h.Root.Client.Get(t.Context(), client.ObjectKeyFromObject(system), system))
	there := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: g.Namespace, Labels: map[string]string{"pod-security.kubernetes.io/enforce": "restricted"}}}
	must(t, h.Member.Client.Create(t.Context(), there))
	g.moveTo(east)
	g.says(migrated, "NamespaceTaken", v1alpha1.LabelHostsFor)

	resolved, err := tenant.New(g.VirtualCluster)
	must(t, err)
	theirs := controlplane.Plane{Tenant: resolved}.EtcdClaim(0)
	vault := &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: g.Namespace, Name: "vault", Labels: map[string]string{v1alpha1.LabelBackupsFor: g.Name}}, Spec: theirs.Spec}
	must(t, h.Member.Client.Create(t.Context(), theirs))
	g.change(func() { g.Spec.Paused = true })
	g.says(v1alpha1.ConditionReady, "Paused", "")
	treetest.Change(t, h.Member, there, func() { there.Labels[v1alpha1.LabelHostsFor] = string(system.UID) })
	g.change(func() { g.Spec.Paused = false })
	g.says(migrated, "TargetInUse", "PersistentVolumeClaim")
	if g.Status.Migration != nil {
		t.Fatalf("it has begun: %+v", g.Status.Migration)
	}
	must(t, h.Member.Client.Delete(t.Context(), theirs))
	g.says(migrated, "HostNetworkForbidden", "restricted")
	treetest.Change(t, h.Member, there, func() { delete(there.Labels, "pod-security.kubernetes.io/enforce") })
	g.says(migrated, "MissingInTarget", "spec.backup.storage.volume")

	patched := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: g.Namespace, Name: "patched", Labels: resolved.PartLabels(tenant.PartScheduler)}, Spec: corev1.PodSpec{
		Containers: []corev1.Container{{Name: "a", Image: "a", EnvFrom: []corev1.EnvFromSource{{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: "proxy"}}}}}},
	}}
	must(t, h.Root.Client.Create(t.Context(), patched))
	must(t, h.Member.Client.Create(t.Context(), vault))
	g.change(func() { g.Spec.Migration.MaxFreeze.Duration = time.Minute })
	g.says(migrated, "MissingInTarget", "Secret proxy")
	g.writableOn(root)
	if record := g.Status.Migration; record.FreezeStart != nil {
		t.Errorf("it was frozen: %+v", record)
	}
}

func testNeverRun(t *testing.T, h *twoHosts) {
	g := h.create(t, root, "controlPlane: {placement: {nodeSelector: {disk: fast}}}")
	g.says(v1alpha1.ConditionReady, "NoEntryNode", "")
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "a"}}
	treetest.Change(t, h.Member, node, func() { node.Labels = map[string]string{"disk": "fast"} })
	g.moveTo(east)
	g.reaches(v1alpha1.MigrationCompleted)
	g.writableOn(east)
	g.cleared(root)
}

func TestLongAHostThatIsCutOff(t *testing.T) {
	t.Parallel()
	h := startHosts(t)
	type move struct {
		source string
		stage  v1alpha1.MigrationStage
	}
	guests := map[move]*guest{}
	for source := range other {
		for _, stage := range upToStarting {
			guests[move{source, stage}] = h.create(t, source, "")
		}
	}
	for m, g := range guests {
		g.says(v1alpha1.ConditionEtcdReady, "Ready", "")
		g.stopAt(m.stage)
		g.moveTo(other[m.source])
	}
	for m, g := range guests {
		g.reaches(m.stage)
	}
	doomed := h.startMove(t, root, v1alpha1.MigrationCopying, "")
	doomed.reaches(v1alpha1.MigrationCopying)
	stranded := h.startMove(t, root, v1alpha1.MigrationStarting, "deletionPolicy: Retain")
	stranded.reaches(v1alpha1.MigrationStarting)

	h.Link.Cut()
	// A new operator has nothing in its cache that could hide the cut.
	h.restartOperator()
	for _, g := range guests {
		g.change(func() { g.Annotations, g.Spec.Migration.MaxFreeze.Duration = nil, 10*time.Second })
	}
	must(t, h.Root.Client.Delete(t.Context(), doomed.VirtualCluster))
	treetest.Gone(t, h.Root, doomed.VirtualCluster)
	// With its target given up, the source has the last copy.
	stranded.change(func() { stranded.Annotations = map[string]string{v1alpha1.AnnotationAbandonHost: "true"} })
	must(t, h.Root.Client.Delete(t.Context(), stranded.VirtualCluster))
	treetest.Gone(t, h.Root, stranded.VirtualCluster)
	stranded.VirtualCluster = &v1alpha1.VirtualCluster{
		ObjectMeta: metav1.ObjectMeta{Namespace: stranded.Namespace, Name: stranded.Name}, Spec: v1alpha1.VirtualClusterSpec{Datastore: stranded.Spec.Datastore},
	}
	must(t, h.Root.Client.Create(t.Context(), stranded.VirtualCluster))
	stranded.until("it is on the source", func(status *v1alpha1.VirtualClusterStatus) bool {
		return status.Host == "" && meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionEtcdReady)
	})
	stranded.hasWritesOf(root)
	winners := map[*guest]string{}
	for m, g := range guests {
		switch m.stage {
		case v1alpha1.MigrationPreparing:
			g.says(migrated, "HostUnreachable", east)
			g.writableOn(m.source)
			g.change(func() { g.Spec.Migration.MaxFreeze.Duration = time.Hour })
			winners[g] = other[m.source]
			continue
		case v1alpha1.MigrationStarting:
			winners[g] = other[m.source]
		default:
			// Once the root has the snapshot, it can do without the source.
			g.until("the freeze ends", func(status *v1alpha1.VirtualClusterStatus) bool { return !migration.Sealed(status.Migration) })
			record := g.Status.Migration
			if winners[g] = m.source; record.Stage == v1alpha1.MigrationStarting && m.source == east && m.stage != v1alpha1.MigrationFreezing {
				winners[g] = root
			} else if record.Stage != v1alpha1.MigrationFailed || !strings.Contains(record.Failure, "maxFreeze") {
				t.Errorf("%v has come to %+v", m, record)
			}
		}
		if winners[g] == root {
			g.writableOn(root)
		}
	}

	h.Link.Mend()
	for g, winner := range winners {
		if g.Status.Migration.Stage == v1alpha1.MigrationFailed {
			g.staysOn(winner, other[winner], v1alpha1.MigrationFailed)
		} else {
			g.writableOn(winner)
		}
	}
	doomed.cleared(east)
}
