package services_test

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	mcsv1alpha1 "sigs.k8s.io/mcs-api/pkg/apis/v1alpha1"

	"github.com/kubenest-io/kubenest/internal/apitest"
	"github.com/kubenest-io/kubenest/internal/mcs"
	"github.com/kubenest-io/kubenest/internal/tree/services"
	"github.com/kubenest-io/kubenest/internal/tree/treetest"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

func TestExportsAndImports(t *testing.T) {
	t.Parallel()
	w := start(t)
	settings := services.Settings{MultiCluster: true, Prefixes: []string{"shop"}}
	w.runWith(settings)
	create(t, w.Root, service("shop-eu/early"), slice("shop-eu/early", "10.9.0.1"))
	w.Join(t, "east")
	w.Await(t, "east", "NoServiceImports")
	must(t, mcs.InstallCRDs(t.Context(), w.Member.Config))

	t.Run("a leaf that joins later gets what is selected", func(t *testing.T) {
		leadsTo(t, w.Member, "shop-eu/early", "10.9.0.1")
		w.exportIs(t, "shop-eu/early", "Valid")
		if ports := w.importIs(t, "shop-eu/early", "Ready").Spec.Ports; len(ports) != 1 || ports[0].Port != 80 {
			t.Errorf("the import has the ports %+v", ports)
		}
		w.Await(t, "east", "Ready")
	})
	t.Run("a copy needs the Service, the export and the import", w.testByHand)
	t.Run("an annotation selects a Service until it is taken off", w.testAnnotation)
	t.Run("the export's labels and annotations follow", w.testExported)
	t.Run("a reserved namespace is never copied", func(t *testing.T) {
		create(t, w.Root, service("shop-secret/asked"), exportOf("shop-secret/asked"), service("shop-secret/unasked", annotated))
		create(t, w.Member, importOf("shop-secret/asked"))
		w.exportIs(t, "shop-secret/asked", "ReservedNamespace")
		w.importIs(t, "shop-secret/asked", "ReservedNamespace")
		lacks(t, w.Member, service("shop-secret/asked"), service("shop-secret/unasked"), importOf("shop-secret/unasked"))
		lacks(t, w.Root, exportOf("shop-secret/unasked"))
	})
	t.Run("another implementation keeps the status of its import", func(t *testing.T) {
		foreign := importOf("foreign")
		create(t, w.Member, foreign)
		w.importIs(t, "foreign", "NotExported")
		treetest.Change(t, w.Member, foreign, func() {
			foreign.Status = mcsv1alpha1.ServiceImportStatus{Clusters: []mcsv1alpha1.ClusterStatus{{Cluster: "west"}}}
		}, "status")
		create(t, w.Root, service("foreign"), exportOf("foreign"), slice("foreign", "10.9.0.2"))
		leadsTo(t, w.Member, "foreign", "10.9.0.2")
		untouched(t, w.Member, foreign)
	})
	t.Run("nothing is written at rest, or after a restart", func(t *testing.T) {
		create(t, w.Root, service("shop/dual", dualStack), slice("shop/dual", "10.9.0.3"), service("shop/port", nodePort(30200)),
			service("shop/headless", func(s *corev1.Service) { s.Spec.ClusterIP = corev1.ClusterIPNone }), slice("shop/headless", "10.9.0.4"),
			service("shop/alias", func(s *corev1.Service) {
				s.Spec = corev1.ServiceSpec{Type: corev1.ServiceTypeExternalName, ExternalName: "example.com"}
			}))
		for _, key := range []string{"shop/dual", "shop/port", "shop/headless", "shop/alias"} {
			w.importIs(t, key, "Ready")
			w.exportIs(t, key, "Valid")
		}
		leadsTo(t, w.Member, "shop/dual", "10.9.0.3")
		leadsTo(t, w.Member, "shop/headless", "10.9.0.4")
		w.Stop()
		remove(t, w.Root, slice("shop-eu/early", "10.9.0.1"))
		inRoot, inMember := writes(t, w.Root), writes(t, w.Member)
		w.runWith(settings)
		leadsTo(t, w.Member, "shop-eu/early")
		time.Sleep(time.Second) // The other Services have their first pass meanwhile.
		others := func(counters string) (lines []string) {
			for line := range strings.SplitSeq(counters, "\n") {
				if !strings.Contains(line, `"endpointslices"`) || !strings.Contains(line, `"DELETE"`) {
					lines = append(lines, line)
				}
			}
			return lines
		}
		if diff := cmp.Diff(others(inRoot+"\n"+inMember), others(writes(t, w.Root)+"\n"+writes(t, w.Member))); diff != "" {
			t.Error(diff)
		}
	})
	t.Run("a change to direct sync keeps the copies, and drops the automatic objects", func(t *testing.T) {
		before := copyIn(t, w.Member, "shop/port")
		w.runWith(services.Settings{MultiCluster: true, Direct: true, Prefixes: settings.Prefixes})
		treetest.Gone(t, w.Root, exportOf("shop/port"))
		treetest.Gone(t, w.Member, importOf("shop/port"))
		untouched(t, w.Member, before)
	})
	t.Run("with both turned off only what people have made is left", func(t *testing.T) {
		w.runWith(settings)
		w.importIs(t, "shop/port", "Ready")
		w.exportIs(t, "shop/port", "Valid")
		create(t, w.Root, service("kept"), exportOf("kept"))
		create(t, w.Member, importOf("kept"))
		w.importIs(t, "kept", "Ready")
		w.runWith(services.Settings{})
		noCopy(t, w.Member, "shop/dual")
		noCopy(t, w.Member, "kept")
		treetest.Gone(t, w.Root, exportOf("shop/port"))
		treetest.Gone(t, w.Member, importOf("shop/port"))
		w.importIs(t, "kept", "NotServed")
		w.exportIs(t, "kept", "Valid")
	})
}

