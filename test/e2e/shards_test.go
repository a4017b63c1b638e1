//go:build lab

package e2e

import (
	"os"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// installShards installs as the lab did, with these shards in the configuration.
func installShards(t *testing.T, shards string) {
	t.Helper()
	args := must(theLab.InstallArgs())(t)
	config := must(os.ReadFile(args[len(args)-1]))(t)
	args[len(args)-1] = saveFile(t, string(config)+"shards: ["+shards+"]\n")
	kosmosctl(t, args[1:]...)
}

func (s space) wantInShard(t *testing.T, name, shard string) {
	t.Helper()
	eventually(t, name+" is Ready in the shard "+shard, func() error {
		vc := s.get(t, name)
		ready := meta.FindStatusCondition(vc.Status.Conditions, v1alpha1.ConditionReady)
		return expect(vc.Status.Shard == shard && ready != nil && ready.Reason == "Ready" && ready.ObservedGeneration == vc.Generation, "it is in %q, and %+v", vc.Status.Shard, ready)
	})
}

func TestLongShards(t *testing.T) {
	t.Cleanup(func() { installShards(t, "") })
	s := newSpace(t, "shards")
	scaleMain := func(t *testing.T, replicas string) {
		host.kubectl(t, "-n", operatorNamespace, "scale", "deployment/virtual-cluster-operator", "--replicas="+replicas)
	}
	t.Cleanup(func() { scaleMain(t, "1") })
	var pods string
	podsOfFar := func(t *testing.T) string {
		return s.kubectl(t, "get", "pods", "-l", v1alpha1.LabelVirtualCluster+"=far", "-o", "jsonpath={.items[*].metadata.uid}")
	}

	step(t, "the main operator keeps a tenant whose shard does not exist", func(t *testing.T) {
		s.apply(t, "near", "")
		s.apply(t, "far", onN2)
		s.kubectl(t, "label", "vc", "far", v1alpha1.LabelShard+"=east")
		s.ready(t, "near")
		s.ready(t, "far")
		wantIn(t, s.reaches(t, "far", v1alpha1.ConditionSharded, "UnknownShard"), v1alpha1.LabelShard)
		pods = podsOfFar(t)
	})
	step(t, "a new shard takes it over, and restarts nothing", func(t *testing.T) {
		installShards(t, "east")
		s.wantInShard(t, "far", "east")
		s.wantInShard(t, "near", "")
		if now := podsOfFar(t); now != pods {
			t.Errorf("the pods were %s, and are %s", pods, now)
		}
	})
	step(t, "it looks after its own tenant and machines alone", func(t *testing.T) {
		scaleMain(t, "0")
		host.await(t, "delete", "-n", operatorNamespace, "pod", "-l", "app=virtual-cluster-operator")
		s.kubectl(t, "delete", "deployment", "near-coredns", "far-coredns")
		host.await(t, "create", "-n", s.name, "deployment/far-coredns")
		s.patch(t, "far", "promotePolicies: [{nodeCount: 2}]")
		s.wantInShard(t, "far", "east")
		s.open(t, "far").callsOwnAPI(t, "proof")
		if found := s.kubectl(t, "get", "deployment", "near-coredns", "--ignore-not-found"); found != "" {
			t.Errorf("the shard has repaired another's tenant: %s", found)
		}
	})
	step(t, "only the main operator gives out a port", func(t *testing.T) {
		s.patch(t, "far", "kubeInKubeConfig: {externalPort: 21443}")
		s.reaches(t, "far", v1alpha1.ConditionExposureReady, "HandingOver")
		scaleMain(t, "1")
		s.wantInShard(t, "far", "east")
		if endpoint := s.get(t, "far").Status.Endpoint; !strings.HasSuffix(endpoint, ":21443") {
			t.Errorf("it is at %s", endpoint)
		}
		s.wantInShard(t, "near", "")
	})
	step(t, "a shard deletes its tenant, and the machines go back to the main operator", func(t *testing.T) {
		s.kubectl(t, "label", "vc", "near", v1alpha1.LabelShard+"=east")
		s.wantInShard(t, "near", "east")
		kosmosctl(t, "delete", "vc", "far", "-n", s.name)
		s.wantGone(t, "far")
		host.await(t, "condition=Lendable", "globalnode/n2", "globalnode/n3")
	})
	step(t, "the tenants of a shard that is removed return", func(t *testing.T) {
		installShards(t, "")
		s.wantInShard(t, "near", "")
		if left := host.kubectl(t, "-n", operatorNamespace, "get", "deployments,leases", "-o", "name"); strings.Contains(left, "east") {
			t.Errorf("the shard has left:\n%s", left)
		}
	})
}
