package fleetsim

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"path"
	"strconv"
	"strings"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer/streaming"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/scheme"
	restwatch "k8s.io/client-go/rest/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/kubenest-io/kubenest/internal/controlplane"
	"github.com/kubenest-io/kubenest/internal/pki"
	"github.com/kubenest-io/kubenest/internal/remote"
	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// tenantServer knows the requests that the operator makes of a tenant's API server, and no others.
type tenantServer struct {
	peer
	store
	fleet           *Fleet
	number          int
	etcdCertificate *tls.Certificate
	etcdPeerURL     string
}

// watchedKinds are by the names of their resources.
var watchedKinds = func() map[string]schema.GroupVersionKind {
	kinds := map[string]schema.GroupVersionKind{}
	for _, list := range append(remote.AddonKinds(), &corev1.NamespaceList{}, &corev1.NodeList{}, &certificatesv1.CertificateSigningRequestList{}) {
		kind, err := apiutil.GVKForObject(list, scheme.Scheme)
		if err != nil {
			panic(err)
		}
		kind.Kind = strings.TrimSuffix(kind.Kind, "List")
		resource, _ := meta.UnsafeGuessKindToResource(kind)
		kinds[resource.Resource] = kind
	}
	return kinds
}()

func (f *Fleet) tenantNamed(name string) *tenantServer {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return f.tenants[name]
}

func (f *Fleet) tenantWithUID(uid string) *tenantServer {
	f.mu.RLock()
	defer f.mu.RUnlock()
	for _, server := range f.tenants {
		if server.tenant == types.UID(uid) {
			return server
		}
	}
	return nil
}

// startTenant has its API server and its etcd answer, with the certificates that the operator has made.
func (f *Fleet) startTenant(ctx context.Context, cluster *v1alpha1.VirtualCluster) error {
	if f.tenantNamed(cluster.Name) != nil {
		return nil
	}
	t, err := tenant.New(cluster)
	if err != nil {
		return err
	}
	var control, etcd corev1.Secret
	var service corev1.Service
	get := func(name string, into client.Object) error {
		return f.Host.Get(ctx, client.ObjectKey{Namespace: t.Namespace, Name: name}, into)
	}
	if err := errors.Join(get(t.CertSecret(), &control), get(t.EtcdCertSecret(), &etcd), get(t.Workload(tenant.PartAPIServer), &service)); err != nil {
		return err
	}
	server := &tenantServer{fleet: f, etcdPeerURL: controlplane.Plane{Tenant: t}.EtcdPeerURL(0), store: newStore(cluster.UID)}
	certificate, err := keyPair(pki.Files(control.Data).Pair(pki.APIServer))
	if err != nil {
		return err
	}
	if server.etcdCertificate, err = keyPair(pki.Files(etcd.Data).Pair(pki.EtcdServer)); err != nil {
		return err
	}
	f.mu.Lock()
	server.number, f.tenants[cluster.Name] = len(f.tenants), server
	f.mu.Unlock()
	err = f.serve(server, func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) { return server.greet(hello, certificate) },
		net.JoinHostPort(service.Spec.ClusterIP, strconv.Itoa(tenant.ServicePort)), fmt.Sprint(":", cluster.Status.PortMap[v1alpha1.PortAPIServer]))
	f.fail(err)
	return err
}

func (s *tenantServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if s.hang(r.Context()) != nil {
		return
	}
	var err error
	switch kind, watched := watchedKinds[path.Base(r.URL.Path)]; {
	case r.URL.Path == "/readyz":
	case strings.Contains(r.URL.Path, "/proxy/"):
		// This is what a kubelet says through the tunnel.
		http.NotFound(w, r)
	case r.Method == http.MethodDelete && strings.Contains(r.URL.Path, "/leases/"):
		http.NotFound(w, r)
	case watched && r.URL.Query().Get("watch") == "true":
		s.stream(w, r, kind)
	case watched && r.Method == http.MethodGet:
		err = s.list(w, kind)
	case r.Method == http.MethodPatch && r.Header.Get("Content-Type") == string(types.ApplyYAMLPatchType):
		err = s.serveApply(w, r)
	default:
		err = errors.New("it is not simulated")
	}
	if err != nil {
		s.fleet.fail(fmt.Errorf("a tenant got %s %s: %w", r.Method, r.URL, err))
		http.Error(w, err.Error(), http.StatusNotImplemented)
	}
}

func (s *tenantServer) serveApply(w http.ResponseWriter, r *http.Request) error {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return nil //nolint:nilerr // The client has gone.
	}
	object, _, err := scheme.Codecs.UniversalDeserializer().Decode(body, nil, nil)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", runtime.ContentTypeJSON)
	_ = json.NewEncoder(w).Encode(s.apply(object.(client.Object))) // It fails only if the client has gone.
	return nil
}

var format, _ = runtime.SerializerInfoForMediaType(scheme.Codecs.SupportedMediaTypes(), runtime.ContentTypeProtobuf)

func (s *tenantServer) list(w http.ResponseWriter, kind schema.GroupVersionKind) error {
	objects, version, _ := s.since(kind, 0)
	kind.Kind += "List"
	list, err := scheme.Scheme.New(kind)
	if err != nil {
		return err
	}
	items := make([]runtime.Object, len(objects))
	for i, object := range objects {
		items[i] = object
	}
	list.GetObjectKind().SetGroupVersionKind(kind)
	list.(client.ObjectList).SetResourceVersion(strconv.Itoa(version))
	if err := meta.SetList(list, items); err != nil {
		return err
	}
	w.Header().Set("Content-Type", format.MediaType)
	_ = format.Serializer.Encode(list, w) // It fails only if the client has gone.
	return nil
}

// stream serves a watch. Every change is sent as an addition, which the operator takes alike.
func (s *tenantServer) stream(w http.ResponseWriter, r *http.Request, kind schema.GroupVersionKind) {
	s.waiting.Add(1)
	defer s.waiting.Add(-1)
	w.Header().Set("Content-Type", format.MediaType+";stream=watch")
	events := restwatch.NewEncoder(streaming.NewEncoder(format.StreamSerializer.NewFrameWriter(w), format.StreamSerializer.Serializer), format.Serializer)
	sent, _ := strconv.Atoi(r.URL.Query().Get("resourceVersion"))
	for {
		objects, version, changed := s.since(kind, sent)
		for _, object := range objects {
			_ = events.Encode(&watch.Event{Type: watch.Added, Object: object}) // The request's context tells when the client has gone.
		}
		sent = version
		_ = http.NewResponseController(w).Flush()
		select {
		case <-changed:
		case <-r.Context().Done():
			return
		}
	}
}
