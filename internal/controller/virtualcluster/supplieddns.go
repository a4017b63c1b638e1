package virtualcluster

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	appsac "k8s.io/client-go/applyconfigurations/apps/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/apply"
	"github.com/kubenest-io/kubenest/internal/checksum"
	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/pki"
	"github.com/kubenest-io/kubenest/internal/plugins"
	"github.com/kubenest-io/kubenest/internal/plugins/components"
	"github.com/kubenest-io/kubenest/internal/podspec"
	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// +kubebuilder:rbac:groups="",resources=serviceaccounts,verbs=get;list;watch;create;patch;delete

// partSuppliedDNS labels the host objects of the components that replace the built-in CoreDNS.
const partSuppliedDNS tenant.Part = "supplied-dns"

func (p *pass) suppliedDNS() []components.Component {
	return slices.DeleteFunc(slices.Clone(p.supply.components), func(c components.Component) bool {
		return c.List != components.HostDNS || !c.AppliesTo(p.plane.Tenant, false)
	})
}

// exposeSuppliedDNS applies all but the Deployments. The built-in CoreDNS serves until a supplied Service has node ports.
func (p *pass) exposeSuppliedDNS(ctx context.Context) error {
	labels := p.names.PartLabels(partSuppliedDNS)
	p.supply.objects = &apply.Applier{Client: p.host, Live: p.live, Labels: labels, Owner: p.objects.Owner, OnlyLabelled: true}
	supplied := p.suppliedDNS()
	if len(supplied) == 0 {
		return nil
	}
	if p.supply.unreadable != nil {
		p.supply.err = p.supply.unreadable
	} else {
		p.supply.err = p.applySuppliedDNS(ctx, supplied)
	}
	var services corev1.ServiceList
	if err := p.host.List(ctx, &services, client.InNamespace(p.names.Namespace), client.MatchingLabels(labels)); err != nil {
		return err
	}
	slices.SortFunc(services.Items, func(a, b corev1.Service) int { return cmp.Compare(a.Name, b.Name) })
	p.supply.services = services.Items
	if _, p.plane.Supplied.HostDNS = components.DNSPorts(services.Items); !p.plane.Supplied.HostDNS && p.supply.err == nil {
		p.supply.err = condition.Stalled("NoDNSService", "It needs a NodePort Service with port 53 for both UDP and TCP; until then the built-in CoreDNS serves")
	}
	return nil
}

func (p *pass) applySuppliedDNS(ctx context.Context, supplied []components.Component) error {
	objects, err := components.HostObjects(supplied, p.names, plugins.HostVariables(p.plane.Tenant, p.cluster.Spec.PluginOptions))
	if err != nil {
		return condition.Stalled("RenderFailed", "%v", err)
	}
	for _, object := range objects {
		if deployment, ok := object.(*appsac.DeploymentApplyConfiguration); ok {
			p.supply.deployments = append(p.supply.deployments, deployment)
		} else if err := apply.All(ctx, p.supply.objects, object); err != nil {
			return err
		}
	}
	return nil
}

// useSuppliedDNS completes the Access.
func (p *pass) useSuppliedDNS(context.Context) error {
	if ports, found := components.DNSPorts(p.supply.services); found {
		p.plane.Access.DNS = ports
	}
	return nil
}

// runSuppliedDNS returns the status of each component. They stand or fall together.
func (p *pass) runSuppliedDNS(ctx context.Context) []v1alpha1.PluginStatus {
	err := p.supply.err
	if err == nil {
		err = p.deploySuppliedDNS(ctx)
	}
	if foreign, ok := errors.AsType[*apply.ForeignError](err); ok {
		err = condition.Stalled("NameTaken", "%s %s exists and is not this component's; start the names in its templates with {{ .Name }}", foreign.Kind, foreign.Name).RetryIn(15 * time.Second)
	} else if apierrors.IsInvalid(err) || apierrors.IsForbidden(err) {
		err = condition.Stalled("ApplyFailed", "%v", err).RetryIn(time.Minute)
	}
	status := v1alpha1.PluginStatus{State: v1alpha1.PluginReady}
	if obstacle := p.note(err); obstacle != nil {
		p.supply.behind = obstacle
		status = v1alpha1.PluginStatus{State: v1alpha1.PluginInstalling, Reason: obstacle.Reason, Message: condition.Clip(obstacle.Message, 1000)}
		if obstacle.Stalled {
			status.State = v1alpha1.PluginFailed
		}
	}
	var statuses []v1alpha1.PluginStatus
	for _, component := range p.suppliedDNS() {
		status.Name = component.ID()
		statuses = append(statuses, status)
	}
	return statuses
}

func (p *pass) deploySuppliedDNS(ctx context.Context) error {
	var waiting error
	for _, desired := range p.supply.deployments {
		// As with the built-in one, a pod that starts before the API server would only back off.
		if p.connection == nil && apierrors.IsNotFound(p.host.Get(ctx, client.ObjectKey{Namespace: p.names.Namespace, Name: *desired.Name}, &appsv1.Deployment{})) {
			return condition.Waiting("WaitingForAPIServer", "%s starts when the API server answers", *desired.Name)
		}
		if desired.Spec != nil && desired.Spec.Template != nil {
			// A kubeconfig is read only once.
			desired.Spec.Template.WithAnnotations(map[string]string{podspec.ChecksumAnnotation: checksum.Of(p.plane.Credentials.Control[pki.DNS.Kubeconfig()])})
		}
		deployment, err := apply.Apply[*appsv1.Deployment](ctx, p.supply.objects, desired)
		if err != nil {
			return err
		}
		waiting = cmp.Or(waiting, deploymentRolledOut(deployment, nil))
	}
	pruned := p.supply.objects.Prune(ctx, p.names.Namespace, &appsv1.DeploymentList{}, &corev1.ServiceList{}, &corev1.ConfigMapList{}, &corev1.ServiceAccountList{})
	return cmp.Or(pruned, waiting)
}
