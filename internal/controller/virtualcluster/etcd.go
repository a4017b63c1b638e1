package virtualcluster

import (
	"cmp"
	"context"
	"errors"
	"net"
	"strconv"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/apply"
	"github.com/kubenest-io/kubenest/internal/checksum"
	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/controlplane"
	"github.com/kubenest-io/kubenest/internal/datastore"
	"github.com/kubenest-io/kubenest/internal/etcdplan"
	"github.com/kubenest-io/kubenest/internal/observe"
	"github.com/kubenest-io/kubenest/internal/pki"
	"github.com/kubenest-io/kubenest/internal/tenant"
)

// +kubebuilder:rbac:groups="",resources=pods,verbs=delete
// +kubebuilder:rbac:groups="",resources=persistentvolumeclaims,verbs=patch
// +kubebuilder:rbac:groups="",resources=persistentvolumes,verbs=list;watch

// etcdRetry is how often a troubled etcd is looked at for what no watch tells, such as a volume's node going down.
const etcdRetry = 30 * time.Second

type etcdState struct {
	etcds *observe.Set[*datastore.Report]
}

func (r *reconciler) setupEtcd() {
	r.etcds = newObserver[*datastore.Report](r.observers)
}

// etcdPass is what a pass has found of the tenant's own etcd.
type etcdPass struct {
	*pass
	// memberPods and memberClaims are by ordinal, with nil for what is missing, from readHost.
	memberPods   [etcdplan.MaxMembers]*corev1.Pod
	memberClaims [etcdplan.MaxMembers]*corev1.PersistentVolumeClaim
	// facts has the host's part from gather, and etcd's from look.
	facts *etcdplan.Facts
	// report is nil until the first look at the present pods has ended.
	report *datastore.Report
}

func (p *pass) runEtcd(ctx context.Context) error {
	status := &p.cluster.Status.Datastore
	status.Endpoints, status.Quota = []string{p.plane.EtcdURL()}, resource.NewQuantity(p.plane.Etcd.Quota(), resource.BinarySI)
	e := &etcdPass{pass: p}
	// That the cluster has formed is saved, and in force, before an API server may write to it.
	if err := inOrder(ctx, e.readHost, e.found, e.gather, e.look, e.admit); err != nil {
		return err
	}
	fenced := e.mindFence()
	rollout, err := e.deployMembers(ctx)
	if err != nil {
		return err
	}
	if e.report == nil {
		return cmp.Or(rollout, observe.ErrPending)
	}
	if fenced != nil {
		return fenced
	}
	step := e.facts.Next()
	if err := e.take(ctx, step); err != nil {
		return err
	}
	if obstacle := e.obstacle(step, rollout); obstacle != nil {
		p.retry = condition.Soonest(p.retry, etcdRetry)
		return p.firstOf(obstacle, e.expandVolumes(ctx))
	}
	return e.expandVolumes(ctx)
}

// etcdServers returns the way to the members' pods, and a digest that changes with it.
func (p *pass) etcdServers() (servers datastore.Servers, digest string, err error) {
	files := p.plane.Credentials.Control
	ca, pair := files[pki.EtcdCA.Cert()], files.Pair(pki.EtcdMonitor)
	identity := [][]byte{ca, pair.Cert, []byte(p.site.Name)}
	servers = datastore.Servers{Addresses: map[string]string{}, Dial: p.site.Dial}
	for _, pod := range p.podsOf(tenant.PartEtcd) {
		if pod.Status.PodIP != "" {
			servers.Addresses[pod.Name] = net.JoinHostPort(pod.Status.PodIP, strconv.Itoa(controlplane.EtcdClientPort))
			identity = append(identity, []byte(pod.UID), []byte(pod.Status.PodIP))
		}
	}
	servers.Identity, err = pki.TLSClient(ca, pair, p.names.Host(p.names.EtcdClientService()))
	return servers, checksum.Of(identity...), err
}