func (w world) testByHand(t *testing.T) {
	create(t, w.Member, importOf("web"))
	w.importIs(t, "web", "NotExported")
	create(t, w.Root, exportOf("web"))
	w.exportIs(t, "web", "NoService")
	w.importIs(t, "web", "NoService")
	create(t, w.Root, service("web"), slice("web", "10.9.1.1"))
	w.exportIs(t, "web", "Valid")
	if ports := w.importIs(t, "web", "Ready").Spec.Ports; ports[0].Port != 1 {
		t.Errorf("the spec of a user's import has been changed to %+v", ports)
	}
	leadsTo(t, w.Member, "web", "10.9.1.1")

	remove(t, w.Member, importOf("web"))
	noCopy(t, w.Member, "web")
	create(t, w.Member, importOf("web"))
	leadsTo(t, w.Member, "web", "10.9.1.1")
	remove(t, w.Root, exportOf("web"))
	noCopy(t, w.Member, "web")
	w.importIs(t, "web", "NotExported")
}

func (w world) testAnnotation(t *testing.T) {
	automatic, mixed := service("automatic", annotated), service("mixed", annotated)
	create(t, w.Member, importOf("mixed"))
	create(t, w.Root, exportOf("mixed"), mixed, automatic)
	w.exportIs(t, "automatic", "Valid")
	w.importIs(t, "automatic", "Ready")
	export, request := w.exportIs(t, "mixed", "Valid"), w.importIs(t, "mixed", "Ready")
	copied := copyIn(t, w.Member, "mixed")

	treetest.Change(t, w.Root, mixed, func() { mixed.Annotations = nil })
	treetest.Change(t, w.Root, automatic, func() { automatic.Annotations = nil })
	treetest.Gone(t, w.Root, exportOf("automatic"))
	treetest.Gone(t, w.Member, importOf("automatic"))
	noCopy(t, w.Member, "automatic")
	untouched(t, w.Root, export)
	untouched(t, w.Member, request, copied)
}

