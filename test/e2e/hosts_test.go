//go:build lab

package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// objectsIn lists what tenants and their Jobs can consist of in a namespace of the member.
func (m member) objectsIn(t *testing.T, s space, output string) string {
	t.Helper()
	const kinds = "deployments,replicasets,statefulsets,controllerrevisions,jobs,pods,services,endpointslices,configmaps,secrets,serviceaccounts,roles,rolebindings,pvc,pdb,networkpolicies"
	return m.kubectl(t, "get", kinds, "-n", s.name, "-o", output)
}

func TestLongMemberHostsATenant(t *testing.T) {
	east := joinMember(t, "east", "--enable-control-planes")
	host.kubectl(t, "label", "clusters.kosmos.io", east.name, "region=east")
	s := newSpace(t, "hosted")
	ctl := func(t *testing.T, args ...string) string {
		t.Helper()
		return kosmosctl(t, append(args, "-n", s.name)...)
	}
	part := func(name string, run func(*testing.T)) bool {
		return t.Run(name, func(t *testing.T) {
			defer func() {
				if t.Failed() {
					status, _ := host.try("", "get", "vc,vcbackup,vcrestore", "-n", s.name, "-o", `jsonpath={range .items[*]}{.metadata.name} {.status}{"\n"}{end}`)
					there, _ := east.try("", "get", "pods,jobs,events", "-n", s.name, "-o", "wide")
					t.Log("\n" + status + "\n" + there)
				}
			}()
			run(t)
		})
	}

	var shop, edge cluster
	if !part("one is placed by name, and one by selector", func(t *testing.T) {
		start := time.Now()
		ctl(t, "create", "vc", "edge", "--host-selector", "region=east", "--expose", "nodePort", "--timeout=2m")
		t.Logf("a control plane in the member is ready after %s", time.Since(start).Round(100*time.Millisecond))
		ctl(t, "create", "vc", "shop", "--host", east.name, "--nodes", "1", "--timeout=2m")
		shop, edge = s.ready(t, "shop"), s.ready(t, "edge")
		for _, name := range []string{"shop", "edge"} {
			wantIn(t, s.kubectl(t, "get", "vc", name), "HOST", east.name, theLab.MemberMachines()[0].Address.String())
			wantIn(t, east.objectsIn(t, s, "name"), "pod/"+name+"-etcd-0")
			if pods := s.podsOf(t, name); len(pods) > 0 {
				t.Errorf("the root runs %s", pods[0].Name)
			}
		}
		mark(t, shop, "marker", "shop")
		mark(t, edge, "marker", "edge")
	}) {
		return
	}
	part("a machine of the root serves it, with logs and DNS", func(t *testing.T) {
		shop.serve(t, "default", "web", s.get(t, "shop").Status.Nodes[0].Name)
		shop.fetch(t, "web", "http://web", "web")
		wantIn(t, shop.kubectl(t, "logs", "deployment/web"), "hello from web")
		if report := ctl(t, "doctor", "shop"); strings.Count(report, "✓") != 8 {
			t.Errorf("doctor says:\n%s", report)
		}
	})
	part("nothing is written at rest or across a restart", func(t *testing.T) {
		footprint := func() string {
			return east.objectsIn(t, s, "custom-columns=NAME:.metadata.name,VERSION:.metadata.resourceVersion") +
				fmt.Sprint("\napplies: ", sum(t, east.kubectl(t, "get", "--raw", "/metrics"), `^apiserver_request_total`, `verb="APPLY"`))
		}
		before := footprint()
		wantNothingWrittenAtRest(t, s, shop, edge)
		if diff := cmp.Diff(before, footprint()); diff != "" {
			t.Errorf("something was written in the member (-before +after):\n%s", diff)
		}
	})
	part("a backup brings its data back", func(t *testing.T) {
		ctl(t, "backup", "create", "edge", "--name", "first", "--verify", "--timeout=90s")
		edge.kubectl(t, "delete", "secret", "marker")
		ctl(t, "restore", "edge", "--backup", "first", "--yes", "--timeout=2m")
		wantMark(t, s.ready(t, "edge"), "marker", "edge")
		ctl(t, "backup", "delete", "first", "--timeout=1m")
		eventually(t, "the Jobs are gone, with their keys", func() error {
			left := east.objectsIn(t, s, "name")
			return expect(!strings.Contains(left, "job.batch/") && !strings.Contains(left, "-volume-") && !strings.Contains(left, "restore-"), "the member has:\n%s", left)
		})
	})
	part("its encryption key is rotated", func(t *testing.T) {
		ctl(t, "certs", "rotate-ca", "edge", "--ca=false", "--encryption-key", "--timeout=3m")
		wantMark(t, s.ready(t, "edge"), "marker", "edge")
	})
	part("it sleeps and wakes", func(t *testing.T) {
		ctl(t, "sleep", "edge", "--timeout=1m")
		if left := east.objectsIn(t, s, "name"); strings.Contains(left, "pod/edge-") {
			t.Errorf("the member still has:\n%s", left)
		}
		ctl(t, "wake", "edge", "--timeout=2m")
		wantMark(t, s.ready(t, "edge"), "marker", "edge")
	})
	part("its etcd grows", func(t *testing.T) {
		s.patch(t, "edge", "datastore: {replicas: 3}")
		eventually(t, "it has three members", func() error {
			members := s.get(t, "edge").Status.Datastore.Members
			return expect(len(members) == 3, "it has %+v", members)
		})
		wantMark(t, s.ready(t, "edge"), "marker", "edge")
		ctl(t, "delete", "vc", "edge", "--timeout=90s")
	})
	part("while the member is cut off it goes on serving, and the root starts another", func(t *testing.T) {
		pods := func() string {
			return east.kubectl(t, "get", "pods", "-n", s.name, "-l", v1alpha1.LabelVirtualCluster+"=shop", "-o", "jsonpath={.items[*].metadata.uid}")
		}
		before, restore, start := pods(), cutOff(t), time.Now()
		ctl(t, "create", "vc", "home", "--timeout=90s")
		t.Logf("a control plane in the root is ready after %s", time.Since(start).Round(100*time.Millisecond))
		wantIn(t, s.reaches(t, "shop", v1alpha1.ConditionReady, "HostUnreachable"), "Cluster east does not answer")
		shop.fetch(t, "web", "http://web", "web")
		ctl(t, "delete", "vc", "home", "--wait=false")
		restore()
		wantMark(t, s.ready(t, "shop"), "marker", "shop")
		if after := pods(); after != before {
			t.Errorf("its pods were %s, and are %s", before, after)
		}
	})
	part("deletion leaves only the claim for backups", func(t *testing.T) {
		ctl(t, "delete", "vc", "shop", "--timeout=90s")
		eventually(t, "the member has nothing else", func() error {
			left := east.objectsIn(t, s, "name")
			return expect(left == "configmap/kube-root-ca.crt\nserviceaccount/default\npersistentvolumeclaim/edge-backups", "it has:\n%s", left)
		})
		s.wantGone(t, "shop")
		east.kubectl(t, "delete", "namespace", s.name, "--wait=false")
	})
}
