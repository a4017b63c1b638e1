package services_test

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	eventsv1 "k8s.io/api/events/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	mcsv1alpha1 "sigs.k8s.io/mcs-api/pkg/apis/v1alpha1"

	"github.com/kubenest-io/kubenest/internal/apitest"
	"github.com/kubenest-io/kubenest/internal/mcs"
	"github.com/kubenest-io/kubenest/internal/tree"
	"github.com/kubenest-io/kubenest/internal/tree/leaf"
	"github.com/kubenest-io/kubenest/internal/tree/services"
	"github.com/kubenest-io/kubenest/internal/tree/treetest"
)

var must = treetest.Must

// world has a dual-stack root, and a member with IPv4 alone.
type world struct{ *treetest.World }

func start(t *testing.T) world {
	ranges := []string{"10.1.0.0/24,fd00:1::/112", "10.2.0.0/24"}
	w := world{treetest.Start(t, func(env *envtest.Environment) {
		serviceRanges(ranges[0])(env)
		ranges = ranges[1:]
	})}
	must(t, mcsv1alpha1.Install(w.Root.Client.Scheme()))
	must(t, mcsv1alpha1.Install(w.Member.Client.Scheme()))
	must(t, mcs.InstallCRDs(t.Context(), w.Root.Config))
	w.WithChartRights(t)
	w.Options.ReservedNamespaces = []string{"shop-secret"}
	w.Parts = func(ctx context.Context, shared *leaf.Tree, options tree.Options) ([]leaf.Part, error) {
		part, err := services.New(ctx, shared, options.Services)
		return []leaf.Part{part}, err
	}
	return w
}

func serviceRanges(ranges string) apitest.Option {
	return func(env *envtest.Environment) {
		env.ControlPlane.GetAPIServer().Configure().Set("service-cluster-ip-range", ranges)
	}
}

func (w world) runWith(settings services.Settings) {
	w.Options.Services = settings
	w.Run()
}

// named takes NAMESPACE/NAME, or a name in the namespace default.
func named(key string) metav1.ObjectMeta {
	if namespace, name, found := strings.Cut(key, "/"); found {
		return metav1.ObjectMeta{Namespace: namespace, Name: name}
	}
	return metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: key}
}

func service(key string, changes ...func(*corev1.Service)) *corev1.Service {
	made := &corev1.Service{ObjectMeta: named(key), Spec: corev1.ServiceSpec{Selector: map[string]string{"app": "web"}, Ports: []corev1.ServicePort{{Name: "http", Port: 80}}}}
	for _, change := range changes {
		change(made)
	}
	return made
}

func annotated(s *corev1.Service) { s.Annotations = map[string]string{services.AnnotationAuto: ""} }

func dualStack(s *corev1.Service) {
	s.Spec.IPFamilyPolicy, s.Spec.IPFamilies = new(corev1.IPFamilyPolicyRequireDualStack), []corev1.IPFamily{corev1.IPv6Protocol, corev1.IPv4Protocol}
}

func nodePort(port int32) func(*corev1.Service) {
	return func(s *corev1.Service) { s.Spec.Type, s.Spec.Ports[0].NodePort = corev1.ServiceTypeNodePort, port }
}

func exportOf(key string) *mcsv1alpha1.ServiceExport {
	return &mcsv1alpha1.ServiceExport{ObjectMeta: named(key)}
}

func importOf(key string) *mcsv1alpha1.ServiceImport {
	return &mcsv1alpha1.ServiceImport{ObjectMeta: named(key), Spec: mcsv1alpha1.ServiceImportSpec{Type: mcsv1alpha1.ClusterSetIP, Ports: []mcsv1alpha1.ServicePort{{Port: 1}}}}
}

// slice returns what a cluster's controller would make for a pod with that address.
func slice(key, address string) *discoveryv1.EndpointSlice {
	made := &discoveryv1.EndpointSlice{
		ObjectMeta: named(key), AddressType: discoveryv1.AddressTypeIPv4,
		Ports: []discoveryv1.EndpointPort{{Name: new("http"), Port: new(int32(8080))}},
		Endpoints: []discoveryv1.Endpoint{{
			Addresses: []string{address}, Conditions: discoveryv1.EndpointConditions{Ready: new(true)}, Hostname: new("web-0"),
			NodeName: new("n2"), Zone: new("a"), TargetRef: &corev1.ObjectReference{Kind: "Pod", Name: "web-0"},
		}},
	}
	made.Labels = map[string]string{discoveryv1.LabelServiceName: made.Name, discoveryv1.LabelManagedBy: "endpointslice-controller.k8s.io"}
	made.Name += "-" + strings.NewReplacer(".", "-", ":", "-").Replace(address)
	if strings.Contains(address, ":") {
		made.AddressType = discoveryv1.AddressTypeIPv6
	}
	return made
}

func create(t *testing.T, server *apitest.Server, objects ...client.Object) {
	t.Helper()
	for _, object := range objects {
		must(t, client.IgnoreAlreadyExists(server.Client.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: object.GetNamespace()}})))
		must(t, server.Client.Create(t.Context(), object))
	}
}

