package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"reflect"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/streaming"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	restwatch "k8s.io/client-go/rest/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/observe"
)

const (
	pageSize = 500
	// A watch that has lasted this long was in good order, however it ended.
	healthyWatch = 10 * time.Second
)

var protobuf, _ = runtime.SerializerInfoForMediaType(scheme.Codecs.SupportedMediaTypes(), runtime.ContentTypeProtobuf)

// feed keeps a mirror current from one goroutine. A reflector takes two, with deep stacks, and those weigh more than
// the few objects, fourteen times for each tenant.
type feed struct {
	*watchedKind
	api    rest.Interface
	mirror *mirror
}

func feedClient(tenant *rest.Config, httpClient *http.Client) (rest.Interface, error) {
	config := *tenant
	config.ContentType, config.NegotiatedSerializer = protobuf.MediaType, scheme.Codecs.WithoutConversion()
	return rest.UnversionedRESTClientForConfigAndClient(&config, httpClient)
}

// run reports no failure: the probe tells when a tenant is down, once instead of for each kind.
func (f feed) run(ctx context.Context) {
	version, troubledSince := "", time.Now()
	for {
		var err error
		if version == "" {
			version, err = f.list(ctx)
		}
		if start := time.Now(); err == nil {
			if version, err = f.watch(ctx, version); time.Since(start) >= healthyWatch {
				troubledSince = time.Now()
			}
		}
		if !errors.Is(err, io.EOF) {
			version = ""
		}
		if !observe.Pause(ctx, observe.Retry(ctx, time.Since(troubledSince))) {
			return
		}
	}
}

func (f feed) request(options metav1.ListOptions) *rest.Request {
	root := "/apis"
	if f.resource.Group == "" {
		root = "/api"
	}
	return f.api.Get().AbsPath(root, f.resource.Group, f.resource.Version, f.resource.Resource).
		SpecificallyVersionedParams(&options, metav1.ParameterCodec, metav1.SchemeGroupVersion)
}

// list holds each page to the budget before it asks for the next.
func (f feed) list(ctx context.Context) (version string, err error) {
	var objects []client.Object
	defer func() {
		if err != nil {
			f.mirror.discard(objects)
		}
	}()
	options := f.selection
	for options.Limit = pageSize; ; {
		page := f.emptyList.DeepCopyObject().(client.ObjectList)
		if err := f.request(options).Do(ctx).Into(page); err != nil {
			return "", err
		}
		if err := meta.EachListItemWithAlloc(page, func(item runtime.Object) error {
			objects = append(objects, f.mirror.room.take(item.(client.Object)))
			return nil
		}); err != nil {
			return "", err
		}
		if options.Continue = page.GetContinue(); options.Continue == "" {
			f.mirror.replace(objects)
			return page.GetResourceVersion(), nil
		}
	}
}

// watch returns the last version that it has seen, with io.EOF if the server has ended it in good order.
func (f feed) watch(ctx context.Context, version string) (string, error) {
	options := f.selection
	options.Watch, options.AllowWatchBookmarks, options.ResourceVersion = true, true, version
	body, err := f.request(options).Stream(ctx)
	if err != nil {
		return "", err
	}
	frames := protobuf.StreamSerializer
	events := restwatch.NewDecoder(streaming.NewDecoder(frames.NewFrameReader(body), frames.Serializer), runtime.WithoutVersionDecoder{Decoder: protobuf.Serializer})
	defer events.Close()
	for {
		change, item, err := events.Decode()
		if err != nil {
			return version, err
		}
		// An error, such as that the version is too old, comes as a Status.
		if reflect.TypeOf(item).Elem() != f.item {
			return "", fmt.Errorf("the watch has sent a %T", item)
		}
		object := item.(client.Object)
		switch version = object.GetResourceVersion(); change {
		case watch.Added, watch.Modified:
			f.mirror.put(object)
		case watch.Deleted:
			f.mirror.remove(object)
		}
	}
}
