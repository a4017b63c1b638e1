package cloudcost

import (
	"testing"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"

	"github.com/kubenest-io/kubenest/internal/apitest"
)

func TestCallsGrowWithWhatChanged(t *testing.T) {
	klog.SetLogger(logr.Discard())
	for _, cloud := range Clouds {
		t.Run(cloud, func(t *testing.T) {
			t.Parallel()
			server := apitest.Start(t, apitest.WithoutCRDs())
			measure := func(size Size) map[Work]Cost {
				costs, err := Measure(t.Context(), server.Config, cloud, size)
				if err != nil {
					t.Fatal(err)
				}
				return costs
			}
			const factor = 6
			small, large := measure(Size{Services: 2, Nodes: 5}), measure(Size{Services: 2 * factor, Nodes: 5 * factor})

			if got := large[Resync]; got.Writes > 0 || got.Reads == 0 || got.Reads > factor*small[Resync].Reads {
				t.Errorf("a resync took %+v, and %+v in the small cluster; want no write, and reads that grow no faster than the cluster", got, small[Resync])
			}
			for _, work := range []Work{ServiceChange, NodeChangeLocal, NodeChangeCluster} {
				want := small[work]
				if work == NodeChangeCluster && cloud == "alibaba" {
					// Every Service has a server group of its own, and the node was in each.
					want.Writes *= factor
				}
				if got := large[work]; got.Writes == 0 || got.Writes != want.Writes || got.Reads != want.Reads {
					t.Errorf("%s took %d reads and %d writes in the large cluster, want %d and %d", work, got.Reads, got.Writes, want.Reads, want.Writes)
				}
			}
		})
	}
}
