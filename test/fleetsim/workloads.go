package fleetsim

import (
	"context"
	"errors"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

const onlyRevision = "1"

// runWorkloads stands in for the host's controller manager, scheduler and provisioner, which would take the processor
// from the operator. Each workload gets one pod, on its tenant's entry node.
func (f *Fleet) runWorkloads(mgr manager.Manager) error {
	of := func(kind client.Object) *builder.Builder {
		return builder.ControllerManagedBy(mgr).For(kind).WithOptions(controller.Options{MaxConcurrentReconciles: 4})
	}
	return errors.Join(
		of(&corev1.PersistentVolumeClaim{}).Complete(reconcile.AsReconciler(f.Host, step[*corev1.PersistentVolumeClaim](f.bind))),
		of(&appsv1.StatefulSet{}).Owns(&corev1.Pod{}).Complete(reconcile.AsReconciler(f.Host, step[*appsv1.StatefulSet](f.runEtcd))),
		of(&appsv1.Deployment{}).Owns(&corev1.Pod{}).Complete(reconcile.AsReconciler(f.Host, step[*appsv1.Deployment](f.runDeployment))))
}

type step[T client.Object] func(context.Context, T) error

func (s step[T]) Reconcile(ctx context.Context, object T) (reconcile.Result, error) {
	return reconcile.Result{}, s(ctx, object)
}

func (f *Fleet) bind(ctx context.Context, claim *corev1.PersistentVolumeClaim) error {
	if claim.Spec.VolumeName == "" {
		claim.Spec.VolumeName = claim.Name
		if err := f.Host.Update(ctx, claim); err != nil {
			return err
		}
	}
	if claim.Status.Phase == corev1.ClaimBound {
		return nil
	}
	claim.Status = corev1.PersistentVolumeClaimStatus{Phase: corev1.ClaimBound, Capacity: claim.Spec.Resources.Requests}
	return f.Host.Status().Update(ctx, claim)
}

func (f *Fleet) runEtcd(ctx context.Context, set *appsv1.StatefulSet) error {
	cluster, err := f.clusterOf(ctx, set)
	if err != nil {
		return err
	}
	if err := f.startTenant(ctx, cluster); err != nil {
		return err
	}
	template := set.Spec.Template
	template.Labels[appsv1.ControllerRevisionHashLabelKey] = onlyRevision
	data := set.Spec.VolumeClaimTemplates[0].Name
	claim := &corev1.PersistentVolumeClaimVolumeSource{ClaimName: data + "-" + set.Name + "-0"}
	template.Spec.Volumes = append(template.Spec.Volumes, corev1.Volume{Name: data, VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: claim}})
	if pod, err := f.readyPod(ctx, set, template); pod == nil || set.Status.ObservedGeneration == set.Generation {
		return err
	}
	set.Status = appsv1.StatefulSetStatus{ObservedGeneration: set.Generation, Replicas: 1, UpdatedReplicas: 1, ReadyReplicas: 1, UpdateRevision: onlyRevision}
	return f.Host.Status().Update(ctx, set)
}

func (f *Fleet) runDeployment(ctx context.Context, deployment *appsv1.Deployment) error {
	pod, err := f.readyPod(ctx, deployment, deployment.Spec.Template)
	if pod == nil || deployment.Status.ObservedGeneration == deployment.Generation {
		return err
	}
	if pod.Labels[v1alpha1.LabelComponent] == string(tenant.PartAPIServer) {
		names := tenant.Names{Name: pod.Labels[v1alpha1.LabelVirtualCluster]}
		if err := errors.Join(f.publish(ctx, deployment.Name, pod), f.publish(ctx, names.TunnelEndpointsService(), pod)); err != nil {
			return err
		}
	}
	deployment.Status = appsv1.DeploymentStatus{ObservedGeneration: deployment.Generation, Replicas: 1, UpdatedReplicas: 1, ReadyReplicas: 1, AvailableReplicas: 1}
	return f.Host.Status().Update(ctx, deployment)
}

func (f *Fleet) publish(ctx context.Context, service string, pod *corev1.Pod) error {
	return client.IgnoreAlreadyExists(f.Host.Create(ctx, &discoveryv1.EndpointSlice{
		ObjectMeta:  metav1.ObjectMeta{Namespace: pod.Namespace, Name: service, Labels: labels.Merge(pod.Labels, labels.Set{discoveryv1.LabelServiceName: service})},
		AddressType: discoveryv1.AddressTypeIPv4, Endpoints: []discoveryv1.Endpoint{{Addresses: []string{pod.Status.PodIP}, NodeName: &pod.Spec.NodeName}},
	}))
}

func (f *Fleet) clusterOf(ctx context.Context, object client.Object) (*v1alpha1.VirtualCluster, error) {
	cluster := &v1alpha1.VirtualCluster{}
	if err := f.Host.Get(ctx, client.ObjectKey{Namespace: object.GetNamespace(), Name: object.GetLabels()[v1alpha1.LabelVirtualCluster]}, cluster); err != nil {
		return nil, err
	}
	if len(cluster.Status.PortMap) == 0 {
		return nil, fmt.Errorf("the cache does not have the ports of %s yet", cluster.Name)
	}
	return cluster, nil
}

// readyPod creates the workload's pod, and returns nil until that is ready.
func (f *Fleet) readyPod(ctx context.Context, workload client.Object, template corev1.PodTemplateSpec) (*corev1.Pod, error) {
	pod := &corev1.Pod{}
	key := client.ObjectKey{Namespace: workload.GetNamespace(), Name: workload.GetName() + "-0"}
	if err := f.Host.Get(ctx, key, pod); !apierrors.IsNotFound(err) {
		if slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady }) {
			return pod, nil
		}
		return nil, err
	}
	cluster, err := f.clusterOf(ctx, workload)
	if err != nil {
		return nil, err
	}
	pod.ObjectMeta, pod.Spec = template.ObjectMeta, template.Spec
	pod.Namespace, pod.Name, pod.Spec.NodeName = key.Namespace, key.Name, cluster.Status.EntryNodes[0]
	if err := controllerutil.SetControllerReference(workload, pod, f.Host.Scheme()); err != nil {
		return nil, err
	}
	return nil, client.IgnoreAlreadyExists(f.Host.Create(ctx, pod))
}
