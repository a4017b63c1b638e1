package source

import (
	"context"
	"fmt"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/types"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/kubenest-io/kubenest/internal/cloudconfig"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// ConfigMap reads the document from a ConfigMap.
func ConfigMap(host *rest.Config, name types.NamespacedName) Source {
	return func(ctx context.Context, sink Sink) error {
		core, err := corev1client.NewForConfig(host)
		if err != nil {
			return err
		}
		watchOne(ctx, sink, core.RESTClient(), "configmaps", name, func(configMap *corev1.ConfigMap) {
			origin := fmt.Sprintf("key %s of ConfigMap %s", cloudconfig.Key, name)
			if document, err := parse(origin, []byte(configMap.Data[cloudconfig.Key])); err != nil {
				sink.Reject(err)
			} else {
				sink.SetDocument(document)
			}
		})
		return nil
	}
}

// Account completes document with a CloudAccount's settings, and reads the credentials from its Secret in namespace.
func Account(host *rest.Config, name, namespace string, document cloudconfig.Document) Source {
	return func(ctx context.Context, sink Sink) error {
		core, err := corev1client.NewForConfig(host)
		if err != nil {
			return err
		}
		accounts, err := accountClient(host)
		if err != nil {
			return err
		}
		secret, stop := "", func() {}
		watchOne(ctx, sink, accounts, "cloudaccounts", types.NamespacedName{Name: name}, func(account *v1alpha1.CloudAccount) {
			if secret != account.Spec.CredentialsSecret {
				stop()
				secret = account.Spec.CredentialsSecret
				stop = watchSecret(ctx, sink, core, types.NamespacedName{Namespace: namespace, Name: secret})
			}
			document.Account = account.Spec.CloudSettings
			sink.SetDocument(document)
		})
		stop()
		return nil
	}
}

func watchSecret(ctx context.Context, sink Sink, core corev1client.CoreV1Interface, name types.NamespacedName) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() {
		watchOne(ctx, sink, core.RESTClient(), "secrets", name, func(secret *corev1.Secret) { sink.SetCredentials(secret.Data) })
	})
	return func() {
		cancel()
		running.Wait()
	}
}

func accountClient(host *rest.Config) (rest.Interface, error) {
	scheme := runtime.NewScheme()
	if err := v1alpha1.AddToScheme(scheme); err != nil {
		return nil, err
	}
	config := rest.CopyConfig(host)
	config.APIPath, config.GroupVersion = "/apis", &v1alpha1.GroupVersion
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	return rest.RESTClientFor(config)
}

// watchOne calls use with each version of one object, until ctx ends.
func watchOne[T any, Object interface {
	*T
	runtime.Object
}](ctx context.Context, sink Sink, client rest.Interface, resource string, name types.NamespacedName, use func(Object)) {
	missing := fmt.Errorf("%s %q does not exist", resource, cache.NamespacedNameAsObjectName(name))
	store, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewListWatchFromClient(client, resource, name.Namespace, fields.OneTermEqualSelector("metadata.name", name.Name)),
		ObjectType:    Object(new(T)),
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc:    func(object any) { use(object.(Object)) },
			UpdateFunc: func(_, object any) { use(object.(Object)) },
			DeleteFunc: func(any) { sink.Reject(missing) },
		},
	})
	var running sync.WaitGroup
	running.Go(func() { informer.RunWithContext(ctx) })
	if cache.WaitForCacheSync(ctx.Done(), informer.HasSynced) && len(store.ListKeys()) == 0 {
		sink.Reject(missing)
	}
	running.Wait()
}
