package virtualcluster

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	appsac "k8s.io/client-go/applyconfigurations/apps/v1"
	coreac "k8s.io/client-go/applyconfigurations/core/v1"
	metaac "k8s.io/client-go/applyconfigurations/meta/v1"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/apitest"
	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/pki"
	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/internal/tenant/tenanttest"
	"github.com/kubenest-io/kubenest/internal/upgrade"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// upgrading is a cluster at v1.32.5 in a real API server. The test stands in for the other steps and controllers, and
// nothing but the saved status passes from one pass to the next.
type upgrading struct {
	t       *testing.T
	r       *reconciler
	cluster *v1alpha1.VirtualCluster
	// sick is what is wrong with the control plane, and pods are its pods.
	sick error
	pods []corev1.Pod
	// operator is the version that makes the pass, and the flag that it gives each program.
	operator string
	// withheld are the workloads that kept their pods in the last pass.
	withheld []string
}

func newUpgrading(t *testing.T, r *reconciler, name string) *upgrading {
	u := &upgrading{t: t, r: r, operator: "first", cluster: tenanttest.Cluster(t, name, "kubernetesVersion: v1.32.5")}
	status := u.cluster.Status
	must(t, r.host.Create(t.Context(), u.cluster))
	u.cluster.Status, u.cluster.Status.KubernetesVersion = status, "v1.32.5"
	must(t, r.host.Status().Update(t.Context(), u.cluster))
	return u
}

func (u *upgrading) edit(spec string) {
	u.t.Helper()
	u.cluster.Spec = tenanttest.Spec(u.t, spec)
	must(u.t, u.r.host.Update(u.t.Context(), u.cluster))
}

func (u *upgrading) deploy(p *pass) {
	u.t.Helper()
	p.gate.Version, p.roots = u.operator, &pki.Roots{}
	for _, part := range []tenant.Part{tenant.PartAPIServer, tenant.PartControllerManager, tenant.PartScheduler} {
		labels := p.names.PartLabels(part)
		desired := appsac.Deployment(p.names.Workload(part), p.names.Namespace).WithSpec(appsac.DeploymentSpec().WithSelector(metaac.LabelSelector().WithMatchLabels(labels)))
		template := coreac.PodTemplateSpec().WithLabels(labels).WithSpec(coreac.PodSpec().WithContainers(
			coreac.Container().WithName(string(part)).WithImage("old").WithArgs("--" + u.operator)))
		_, err := p.deploy(u.t.Context(), desired, &choice{part: part, template: template}, true)
		must(u.t, err)
	}
	u.withheld = p.gate.Withheld
}

// pass checks the outcome of one pass, which reads "STAGE MINORS MACHINES REASON: MESSAGE".
func (u *upgrading) pass(want ...string) {
	u.t.Helper()
	p := passOf(u.t, u.r, u.cluster)
	p.pods = u.pods
	u.deploy(p)
	for _, kind := range upgrade.Health {
		p.record(kind, map[string]error{v1alpha1.ConditionControlPlaneReady: u.sick}[kind])
	}
	outcome := "UpToDate"
	if err := p.upgrade(u.t.Context()); err != nil {
		obstacle, _ := condition.Of(err)
		if outcome = obstacle.Reason + ": " + obstacle.Message; obstacle.Stalled != upgrade.NeedsPerson(obstacle.Reason) {
			u.t.Errorf("stalled is %t for %s", obstacle.Stalled, outcome)
		}
	}
	must(u.t, p.save(u.t.Context()))
	u.cluster = p.cluster
	plan, operation := u.cluster.Status.Upgrade, cmp.Or(u.cluster.Status.Operation(v1alpha1.OperationUpgrade), &v1alpha1.Operation{Stage: "-"})
	got := strings.ReplaceAll(fmt.Sprintf("%s %s/%s/%s", operation.Stage, plan.APIServer, plan.Controllers, plan.Addons), "v1.", "") + fmt.Sprintf(" %v %s", plan.Machines, outcome)
	for _, part := range want {
		if !strings.Contains(got, part) {
			u.t.Fatalf("got %q, want %q in it", got, part)
		}
	}
}

func (u *upgrading) trials() []batchv1.Job {
	var jobs batchv1.JobList
	must(u.t, u.r.host.List(u.t.Context(), &jobs, client.MatchingLabels(tenant.NamesOf(u.cluster).Labels())))
	return jobs.Items
}