func (w world) testExported(t *testing.T) {
	export := exportOf("labelled")
	export.Spec.ExportedLabels, export.Spec.ExportedAnnotations = map[string]string{"team": "a", v1alpha1.LabelRoot: "other"}, map[string]string{"note": "a"}
	create(t, w.Root, export, service("labelled", annotated, func(s *corev1.Service) { s.Labels = map[string]string{"private": "a"} }))
	copied := copyIn(t, w.Member, "labelled", func(s *corev1.Service) bool {
		return s.Labels["team"] == "a" && s.Annotations["note"] == "a" && s.Labels["private"] == ""
	})
	treetest.Change(t, w.Member, copied, func() { copied.Labels["local"] = "a" })
	treetest.Change(t, w.Root, export, func() { export.Spec = mcsv1alpha1.ServiceExportSpec{} })
	copyIn(t, w.Member, "labelled", func(s *corev1.Service) bool {
		return s.UID == copied.UID && s.Labels["team"] == "" && s.Annotations["note"] == "" && s.Labels["local"] == "a"
	})
}

func TestDirectSync(t *testing.T) {
	t.Parallel()
	w := start(t)
	w.runWith(services.Settings{Direct: true})
	oneMember := func(cluster *v1alpha1.Cluster) {
		cluster.Labels = map[string]string{v1alpha1.LabelActualCluster: "east"}
	}
	first := w.Join(t, "east-a", oneMember)
	own, ownSlice := service("taken"), slice("taken", "10.8.0.1")
	create(t, w.Member, own, ownSlice)
	create(t, w.Root, service("taken", annotated), slice("taken", "10.9.0.1"), service("unselected"))
	w.warned(t, "taken", "NameTaken", "Cluster east: The member has a Service default/taken of its own")
	second := w.Join(t, "east-b", oneMember)
	w.Await(t, "east-b", "Ready")

	t.Run("an annotated Service and its slices come, follow and go, once for two Clusters", w.testFollows)
	t.Run("a copy has the shape of its original", w.testShapes)
	t.Run("a refused change is told, and the endpoints still follow", w.testRefusal)
	t.Run("the member's own Services are left alone", func(t *testing.T) {
		lacks(t, w.Member, service("unselected"))
		create(t, w.Root, service("adopted", annotated), slice("adopted", "10.9.0.2"))
		adopted := copyIn(t, w.Member, "adopted")
		leadsTo(t, w.Member, "adopted", "10.9.0.2")
		lookalike := &corev1.Service{ObjectMeta: named("lookalike"), Spec: corev1.ServiceSpec{Ports: adopted.Spec.Ports}}
		lookalike.Labels, lookalike.Annotations = adopted.Labels, adopted.Annotations
		create(t, w.Member, lookalike)
		treetest.Change(t, w.Member, adopted, func() { adopted.Spec.Selector = map[string]string{"app": "local"} })
		leadsTo(t, w.Member, "adopted")
		remove(t, w.Root, service("adopted"), service("taken"))
		create(t, w.Root, service("taken", annotated), service("later", annotated))
		copyIn(t, w.Member, "later")
		untouched(t, w.Member, own, ownSlice, adopted, lookalike)
		leadsTo(t, w.Member, "taken", "10.8.0.1")
	})
	t.Run("a member that is cut off delays no other, and converges", w.testOutage)
	t.Run("the copy comes once the name is free", func(t *testing.T) {
		remove(t, w.Member, own, ownSlice)
		leadsTo(t, w.Member, "taken", "10.9.0.1")
	})
	t.Run("the copies stay until the last Cluster of the member leaves", func(t *testing.T) {
		before := copyIn(t, w.Member, "taken")
		remove(t, w.Root, first)
		treetest.Gone(t, w.Root, first)
		create(t, w.Root, slice("taken", "10.9.0.3"))
		leadsTo(t, w.Member, "taken", "10.9.0.1", "10.9.0.3")
		untouched(t, w.Member, before)
		remove(t, w.Root, second)
		treetest.Gone(t, w.Root, second)
		lacks(t, w.Member, before)
		leadsTo(t, w.Member, "taken")
		copyIn(t, w.Member, "lookalike")
	})
}

