package apply

import (
	"crypto/sha256"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/lru"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// satisfied remembers the comparisons that found no difference, which are most of a pass's work. It has room for the
// objects of a hundred tenants that are busy at once.
var satisfied = lru.New(5000)

func knownToSatisfy(live client.Object, stamp metav1.ObjectMeta) bool {
	_, known := satisfied.Get(comparison(live, stamp))
	return known
}

func noteSatisfies(live client.Object, stamp metav1.ObjectMeta) {
	satisfied.Add(comparison(live, stamp), nil)
}

// comparison identifies one version of an object, and one configuration: the stamp has its digest.
func comparison(live client.Object, stamp metav1.ObjectMeta) [sha256.Size]byte {
	version := fmt.Appendf(nil, "%s %s %q %q", live.GetUID(), live.GetResourceVersion(), stamp.Labels, stamp.Annotations)
	for _, owner := range stamp.OwnerReferences {
		version = append(version, owner.UID...)
	}
	return sha256.Sum256(version)
}