func (u *upgrading) passTrial() {
	u.t.Helper()
	u.pass("has no pod yet")
	for _, job := range u.trials() {
		job.Status.Succeeded = 1
		must(u.t, u.r.host.Status().Update(u.t.Context(), &job))
	}
}

func (u *upgrading) backup(kind string) *v1alpha1.VirtualClusterBackup {
	u.t.Helper()
	backup := &v1alpha1.VirtualClusterBackup{}
	must(u.t, u.r.host.Get(u.t.Context(), client.ObjectKey{Namespace: u.cluster.Namespace, Name: u.cluster.Status.Upgrade.Backup}, backup))
	condition.Set(&backup.Status.Conditions, 1, kind, true, kind, "The bucket says so")
	must(u.t, u.r.host.Status().Update(u.t.Context(), backup))
	return backup
}

// machine makes or changes one that the cluster holds.
func (u *upgrading) machine(name, version, downloaded string, ready bool) {
	u.t.Helper()
	machine := &v1alpha1.GlobalNode{ObjectMeta: metav1.ObjectMeta{Name: name}}
	if u.r.host.Get(u.t.Context(), client.ObjectKeyFromObject(machine), machine) != nil {
		machine.Spec = v1alpha1.GlobalNodeSpec{State: v1alpha1.NodeOccupied, ClaimRef: &v1alpha1.ClaimRef{Namespace: u.cluster.Namespace, Name: u.cluster.Name, UID: u.cluster.UID}}
		must(u.t, u.r.host.Create(u.t.Context(), machine))
	}
	machine.Status.TenantKubelet = &v1alpha1.TenantKubelet{Version: version, Downloaded: downloaded, Architecture: "amd64"}
	condition.Set(&machine.Status.Conditions, 1, v1alpha1.ConditionReady, ready, "Test", "It is silent")
	must(u.t, u.r.host.Status().Update(u.t.Context(), machine))
}

// commit takes the cluster to the first stage that changes it.
func (u *upgrading) commit() {
	u.t.Helper()
	u.edit("kubernetesVersion: v1.33.4, upgrade: {skipBackupFor: v1.33.4}")
	u.pass("Checks")
	u.passTrial()
	u.pass("Backup")
	u.pass("APIServers 33.4/32.5/32.5")
}

func TestUpgradeStages(t *testing.T) {
	server := apitest.Start(t)
	must(t, server.Client.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: tenanttest.Namespace}}))
	r := &reconciler{host: newOperator(t, server, nil).host, live: server.Client, events: &events.FakeRecorder{}}
	for name, story := range map[string]func(*upgrading){
		"in-order": upgradeInOrder, "backup-fails": upgradeWithAFailedBackup, "taken-back": upgradeTakenBack, "edited-again": upgradeEditedAgain,
		"queued": upgradeQueued, "refused": upgradeRefused, "late-machine": upgradeALateMachine, "outdated-backup": upgradeWithAnOutdatedBackup,
		"new-operator": upgradeUnderANewOperator, "gives-way": upgradeGivesWay,
	} {
		t.Run(name, func(t *testing.T) { story(newUpgrading(t, r, name)) })
	}
}