func (w world) testFollows(t *testing.T) {
	original := service("fresh/web", annotated)
	create(t, w.Root, original, slice("fresh/web", "10.9.1.1"))
	copied := copyIn(t, w.Member, "fresh/web", func(s *corev1.Service) bool { return strings.HasPrefix(s.Spec.ClusterIP, "10.2.") })
	got := leadsTo(t, w.Member, "fresh/web", "10.9.1.1")[0]
	want := slice("fresh/web", "10.9.1.1").Endpoints
	want[0].NodeName, want[0].Zone, want[0].TargetRef = nil, nil, nil
	if diff := cmp.Diff(want, got.Endpoints); diff != "" || *got.Ports[0].Port != 8080 || !metav1.IsControlledBy(&got, copied) ||
		strings.HasSuffix(got.Labels[discoveryv1.LabelManagedBy], "k8s.io") {
		t.Errorf("the slice is %+v\n%s", got, diff)
	}

	changed := slice("fresh/web", "10.9.1.1")
	treetest.Change(t, w.Root, changed, func() { changed.Endpoints[0].Addresses = []string{"10.9.1.2"} })
	create(t, w.Root, slice("fresh/web", "10.9.1.3"))
	leadsTo(t, w.Member, "fresh/web", "10.9.1.2", "10.9.1.3")
	remove(t, w.Root, changed)
	leadsTo(t, w.Member, "fresh/web", "10.9.1.3")

	treetest.Change(t, w.Member, copied, func() { copied.Spec.Ports[0].Port = 81 })
	copyIn(t, w.Member, "fresh/web", func(s *corev1.Service) bool { return s.Spec.Ports[0].Port == 80 })
	remove(t, w.Member, &leadsTo(t, w.Member, "fresh/web", "10.9.1.3")[0])
	leadsTo(t, w.Member, "fresh/web", "10.9.1.3")

	remove(t, w.Root, original)
	noCopy(t, w.Member, "fresh/web")
	for line := range strings.SplitSeq(writes(t, w.Member), "\n") {
		if strings.Contains(line, `code="409"`) && strings.Contains(line, `"POST"`) {
			t.Errorf("something was created twice: %s", line)
		}
	}
}

func (w world) testShapes(t *testing.T) {
	original := service("shapes", annotated, dualStack, nodePort(30100))
	create(t, w.Root, original, slice("shapes", "10.9.2.1"), slice("shapes", "fd00:9::1"))
	first := copyIn(t, w.Member, "shapes", func(s *corev1.Service) bool { return s.Spec.Ports[0].NodePort == 30100 })
	leadsTo(t, w.Member, "shapes", "10.9.2.1")
	for _, step := range []struct {
		change func(*corev1.ServiceSpec)
		holds  func(*corev1.ServiceSpec) bool
	}{
		{
			func(s *corev1.ServiceSpec) {
				s.Type, s.Ports[0].NodePort, s.ExternalTrafficPolicy = corev1.ServiceTypeLoadBalancer, 30101, corev1.ServiceExternalTrafficPolicyLocal
			},
			func(s *corev1.ServiceSpec) bool {
				return s.Type == corev1.ServiceTypeNodePort && s.Ports[0].NodePort == 30101 && s.ExternalTrafficPolicy == corev1.ServiceExternalTrafficPolicyCluster
			},
		},
		{
			func(s *corev1.ServiceSpec) {
				s.Type, s.SessionAffinity = corev1.ServiceTypeClusterIP, corev1.ServiceAffinityClientIP
			},
			func(s *corev1.ServiceSpec) bool {
				return s.Type == corev1.ServiceTypeClusterIP && s.SessionAffinity == corev1.ServiceAffinityClientIP
			},
		},
	} {
		treetest.Change(t, w.Root, original, func() { step.change(&original.Spec) })
		copyIn(t, w.Member, "shapes", func(s *corev1.Service) bool { return s.UID == first.UID && step.holds(&s.Spec) })
	}

	// The manager never sees that the Service was missing.
	w.Stop()
	remove(t, w.Root, original)
	create(t, w.Root, service("shapes", annotated, func(s *corev1.Service) { s.Spec.ClusterIP = corev1.ClusterIPNone }))
	w.Run()
	copyIn(t, w.Member, "shapes", func(s *corev1.Service) bool { return s.Spec.ClusterIP == corev1.ClusterIPNone })
	leadsTo(t, w.Member, "shapes", "10.9.2.1")

	create(t, w.Root, service("six", annotated, func(s *corev1.Service) { s.Spec.IPFamilies = []corev1.IPFamily{corev1.IPv6Protocol} }))
	w.warned(t, "six", "IPFamilyNotSupported", "no range for [IPv6]")
	lacks(t, w.Member, service("six"))
}

