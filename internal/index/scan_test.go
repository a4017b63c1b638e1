package index

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/apitest"
)

func TestAScanCopiesNothingFromTheCache(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	server := apitest.Start(t, apitest.WithoutCRDs())
	plain, err := cache.New(server.Config, cache.Options{})
	must(err)
	objects, err := ByOwnerLabels(t.Context(), plain)
	must(err)
	go func() { _ = objects.Start(t.Context()) }()
	objects.WaitForCacheSync(t.Context())
	cached, err := client.New(server.Config, client.Options{Cache: &client.CacheOptions{Reader: objects, EnableReadYourWritesConsistency: new(true)}})
	must(err)
	scan := func(reader client.Reader) []*corev1.Node {
		nodes, err := Scan(t.Context(), reader, &corev1.Node{}, &corev1.NodeList{})
		must(err)
		return nodes
	}
	if nodes := scan(cached); len(nodes) != 0 {
		t.Fatalf("an empty host has %v", nodes)
	}
	must(cached.Create(t.Context(), &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "n1"}}))
	if first, second := scan(cached), scan(cached); len(first) != 1 || first[0] != second[0] {
		t.Errorf("right after a write, two scans give %p and %p, and the first has %d", first, second, len(first))
	}
	if nodes := scan(server.Client); len(nodes) != 1 || nodes[0].Name != "n1" {
		t.Errorf("a client with no cache gives %v", nodes)
	}
}