func upgradeInOrder(u *upgrading) {
	u.machine("a", "v1.32.5", "", false)
	u.machine("b", "v1.32.5", "", true)
	u.machine("c", "v1.31.0", "", true)
	u.pass("- 32.5/32.5/32.5 [] UpToDate")
	u.edit("kubernetesVersion: v1.33.4")
	u.pass("Checks 32.5/32.5/32.5 []")
	u.pass("Checks 32.5/32.5/32.5 [b]", "b tries the download")
	u.machine("b", "v1.32.5", "v1.33.4", true)
	u.passTrial()
	u.pass("Backup 32.5/32.5/32.5")
	u.pass("waiting for the VirtualClusterBackup")
	u.backup(v1alpha1.ConditionReady)
	u.sick = condition.Stalled("RolledBack", "It goes back")
	u.pass("Backup 32.5/32.5/32.5", "UpgradeBlocked", "It goes back")
	u.sick = nil
	u.pass("APIServers 33.4/32.5/32.5 []")
	u.pods = []corev1.Pod{{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{v1alpha1.LabelComponent: string(tenant.PartAPIServer)}, DeletionTimestamp: new(metav1.Now())},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Image: "mirror.test:5000/kube-apiserver:v1.32.5@sha256:00"}}},
	}}
	u.pass("APIServers 33.4/32.5/32.5", "waiting for the pods of v1.32.5 to end")
	u.pods = nil
	u.pass("Controllers 33.4/33.4/32.5")
	u.pass("Addons 33.4/33.4/33.4")
	u.pass("Kubelets 33.4/33.4/33.4 []")
	u.pass("[b]", "0 of 3 machines are done", "a: It is silent")
	u.machine("b", "v1.33.4", "", true)
	u.pass("[c]", "1 of 3")
	u.machine("c", "v1.33.4", "", true)
	u.pass("Kubelets 33.4/33.4/33.4 []", "2 of 3", "a: It is silent")
	u.machine("a", "v1.32.5", "", true)
	u.pass("[a]")
	u.machine("a", "v1.33.4", "", true)
	u.pass("- 33.4/33.4/33.4 [] UpToDate")

	u.edit("")
	u.pass("UpToDate")
	atRest := u.cluster.ResourceVersion
	if u.pass("- 33.4/33.4/33.4 [] UpToDate"); u.cluster.ResourceVersion != atRest || len(u.trials()) > 0 {
		u.t.Errorf("the status was written at rest, or %d Jobs are left", len(u.trials()))
	}
}

func upgradeWithAFailedBackup(u *upgrading) {
	u.edit("kubernetesVersion: v1.33.4, upgrade: {skipBackupFor: v1.32.5}")
	u.pass("Checks")
	u.passTrial()
	u.pass("Backup")
	u.pass("waiting for the VirtualClusterBackup")
	failed := u.backup(v1alpha1.ConditionStalled)
	u.pass("BackupFailed", "kubectl delete vcbackup "+failed.Name, "skipBackupFor to v1.33.4", "The bucket says so")
	must(u.t, u.r.host.Delete(u.t.Context(), failed))
	u.pass("waiting for the VirtualClusterBackup " + failed.Name)
	u.backup(v1alpha1.ConditionStalled)
	u.pass("BackupFailed")
	u.edit("kubernetesVersion: v1.33.4, upgrade: {skipBackupFor: v1.33.4}")
	u.pass("APIServers 33.4/32.5/32.5")
}

func upgradeWithAnOutdatedBackup(u *upgrading) {
	u.edit("kubernetesVersion: v1.33.4")
	u.pass("Checks")
	u.passTrial()
	u.pass("Backup")
	u.pass("waiting for the VirtualClusterBackup")
	old := u.backup(v1alpha1.ConditionReady)
	old.Status.CompletionTime = new(metav1.NewTime(time.Now().Add(-2 * upgradeBackupLife)))
	must(u.t, u.r.host.Status().Update(u.t.Context(), old))
	u.sick = condition.Waiting("Crashing", "It exits")
	if u.pass("It exits"); u.cluster.Status.Upgrade.Backup != old.Name {
		u.t.Error("another backup is asked for while the checks fail")
	}
	u.sick = nil
	u.pass("Backup 32.5/32.5/32.5", old.Name, "another is taken")
	u.pass("waiting for the VirtualClusterBackup")

	beforeRestore := u.backup(v1alpha1.ConditionReady)
	u.cluster.Status.DataID = "restored"
	u.pass("Backup 32.5/32.5/32.5", beforeRestore.Name, "another is taken")
	u.pass("waiting for the VirtualClusterBackup")
	u.backup(v1alpha1.ConditionReady)
	u.pass("APIServers 33.4/32.5/32.5")
}

func upgradeUnderANewOperator(u *upgrading) {
	u.pass("UpToDate")
	u.operator = "second"
	u.edit("kubernetesVersion: v1.33.4")
	u.pass("Checks")
	u.pass("has no pod yet")
	if args := u.trials()[0].Spec.Template.Spec.Containers[0].Args; len(u.withheld) != 3 || !slices.Contains(args, "--second") {
		u.t.Errorf("the trial has %v, while %v are withheld", args, u.withheld)
	}
}