func (w world) testRefusal(t *testing.T) {
	create(t, w.Member, service("holder", nodePort(30300)))
	original := service("moving", annotated, nodePort(30301))
	create(t, w.Root, original)
	copied := copyIn(t, w.Member, "moving")
	treetest.Change(t, w.Root, original, func() { nodePort(30300)(original) })
	w.warned(t, "moving", "Refused", "already allocated")
	create(t, w.Root, slice("moving", "10.9.3.1"))
	leadsTo(t, w.Member, "moving", "10.9.3.1")
	untouched(t, w.Member, copied)
}

func (w world) testOutage(t *testing.T) {
	other := apitest.Start(t, serviceRanges("10.3.0.0/24,fd00:3::/112"), apitest.WithoutCRDs())
	kubeconfig, err := os.ReadFile(other.Kubeconfig)
	must(t, err)
	west := &v1alpha1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: "west"}, Spec: v1alpha1.ClusterSpec{Kubeconfig: kubeconfig, ClusterTreeOptions: &v1alpha1.ClusterTreeOptions{}}}
	must(t, w.Root.Client.Create(t.Context(), west))
	create(t, w.Root, service("old", annotated), slice("old", "10.9.4.1"))
	leadsTo(t, w.Member, "old", "10.9.4.1")
	leadsTo(t, other, "old", "10.9.4.1")

	w.Link.Cut()
	remove(t, w.Root, service("old"))
	original := service("new", annotated, dualStack)
	create(t, w.Root, original, slice("new", "10.9.4.2"), slice("new", "fd00:9::2"))
	leadsTo(t, other, "new", "10.9.4.2", "fd00:9::2")
	noCopy(t, other, "old")
	lacks(t, w.Member, service("new"))
	w.Link.Mend()
	leadsTo(t, w.Member, "new", "10.9.4.2")
	noCopy(t, w.Member, "old")

	// With one family less, the dual-stack member keeps its address and the other has nothing to offer.
	before := copyIn(t, other, "new", func(s *corev1.Service) bool { return strings.HasPrefix(s.Spec.ClusterIP, "fd00:3:") })
	treetest.Change(t, w.Root, original, func() { original.Spec.IPFamilyPolicy = new(corev1.IPFamilyPolicySingleStack) })
	leadsTo(t, other, "new", "fd00:9::2")
	copyIn(t, other, "new", func(s *corev1.Service) bool { return s.UID == before.UID && len(s.Spec.ClusterIPs) == 1 })
	noCopy(t, w.Member, "new")

	remove(t, w.Root, west)
	treetest.Gone(t, w.Root, west)
	lacks(t, other, service("new"))
}

func TestSettings(t *testing.T) {
	for prefix, good := range map[string]bool{"shop": true, "shop-": true, strings.Repeat("a", 63): true, "": false, "Shop": false, "shop*": false, "my shop": false, "-": false} {
		if err := (services.Settings{Direct: true, Prefixes: []string{prefix}}).Validate(); (err == nil) != good {
			t.Errorf("the prefix %q gives %v", prefix, err)
		}
	}
	if (services.Settings{Prefixes: []string{"shop"}}).Validate() == nil {
		t.Error("a prefix is accepted although nothing is copied")
	}
}
