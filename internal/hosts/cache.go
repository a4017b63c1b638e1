package hosts

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/kubernetes"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/kubenest-io/kubenest/internal/index"
	"github.com/kubenest-io/kubenest/internal/members"
	"github.com/kubenest-io/kubenest/internal/remote"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

const (
	// requestTimeout bounds what a member that has just died can cost a pass.
	requestTimeout = 5 * time.Second
	syncTimeout    = time.Minute
)

// cachedKinds are read whole if they are Nodes, PersistentVolumes or Namespaces, and otherwise only if the operator made them.
func cachedKinds(uses v1alpha1.HostOptions) []client.Object {
	kinds := []client.Object{&corev1.Node{}, &corev1.PersistentVolume{}, &corev1.Pod{}}
	if uses.Machines {
		kinds = append(kinds, &certificatesv1.CertificateSigningRequest{})
	}
	if uses.ControlPlanes {
		kinds = append(kinds, &corev1.Namespace{}, &appsv1.Deployment{}, &appsv1.StatefulSet{}, &corev1.Service{}, &corev1.ConfigMap{}, &corev1.Secret{}, &corev1.ServiceAccount{},
			&corev1.PersistentVolumeClaim{}, &discoveryv1.EndpointSlice{}, &policyv1.PodDisruptionBudget{}, &batchv1.Job{}, &networkingv1.NetworkPolicy{})
	}
	return kinds
}

func (s *Set) hold(ctx context.Context, member *members.Member, report func(*Host)) error {
	requests := &http.Client{Transport: member.HTTP.Transport, CheckRedirect: member.HTTP.CheckRedirect, Timeout: requestTimeout}
	mapper, err := apiutil.NewDynamicRESTMapper(member.Config, requests)
	if err != nil {
		return err
	}
	ctx, end := context.WithCancelCause(ctx)
	var caching sync.WaitGroup
	defer caching.Wait()
	defer end(nil)
	whole := map[client.Object]cache.ByObject{}
	for _, kind := range []client.Object{&corev1.Node{}, &corev1.PersistentVolume{}, &corev1.Namespace{}} {
		whole[kind] = cache.ByObject{Label: labels.Everything()}
	}
	objects, err := cache.New(member.Config, cache.Options{
		HTTPClient: member.HTTP, Mapper: mapper, ReaderFailOnMissingInformer: true, DefaultTransform: remote.Slim,
		DefaultLabelSelector: labels.SelectorFromSet(labels.Set{v1alpha1.LabelManagedBy: v1alpha1.ManagedBy}),
		ByObject:             whole,
		// Other failures are the probe's to report.
		DefaultWatchErrorHandler: func(_ context.Context, _ *toolscache.Reflector, err error) {
			if apierrors.IsForbidden(err) {
				end(err)
			}
		},
	})
	if err != nil {
		return err
	}
	if err := errors.Join(index.RegisterInHost(ctx, objects), s.announce(ctx, objects, member.Cluster)); err != nil {
		return err
	}
	caching.Go(func() { end(objects.Start(ctx)) })
	late := time.AfterFunc(syncTimeout, func() { end(errors.New("its objects could not be listed")) })
	if !objects.WaitForCacheSync(ctx) || !late.Stop() {
		<-ctx.Done()
		return context.Cause(ctx)
	}
	host, options := &Host{Name: member.Cluster.Name, Member: member, session: ctx}, client.Options{HTTPClient: requests, Mapper: mapper}
	if host.Live, err = client.New(member.Config, options); err != nil {
		return err
	}
	options.Cache = &client.CacheOptions{Reader: objects, EnableReadYourWritesConsistency: new(true)}
	if host.Client, err = client.New(member.Config, options); err != nil {
		return err
	}
	if host.Clientset, err = kubernetes.NewForConfigAndClient(member.Config, requests); err != nil {
		return err
	}
	report(host)
	<-ctx.Done()
	return context.Cause(ctx)
}

// announce publishes the changes that follow the first list.
func (s *Set) announce(ctx context.Context, objects cache.Cache, cluster *v1alpha1.Cluster) error {
	publish := func(before, after any) {
		if missed, ok := before.(toolscache.DeletedFinalStateUnknown); ok {
			before = missed.Obj
		}
		event := Event{Host: cluster.Name}
		event.Old, _ = before.(client.Object)
		event.New, _ = after.(client.Object)
		s.publish(event)
	}
	changes := toolscache.ResourceEventHandlerDetailedFuncs{
		AddFunc: func(object any, listed bool) {
			if !listed {
				publish(nil, object)
			}
		},
		UpdateFunc: publish,
		DeleteFunc: func(object any) { publish(object, nil) },
	}
	for _, kind := range cachedKinds(cluster.Spec.HostOptions) {
		informer, err := objects.GetInformer(ctx, kind)
		if err != nil {
			return err
		}
		if _, err := informer.AddEventHandler(changes); err != nil {
			return err
		}
	}
	return nil
}
