//go:build lab

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestLongWarmPool(t *testing.T) {
	pools, team := newSpace(t, "pools"), furtherSpace(t, "ci-team")
	t.Cleanup(func() {
		team.kubectl(t, "delete", "vcclaim", "--all")
		pools.kubectl(t, "delete", "vcpool", "--all")
	})
	pools.kubectl(t, "apply", "-f", example("warm-pool"))
	pools.kubectl(t, "scale", "vcpool", "ci", "--replicas=1")
	host.await(t, "jsonpath={.status.ready}=1", "-n", pools.name, "vcpool/ci")
	team.kubectl(t, "create", "role", "claimer", "--verb=create,get,watch,patch,delete", "--resource=virtualclusterclaims,virtualclusterpools,secrets")
	team.kubectl(t, "create", "rolebinding", "claimer", "--role=claimer", "--user=tester")
	asTester := func(args ...string) []string { return append(args, "-n", team.name, "--as=tester") }
	claim := func(t *testing.T, name string, flags ...string) cluster {
		path := filepath.Join(team.dir, name)
		check(t, os.WriteFile(path, []byte(kosmosctl(t, asTester(append([]string{"claim", "pools/ci", "--name", name}, flags...)...)...)), 0o600))
		return must(connect(path))(t)
	}
	clusterOf := func(name string) string {
		return team.kubectl(t, "get", "vcclaim", name, "-o", "jsonpath={.status.virtualCluster}")
	}

	step(t, "a user who is not admitted gets no cluster", func(t *testing.T) {
		_, err := try("", "kosmosctl", asTester("claim", "pools/ci")...)
		wantRefusal(t, err, "does not admit the namespace ci-team")
		if left := team.kubectl(t, "get", "vcclaim", "-o", "name"); left != "" {
			t.Errorf("it has left %s", left)
		}
		_, err = host.try("", asTester("create", "-f", example("warm-pool"))...)
		wantRefusal(t, err, "the right to create VirtualClusters")
		pools.kubectl(t, "create", "role", "editor", "--verb=get,list,patch", "--resource=virtualclusters")
		pools.kubectl(t, "create", "rolebinding", "editor", "--role=editor", "--user=editor")
		pools.kubectl(t, "label", "vc", "--all", "colour=red", "--as=editor")
		_, err = host.try("", "label", "vc", "--all", "kosmos.io/claim-uid=mine", "-n", pools.name, "--as=editor")
		wantRefusal(t, err, "the right to get the Secrets")
		host.kubectl(t, "label", "namespace", team.name, "team=ci")
	})
	step(t, "each claim has a cluster of its own", func(t *testing.T) {
		claim(t, "first").kubectl(t, "create", "configmap", "used")
		wantIn(t, claim(t, "first").kubectl(t, "get", "configmaps"), "used")
		if found := claim(t, "second", "--lifetime=1h").kubectl(t, "get", "configmaps"); strings.Contains(found, "used") {
			t.Errorf("the second has the first's data:\n%s", found)
		}
		claim(t, "brief")
		wantIn(t, kosmosctl(t, asTester("delete", "claim", "brief")...), "brief deleted")
		_, err := host.try("", "get", "vcclaim", "brief", "-n", team.name)
		wantRefusal(t, err, "not found")
		host.await(t, "jsonpath={.status.ready}=1", "-n", pools.name, "vcpool/ci")
	})
	t.Run("nothing is written at rest", func(t *testing.T) {
		versions := func() string {
			return host.kubectl(t, "get", "vcpool,vcclaim", "-A", "-o", "jsonpath={.items[*].metadata.resourceVersion}") +
				team.kubectl(t, "get", "secrets", "-o", "jsonpath={.items[*].metadata.resourceVersion}")
		}
		before := versions()
		operatorKiller(t)()
		// Its answer to another claim shows that the new operator is at work.
		_, err := try("", "kosmosctl", asTester("claim", "missing")...)
		if wantRefusal(t, err, "no VirtualClusterPool ci-team/missing"); versions() != before {
			t.Errorf("the versions were %s, and are %s", before, versions())
		}
	})
	t.Run("claimed clusters outlast the pool, and go with their claims", func(t *testing.T) {
		first, second := clusterOf("first"), clusterOf("second")
		pools.kubectl(t, "delete", "vcpool", "ci", "--cascade=foreground", "--timeout="+patience.String())
		if left := strings.Fields(pools.kubectl(t, "get", "vc", "-o", "name")); len(left) != 2 {
			t.Errorf("%q are left", left)
		}
		wantIn(t, claim(t, "first").kubectl(t, "get", "configmaps"), "used")
		protect := func(on string) {
			pools.kubectl(t, "patch", "vc", first, "--type=merge", "-p", "spec: {deletionProtection: "+on+"}")
		}
		protect("true")
		_, err := try("", "kosmosctl", asTester("delete", "claim", "first")...)
		wantRefusal(t, err, "Its cluster cannot be deleted")
		protect("false")
		// The operator may have tried again by itself.
		if _, err := try("", "kosmosctl", asTester("delete", "claim", "first")...); err != nil {
			wantRefusal(t, err, "not found")
		}
		pools.wantGone(t, first)
		team.kubectl(t, "patch", "vcclaim", "second", "--type=merge", "-p", "spec: {lifetime: 1s}")
		pools.wantGone(t, second)
		team.wantGone(t, "kubeconfig")
	})
}
