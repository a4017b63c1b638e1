package virtualcluster

import (
	"cmp"
	"context"
	"errors"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	appsac "k8s.io/client-go/applyconfigurations/apps/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/apply"
	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/hostnode"
	"github.com/kubenest-io/kubenest/internal/pki"
	"github.com/kubenest-io/kubenest/internal/remote"
	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

func (p *pass) runDatastore(ctx context.Context) error {
	if p.plane.Store.Shared() {
		return p.checkStore(ctx)
	}
	return p.runEtcd(ctx)
}

func (p *pass) runAPIServer(ctx context.Context) error {
	config, desired, err := p.plane.APIServerObjects()
	if err != nil {
		return err
	}
	if err := apply.All(ctx, p.objects, config); err != nil {
		return err
	}
	secrets, err := p.webhookCredentials(ctx)
	if err != nil {
		return err
	}
	auth, err := p.writeAuth(ctx, secrets)
	if err != nil {
		return err
	}
	chosen, err := p.revise(ctx, tenant.PartAPIServer, desired.Spec.Template, secrets)
	if err != nil {
		return err
	}
	// The balancer's address goes into the certificate, so a server that started without it would be replaced.
	deployment, err := p.deploy(ctx, desired, chosen, p.etcdStarted && !p.balancerComing)
	if err != nil {
		return err
	}
	if deployment == nil {
		p.tenants.Disconnect(p.key)
		if p.etcdStarted {
			return p.noBalancerYet()
		}
		return condition.Waiting("WaitingForEtcd", "The API server starts when etcd has")
	}
	state := deploymentState(deployment, p.podsOf(tenant.PartAPIServer))
	rollout := cmp.Or(p.judge(chosen, state), auth.instead, p.etcdSettings, state.obstacle)
	// At the first start the operator asks by itself. The kubelet's probe and its report would cost a second or two.
	starting := p.cluster.Status.KubernetesVersion == "" && slices.ContainsFunc(p.podsOf(tenant.PartAPIServer), func(pod corev1.Pod) bool { return pod.Status.PodIP != "" })
	if deployment.Status.ReadyReplicas == 0 && !starting {
		p.tenants.Disconnect(p.key)
		return rollout
	}
	if err := p.firstOf(rollout, p.connect()); err != nil {
		return err
	}
	p.cluster.Status.KubernetesVersion = p.plane.Version
	return p.firstOf(p.checkReloaded(auth.files), p.oldAPIServersGone())
}

// endFirstStart keeps connections from a replica that does not come up, once there is one that has.
func (p *pass) endFirstStart(context.Context) error {
	if slices.ContainsFunc(p.podsOf(tenant.PartAPIServer), podReady) {
		p.plane.FirstStart = false
	}
	return nil
}

func podReady(pod corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue })
}

// oldAPIServersGone holds Ready back while a replaced server stops. Connections may still be sent to it, and on its
// way out it empties the tenant's kubernetes Service.
func (p *pass) oldAPIServersGone() error {
	for i, pod := range p.pods {
		if pod.Labels[v1alpha1.LabelComponent] == string(tenant.PartAPIServer) && pod.DeletionTimestamp != nil && pod.Status.Phase == corev1.PodRunning && hostnode.MayStillRun(&p.pods[i]) {
			return condition.Waiting("Starting", "Waiting for the old pods of %s to end", p.names.Workload(tenant.PartAPIServer)).RetryIn(hostnode.PodPatience)
		}
	}
	return nil
}

func (p *pass) connect() (err error) {
	p.connection, err = p.tenants.Connect(p.key, p.target())
	if p.connecting = errors.Is(err, remote.ErrPending); err != nil && !p.connecting {
		return condition.Waiting("APIServerUnreachable", "The API server does not answer the operator: %v", err)
	}
	return err
}

func (p *pass) target() remote.Target {
	files := p.plane.Credentials.Control
	return remote.Target{
		UID: p.cluster.UID, URL: p.plane.Access.InternalURL(), CA: files[pki.ClusterCA.Cert()], Identity: files.Pair(pki.Operator),
		Host: p.site.Name, Dial: p.site.Dial,
	}
}

func (p *pass) runControllers(ctx context.Context) error {
	return p.firstOf(p.runClient(ctx, tenant.PartControllerManager, p.plane.ControllerManagerDeployment()),
		p.runClient(ctx, tenant.PartScheduler, p.plane.SchedulerDeployment()))
}

// runRest runs the host's CoreDNS, and then removes what the spec has stopped asking for.
func (p *pass) runRest(ctx context.Context) error {
	var waiting error
	if p.plane.RunsHostDNS() {
		config, desired := p.plane.DNSObjects()
		if err := apply.All(ctx, p.objects, config); err != nil {
			return err
		}
		waiting = p.runClient(ctx, tenant.PartDNS, desired)
	}
	return p.firstOf(waiting, inOrder(ctx, p.keepNetworkPolicy, p.keepBudgets, p.prune))
}

func (p *pass) runClient(ctx context.Context, part tenant.Part, desired *appsac.DeploymentApplyConfiguration) error {
	chosen, err := p.revise(ctx, part, desired.Spec.Template, nil)
	if err != nil {
		return err
	}
	if err := p.dropStaleLease(ctx, part); err != nil {
		return err
	}
	deployment, err := p.deploy(ctx, desired, chosen, p.connection != nil)
	if err != nil {
		return err
	}
	if deployment == nil {
		return condition.Waiting("WaitingForAPIServer", "%s starts when the API server answers", p.names.Workload(part))
	}
	state := deploymentState(deployment, p.podsOf(part))
	return cmp.Or(p.judge(chosen, state), state.obstacle)
}

// deploy applies a Deployment, but creates it only once what it depends on is there, and returns nil until then.
// A pod that starts too early exits, and the kubelet's back-off then costs far more than the wait.
func (p *pass) deploy(ctx context.Context, desired *appsac.DeploymentApplyConfiguration, chosen *choice, mayCreate bool) (*appsv1.Deployment, error) {
	if !mayCreate {
		err := p.host.Get(ctx, client.ObjectKey{Namespace: p.names.Namespace, Name: *desired.Name}, &appsv1.Deployment{})
		if apierrors.IsNotFound(err) {
			return nil, nil
		}
	}
	desired.Spec.WithTemplate(chosen.template)
	p.templates[*desired.Name] = chosen.template
	deployment, err := apply.Apply[*appsv1.Deployment](ctx, p.objects, desired)
	return deployment, p.notApplied(chosen, err)
}