// look reads the latest report. What etcd is to do happens in the same observation, so that neither overtakes the other.
func (e *etcdPass) look(ctx context.Context) error {
	servers, digest, err := e.etcdServers()
	if err != nil {
		return err
	}
	report, err := e.etcds.Ensure(e.key, digest, servers.Watch)
	if errors.Is(err, observe.ErrPending) {
		return nil
	} else if err != nil {
		return err
	}
	e.report, e.facts.Reclaimed = report, report.Reclaimed
	e.facts.See(report.View)
	status := &e.cluster.Status.Datastore
	status.Members = membersOf(e.facts, status.Members)
	if !e.facts.Quorate() || status.ClusterID != "" {
		return nil
	}
	status.Formed, status.ClusterID = true, strconv.FormatUint(e.facts.ClusterID, 16)
	return e.save(ctx)
}

// admit says who may start without data.
func (e *etcdPass) admit(ctx context.Context) error {
	bootstrap := controlplane.EtcdBootstrap{Alone: e.facts.Alone()}
	switch {
	case !e.cluster.Status.Datastore.Formed:
		bootstrap = controlplane.EtcdBootstrap{Founding: true, InitialCluster: e.facts.Founders()}
	case e.facts.Quorate():
		bootstrap.InitialCluster = e.facts.Joiners()
	default:
		var current corev1.ConfigMap
		if err := e.host.Get(ctx, client.ObjectKey{Namespace: e.names.Namespace, Name: e.names.EtcdBootstrapConfigMap()}, &current); client.IgnoreNotFound(err) != nil {
			return err
		}
		bootstrap.InitialCluster = cmp.Or(controlplane.EtcdJoiners(&current), etcdplan.Nobody)
	}
	return apply.All(ctx, e.objects, e.plane.EtcdBootstrapConfig(bootstrap))
}

// deployMembers applies the StatefulSet, and returns why its pods are not all up to date and ready.
func (e *etcdPass) deployMembers(ctx context.Context) (rollout, err error) {
	if status := &e.cluster.Status.Datastore; e.report != nil && e.facts.Pods() != status.Size {
		status.Size, e.facts.Size = e.facts.Pods(), e.facts.Pods()
		if err := e.save(ctx); err != nil {
			return nil, err
		}
	}
	desired := e.plane.EtcdStatefulSet()
	chosen, err := e.revise(ctx, tenant.PartEtcd, desired.Spec.Template, nil)
	if err != nil {
		return nil, err
	}
	if err := e.scoutVolume(ctx, chosen); err != nil {
		return nil, err
	}
	if err := e.takeOverUpdates(ctx); err != nil {
		return nil, err
	}
	desired.Spec.WithTemplate(chosen.template).WithReplicas(e.facts.Size)
	set, err := apply.Apply[*appsv1.StatefulSet](ctx, e.objects, desired)
	if err != nil {
		return nil, e.notApplied(chosen, err)
	}
	e.facts.Unsure = set.Status.ObservedGeneration < set.Generation
	for _, slot := range e.facts.Slots {
		slot.Pod.Outdated = slot.Pod.Exists && !e.facts.Unsure && slot.Pod.Template != set.Status.UpdateRevision
	}
	state := rolloutState{obstacle: statefulSetRolledOut(set, e.podsOf(tenant.PartEtcd)), replacesInPlace: true}
	e.etcdSettings = e.judge(chosen, state)
	return state.obstacle, nil
}

// takeOverUpdates removes the defaults of a rolling update, which an apply would leave and the host then refuse.
func (e *etcdPass) takeOverUpdates(ctx context.Context) error {
	var set appsv1.StatefulSet
	if err := e.host.Get(ctx, client.ObjectKey{Namespace: e.names.Namespace, Name: e.names.Workload(tenant.PartEtcd)}, &set); err != nil {
		return client.IgnoreNotFound(err)
	}
	return apply.Edit(ctx, e.host, &set, func() {
		set.Spec.UpdateStrategy = appsv1.StatefulSetUpdateStrategy{Type: appsv1.OnDeleteStatefulSetStrategyType}
	})
}
