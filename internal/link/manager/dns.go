package manager

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/link/names"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

const (
	clusterSetZone = "clusterset.local"
	corefileKey    = "Corefile"
	// zoneBlock has the member's own CoreDNS answer for the root's copies of Services, and for no other Service.
	zoneBlock = `
# BEGIN kubenest clusterlink
%s:%s {
    errors
    kubernetes %[1]s {
        labels %[3]s=%[4]s
        ttl 5
    }
    loadbalance
}
# END kubenest clusterlink
`
)

var (
	ownBlock   = regexp.MustCompile(`(?s)(\r?\n)?# BEGIN kubenest clusterlink\r?\n.*?# END kubenest clusterlink(\r?\n)?`)
	rootServer = regexp.MustCompile(`(?m)^[ \t]*\.(?::(\d+))?\s*\{`)
)

func (s *session) wantsDNS(ctx context.Context) bool {
	return !s.isRoot() && s.Cluster.IsLeaf() && s.root.client.Get(ctx, client.ObjectKey{Namespace: s.root.Namespace, Name: names.DNSSwitch}, &corev1.ConfigMap{}) == nil
}

func (s *session) keepDNS(ctx context.Context, wanted bool) error {
	if s.isRoot() {
		return nil
	}
	var stored corev1.ConfigMap
	if err := s.live.Get(ctx, client.ObjectKey{Namespace: metav1.NamespaceSystem, Name: "coredns"}, &stored); err != nil && !apierrors.IsNotFound(err) {
		return err
	}
	corefile := ownBlock.ReplaceAllString(stored.Data[corefileKey], "")
	if wanted {
		// Its operator would take the block out again.
		if stored.Labels[v1alpha1.LabelManagedBy] == v1alpha1.ManagedBy {
			return condition.Stalled("NoCorefile", "It is a VirtualCluster, whose Corefile cannot be added to")
		}
		var err error
		if corefile, err = withZone(corefile, s.root.id); err != nil {
			return err
		}
	}
	if corefile == stored.Data[corefileKey] {
		return nil
	}
	stored.Data[corefileKey] = corefile
	return s.live.Update(ctx, &stored)
}

// withZone refuses what would keep CoreDNS from starting.
func withZone(corefile, rootID string) (string, error) {
	server := rootServer.FindStringSubmatch(corefile)
	switch {
	case server == nil:
		return "", condition.Stalled("NoCorefile", "It has no ConfigMap kube-system/coredns with a server for the zone \".\"; add the zone %s to its DNS by hand", clusterSetZone)
	case strings.Contains(strings.ToLower(corefile), clusterSetZone):
		return "", condition.Stalled("ZoneTaken", "Its Corefile has %s already; take that out, or leave it to serve the zone", clusterSetZone)
	case server[1] == "":
		server[1] = "53"
	}
	return corefile + fmt.Sprintf(zoneBlock, clusterSetZone, server[1], v1alpha1.LabelRoot, rootID), nil
}