func upgradeTakenBack(u *upgrading) {
	u.edit("kubernetesVersion: v1.33.99")
	u.pass("Checks")
	u.pass("has no pod yet")
	job := u.trials()[0]
	u.pods = []corev1.Pod{{
		ObjectMeta: metav1.ObjectMeta{Labels: job.Labels, OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(&job, batchv1.SchemeGroupVersion.WithKind("Job"))}},
		Status: corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{
			{State: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Reason: "Completed"}}},
			{Image: job.Spec.Template.Spec.Containers[1].Image, State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ErrImagePull"}}},
		}},
	}}
	u.pass("Checks 32.5/32.5/32.5", "UpgradeBlocked", "cannot pull registry.k8s.io/kube-controller-manager:v1.33.99")
	u.edit("kubernetesVersion: v1.32.5")
	if u.pass("- 32.5/32.5/32.5 [] UpToDate"); len(u.trials()) > 0 {
		u.t.Error("the Job is left")
	}
}

func upgradeEditedAgain(u *upgrading) {
	u.commit()
	u.sick = condition.Waiting("Crashing", "It exits")
	u.pass("APIServers", "It exits")
	u.edit("kubernetesVersion: v1.33.5")
	u.pass("Checks 33.4/32.5/32.5", "v1.32.5 to v1.33.5")
	u.passTrial()
	u.pass("APIServers 33.5/32.5/32.5")
	u.sick = nil
	u.edit("kubernetesVersion: v1.34.3")
	u.pass("Controllers 33.5/33.5/32.5")
	u.pass("Addons")
	u.pass("Kubelets")
	u.pass("- 33.5/33.5/33.5 [] Queued")
	u.pass("Checks 33.5/33.5/33.5", "v1.33.5 to v1.34.3")
}

func upgradeQueued(u *upgrading) {
	u.edit("kubernetesVersion: v1.33.4, sleep: true")
	u.pass("- 32.5/32.5/32.5 [] Queued", "awake")
	u.edit("kubernetesVersion: v1.33.4")
	u.cluster.Status.Operations = []v1alpha1.Operation{{Kind: v1alpha1.OperationRotation, StartTime: metav1.Now(), StageTime: metav1.Now()}}
	u.pass("- 32.5/32.5/32.5 [] Queued", "Rotation")
}

func upgradeGivesWay(u *upgrading) {
	wantTurn := func(want bool) {
		u.t.Helper()
		if err := passOf(u.t, u.r, u.cluster).turnOf(v1alpha1.OperationRotation); (err == nil) != want {
			u.t.Errorf("at %s a rotation is told: %v", upgrade.StageOf(&u.cluster.Status), err)
		}
	}
	u.edit("kubernetesVersion: v1.33.4, upgrade: {skipBackupFor: v1.33.4}")
	u.pass("Checks")
	wantTurn(true)
	u.passTrial()
	u.pass("Backup")
	wantTurn(true)
	u.cluster.Status.Operations = append(u.cluster.Status.Operations, v1alpha1.Operation{Kind: v1alpha1.OperationRotation, StartTime: metav1.Now(), StageTime: metav1.Now()})
	u.pass("Backup 32.5/32.5/32.5", "Rotation")
	u.cluster.Status.Operations = u.cluster.Status.Operations[:1]
	for _, stage := range []string{"APIServers", "Controllers", "Addons"} {
		u.pass(stage + " 33.4")
		wantTurn(false)
	}
	u.pass("Kubelets")
	wantTurn(true)
}

// upgradeRefused has a spec that the CRD's rules did not see, as when the data is restored into a new cluster.
func upgradeRefused(u *upgrading) {
	u.cluster.Status.Upgrade.APIServer = "v1.33.4"
	u.pass("- 33.4/33.4/33.4 [] UpgradeRefused", "v1.32.5 is older than v1.33.4")
}

func upgradeALateMachine(u *upgrading) {
	u.machine("late", "v1.29.0", "", true)
	u.pass("UpToDate")
	u.edit("kubernetesVersion: v1.33.4")
	u.pass("Checks")
	u.pass("UpgradeBlocked", "v1.29.0 of late would be more than 3 minor versions behind v1.33.4")
	u.edit("upgrade: {kubelets: Always}")
	u.pass("Kubelets 32.5/32.5/32.5 []", "of the kubelets to v1.32.5")
	u.pass("[late]")
	u.edit("upgrade: {kubelets: Never}")
	u.pass("- 32.5/32.5/32.5 [] UpToDate")
}