func remove(t *testing.T, server *apitest.Server, objects ...client.Object) {
	t.Helper()
	for _, object := range objects {
		must(t, server.Client.Delete(t.Context(), object))
	}
}

// copyIn waits for a copy of which holds is true.
func copyIn(t *testing.T, server *apitest.Server, key string, holds ...func(*corev1.Service) bool) *corev1.Service {
	t.Helper()
	var found *corev1.Service
	treetest.Eventually(t, "the copy of "+key+" is as it should be", func() error {
		found = &corev1.Service{ObjectMeta: named(key)}
		if err := server.Client.Get(t.Context(), client.ObjectKeyFromObject(found), found); err != nil {
			return err
		}
		if len(found.Spec.Selector) > 0 || slices.ContainsFunc(holds, func(holds func(*corev1.Service) bool) bool { return !holds(found) }) {
			return fmt.Errorf("it is %+v", found)
		}
		return nil
	})
	return found
}

// leadsTo waits until the slices of a Service have exactly these addresses, given in order.
func leadsTo(t *testing.T, server *apitest.Server, key string, want ...string) []discoveryv1.EndpointSlice {
	t.Helper()
	var found discoveryv1.EndpointSliceList
	treetest.Eventually(t, fmt.Sprintf("%s leads to %v", key, want), func() error {
		err := server.Client.List(t.Context(), &found, client.InNamespace(named(key).Namespace), client.MatchingLabels{discoveryv1.LabelServiceName: named(key).Name})
		var got []string
		for _, item := range found.Items {
			got = append(got, item.Endpoints[0].Addresses...)
		}
		if slices.Sort(got); err == nil && !slices.Equal(got, want) {
			err = fmt.Errorf("it leads to %v", got)
		}
		return err
	})
	return found.Items
}

func noCopy(t *testing.T, server *apitest.Server, key string) {
	t.Helper()
	treetest.Gone(t, server, service(key))
	leadsTo(t, server, key)
}

// lacks does not wait. It follows the wait for something that the manager has learnt of later.
func lacks(t *testing.T, server *apitest.Server, objects ...client.Object) {
	t.Helper()
	for _, object := range objects {
		if err := server.Client.Get(t.Context(), client.ObjectKeyFromObject(object), object); !apierrors.IsNotFound(err) {
			t.Errorf("the %T %s should not exist (%v)", object, object.GetName(), err)
		}
	}
}

// untouched wants objects to be as they were last read.
func untouched(t *testing.T, server *apitest.Server, objects ...client.Object) {
	t.Helper()
	for _, object := range objects {
		now := object.DeepCopyObject().(client.Object)
		must(t, server.Client.Get(t.Context(), client.ObjectKeyFromObject(object), now))
		if now.GetResourceVersion() != object.GetResourceVersion() {
			t.Errorf("%+v has become %+v", object, now)
		}
	}
}

func hasReason(conditions []metav1.Condition, kind, reason string) bool {
	found := meta.FindStatusCondition(conditions, kind)
	return found != nil && found.Reason == reason && (found.Status == metav1.ConditionTrue) == (reason == kind)
}

func (w world) importIs(t *testing.T, key, reason string) *mcsv1alpha1.ServiceImport {
	t.Helper()
	found := importOf(key)
	treetest.Until(t, w.Member, found, "the import is "+reason, func() bool { return hasReason(found.Status.Conditions, "Ready", reason) })
	return found
}

func (w world) exportIs(t *testing.T, key, reason string) *mcsv1alpha1.ServiceExport {
	t.Helper()
	found := exportOf(key)
	treetest.Until(t, w.Root, found, "the export is "+reason, func() bool { return hasReason(found.Status.Conditions, "Valid", reason) })
	return found
}

func (w world) warned(t *testing.T, key, reason, text string) {
	t.Helper()
	treetest.Eventually(t, "the root's Service has the warning "+reason, func() error {
		var events eventsv1.EventList
		must(t, w.Root.Client.List(t.Context(), &events, client.InNamespace(named(key).Namespace), client.MatchingFields{"regarding.name": named(key).Name}))
		if !slices.ContainsFunc(events.Items, func(event eventsv1.Event) bool { return event.Reason == reason && strings.Contains(event.Note, text) }) {
			return fmt.Errorf("it has %+v", events.Items)
		}
		return nil
	})
}

var writeCounters = regexp.MustCompile(`(?m)^apiserver_request_total\{.*resource="(services|endpointslices|serviceimports|serviceexports)".*verb="(POST|PUT|PATCH|APPLY|DELETE)".*$`)

// writes returns an API server's counters of requests to write the part's kinds, be they failed or without effect.
func writes(t *testing.T, server *apitest.Server) string {
	t.Helper()
	metrics, err := kubernetes.NewForConfigOrDie(server.Config).RESTClient().Get().AbsPath("/metrics").DoRaw(t.Context())
	must(t, err)
	counters := writeCounters.FindAllString(string(metrics), -1)
	if len(counters) == 0 {
		t.Fatal("the API server counts no writes")
	}
	return strings.Join(counters, "\n")
}
