//go:build lab

package e2e

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/kubenest-io/kubenest/internal/migration"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

func migrationAt(stages ...v1alpha1.MigrationStage) func(*v1alpha1.VirtualCluster) bool {
	return func(vc *v1alpha1.VirtualCluster) bool {
		return vc.Status.Migration != nil && slices.Contains(stages, vc.Status.Migration.Stage)
	}
}

// wantCleared checks that a host has nothing of a tenant. The root keeps its Secrets.
func (s space) wantCleared(t *testing.T, former cluster, name, more string) {
	t.Helper()
	s.awaitFor(t, name, "no host is left to clear", patience, func(vc *v1alpha1.VirtualCluster) bool { return len(vc.Status.Leftovers) == 0 })
	eventually(t, "the host has nothing of "+name, func() error {
		left := former.kubectl(t, "get", "deployments,statefulsets,jobs,pods,services,configmaps,poddisruptionbudgets,networkpolicies,persistentvolumeclaims"+more, "-n", s.name, "-o", "name")
		return expect(!strings.Contains(left, name), "it has:\n%s", left)
	})
}

func TestLongMemberMigration(t *testing.T) {
	east := joinMember(t, "east", "--enable-control-planes")
	s := newSpace(t, "migration")
	s.apply(t, "shop", "promotePolicies: [{nodeCount: 1}], datastore: {replicas: 3}")
	shop := s.ready(t, "shop")
	living := settleResidents(t, s, shop, "shop")
	s.followKubeconfig(t, "shop")
	var writes *writer

	wantServedFrom := func(t *testing.T, name, address string) {
		t.Helper()
		s.reaches(t, "shop", v1alpha1.ConditionReady, "Ready")
		status := s.get(t, "shop").Status
		if status.Host != name || !strings.Contains(status.Endpoint, address) || status.Migration.FreezeDuration == nil || len(status.Datastore.Members) != 3 {
			t.Fatalf("it is on %q at %s with %v after %+v", status.Host, status.Endpoint, status.Datastore.Members, status.Migration)
		}
		t.Logf("writes were frozen for %s", status.Migration.FreezeDuration.Duration)
		writes.wantNothingLost(t)
		if diff := cmp.Diff(living.before, containersOf(t, s.open(t, "shop"))); diff != "" {
			t.Errorf("workloads restarted (-before +after):\n%s", diff)
		}
		wantStreams(t, shop, "web")
		living.wantClientServed(t, shop)
		// Only a DNS that follows the new API server knows this name.
		service := "since-" + status.Migration.ID
		shop.kubectl(t, "create", "service", "externalname", service, "--external-name=web.default.svc.cluster.local")
		shop.fetch(t, "web", "http://"+service, "web")
	}
	home := s.get(t, "shop").Status.Endpoint
	part := func(name string, run func(*testing.T)) {
		t.Run(name, func(t *testing.T) {
			writes = startWriter(t, shop)
			defer func() {
				if t.Failed() {
					status, _ := host.try("", "get", "vc", "shop", "-n", s.name, "-o", "jsonpath={.status}")
					here, _ := host.try("", "get", "pods,jobs,pvc,events", "-n", s.name, "-o", "wide")
					there, _ := east.try("", "get", "pods,jobs,pvc,events", "-n", s.name, "-o", "wide")
					within, _ := shop.try("", "get", "nodes,pods", "-A", "-o", "wide", "--request-timeout=5s")
					t.Log(strings.Join([]string{"", status, here, there, within}, "\n"))
				}
			}()
			run(t)
		})
	}

	part("it moves to the member", func(t *testing.T) {
		kosmosctl(t, "migrate", "shop", "-n", s.name, "--to", east.name, "--max-freeze=5m", "--timeout=3m")
		t.Log("\n" + s.kubectl(t, "get", "events", "--field-selector=involvedObject.kind=VirtualCluster", "-o", "custom-columns=:eventTime,:reason,:message"))
		wantServedFrom(t, east.name, "198.18.0.41")
		wantIn(t, s.kubectl(t, "get", "events", "--field-selector=reason=WritesResumed"), "frozen for")
		s.wantCleared(t, host, "shop", "")
	})
	part("it moves back with the operator killed at every stage", func(t *testing.T) {
		if on := s.get(t, "shop").Status.Host; on != east.name {
			t.Fatalf("it is on %q", on)
		}
		t.Cleanup(func() {
			host.kubectl(t, "delete", "validatingadmissionpolicy,validatingadmissionpolicybinding", s.name, "--ignore-not-found")
		})
		allowStagesOf(t, s, "migration", v1alpha1.MigrationCompleted, v1alpha1.MigrationPreparing)
		eventually(t, "the policy is in force", func() error {
			_, err := host.try("", "annotate", "vc", "shop", "-n", s.name, "probe=", "--dry-run=server")
			return expect(err != nil && strings.Contains(err.Error(), "denied request"), "a probe gets %v", err)
		})
		kosmosctl(t, "migrate", "shop", "-n", s.name, "--to", v1alpha1.RootCluster, "--wait=false")
		s.awaitFor(t, "shop", "it begins", patience, migrationAt(v1alpha1.MigrationPreparing))
		for i, stage := range migration.Stages {
			allowStagesOf(t, s, "migration", migration.Stages[:i+1]...)
			kill := operatorKiller(t)
			// The operator has then done all of the stage, and has not been able to record that.
			eventually(t, "the operator tries to leave the stage "+string(stage), func() error {
				logs := host.kubectl(t, "logs", "-n", operatorNamespace, operatorPod(t).Name)
				return expect(strings.Contains(logs, "held at "+string(stage)), "%s", s.kubectl(t, "get", "vc,pods", "-o", "wide"))
			})
			kill()
			t.Log(time.Now().Format(time.TimeOnly), "killed at", stage)
		}
		allowStagesOf(t, s, "migration", v1alpha1.MigrationRepointing, v1alpha1.MigrationCompleted)
		s.awaitFor(t, "shop", "it has moved", patience, migrationAt(v1alpha1.MigrationCompleted))
		wantServedFrom(t, "", home)
		s.wantCleared(t, east.cluster, "shop", ",secrets")
		living.wantUndisturbed(t, shop)
	})
	part("a target that is cut off in the freeze leaves the source serving", func(t *testing.T) {
		kosmosctl(t, "migrate", "shop", "-n", s.name, "--to", east.name, "--max-freeze=15s", "--wait=false")
		s.awaitFor(t, "shop", "writes freeze", patience, func(vc *v1alpha1.VirtualCluster) bool { return migration.Sealed(vc.Status.Migration) })
		restore := cutOff(t)
		s.awaitFor(t, "shop", "it goes back", patience, func(vc *v1alpha1.VirtualCluster) bool {
			return migrationAt(v1alpha1.MigrationFailed)(vc) && !migration.Frozen(vc.Status.Migration)
		})
		shop.kubectl(t, "create", "configmap", "thawed")
		writes.wantNothingLost(t)
		if status := s.get(t, "shop").Status; status.Host != "" || status.Endpoint != home || !migration.HasLeftover(&status, east.name) {
			t.Errorf("it is on %q at %s, with the leftovers %v", status.Host, status.Endpoint, status.Leftovers)
		}
		wantIn(t, s.reaches(t, "shop", v1alpha1.ConditionMigrated, "MigrationFailed"), "maxFreeze")
		restore()
		s.wantCleared(t, east.cluster, "shop", ",secrets")
	})
}
