package monitoring

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/kubenest-io/kubenest/internal/backupplan"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// fleetOf takes objects as YAML. Their apiVersion is Kubenest's unless they give one.
func fleetOf(t *testing.T, objects ...string) *prometheus.Registry {
	t.Helper()
	scheme := runtime.NewScheme()
	check(t, errors.Join(corev1.AddToScheme(scheme), v1alpha1.AddToScheme(scheme)))
	builder := fake.NewClientBuilder().WithScheme(scheme)
	for _, text := range objects {
		if !strings.HasPrefix(text, "apiVersion") {
			text = "apiVersion: kosmos.io/v1alpha1, " + text
		}
		object, _, err := serializer.NewCodecFactory(scheme, serializer.EnableStrict).UniversalDeserializer().Decode([]byte("---\n{"+text+"}"), nil, nil)
		check(t, err)
		builder.WithRuntimeObjects(object)
	}
	host, registry := builder.Build(), prometheus.NewPedanticRegistry()
	check(t, registry.Register(fleet{objects: host, pools: poolFiles{namespace: "ops", ports: host, vips: host}}))
	return registry
}

// wantSamples compares those whose names start with prefix+name, each written as the rest of its name, the values of its
// labels in the order of their names, and its value. A histogram gives its count and sum, unless it is empty.
func wantSamples(t *testing.T, registry prometheus.Gatherer, name string, want ...string) {
	t.Helper()
	families, err := registry.Gather()
	check(t, err)
	var got []string
	for _, family := range families {
		rest, wanted := strings.CutPrefix(family.GetName(), prefix+name)
		for _, metric := range family.GetMetric() {
			var labels []string
			for _, label := range metric.GetLabel() {
				labels = append(labels, label.GetValue())
			}
			value, histogram := strconv.FormatFloat(metric.GetGauge().GetValue()+metric.GetCounter().GetValue(), 'f', -1, 64), metric.GetHistogram()
			if histogram != nil {
				value = fmt.Sprintf("%d in %vs", histogram.GetSampleCount(), histogram.GetSampleSum())
			}
			if wanted && (histogram == nil || histogram.GetSampleCount() > 0) {
				got = append(got, fmt.Sprintf("%s{%s} %s", rest, strings.Join(labels, ","), value))
			}
		}
	}
	if diff := cmp.Diff(slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(got))); diff != "" {
		t.Errorf("%s (-want +got):\n%s", name, diff)
	}
}

func tenantWith(name, spec, status string) string {
	return fmt.Sprintf("kind: VirtualCluster, metadata: {namespace: team, name: %s, creationTimestamp: '1970-01-01T00:00:50Z'}, spec: {%s}, status: {%s}", name, spec, status)
}

// started is the status of a tenant that has something to back up.
const started = `kubernetesVersion: v1.34.3, caCertHash: x, datastore: {endpoints: [e]}, pinned: {certificateValidity: 24h}`

var wellTenant = tenantWith("shop", "backup: {schedule: '@daily'}", started+`, phase: Completed, shard: east,
  conditions: [{type: Ready, status: 'True'}, {type: EtcdReady, status: 'True'}], backups: {lastSuccessTime: '1970-01-01T01:00:00Z'},
  certificates: {expiryTime: '1970-01-01T00:01:40Z', keys: [{target: EncryptionKey}, {target: CA, expiryTime: '1970-01-01T00:05:00Z'}, {target: EtcdCA, expiryTime: '1970-01-01T00:03:20Z'}]}`)

func TestAWellTenantHasSevenSeries(t *testing.T) {
	schedule, err := backupplan.ParseSchedule("@daily", "team/shop")
	check(t, err)
	wantSamples(t, fleetOf(t, wellTenant), "tenant_",
		"info{kosmos-control-cluster,v1.34.3,Completed,east,team/shop} 1", "ready{team/shop} 1",
		"certificate_expiration_timestamp_seconds{team/shop} 100", "certificate_validity_seconds{team/shop} 86400", "ca_expiration_timestamp_seconds{team/shop} 200",
		"backup_last_success_timestamp_seconds{team/shop} 3600", fmt.Sprint("backup_due_timestamp_seconds{team/shop} ", schedule.After(time.Unix(3600, 0)).Unix()))
}

func TestANewTenantHasNoTimes(t *testing.T) {
	wantSamples(t, fleetOf(t, tenantWith("new", "backup: {schedule: '@daily'}", "")), "tenant_", "info{kosmos-control-cluster,,,,team/new} 1", "ready{team/new} 0")
}

func TestTheSpecsValidityCounts(t *testing.T) {
	wantSamples(t, fleetOf(t, tenantWith("brief", "certificates: {validity: 5m}", started)), "tenant_certificate_validity_seconds", "{team/brief} 300")
}

func TestPartsThatAreMeantToBeDownAreNotReported(t *testing.T) {
	const down = `conditions: [{type: Ready, status: 'False', reason: Why}, {type: EtcdReady, status: 'False', reason: NoLeader}, {type: BackedUp, status: Unknown},
  {type: ControlPlaneReady, status: 'False', reason: NotChecked}]`
	wantSamples(t, fleetOf(t, tenantWith("broken", "", down), tenantWith("asleep", "sleep: true", down), tenantWith("paused", "paused: true", down)), "tenant_unmet_condition",
		"{Ready,Why,team/broken} 1", "{EtcdReady,NoLeader,team/broken} 1", "{Ready,Why,team/asleep} 1", "{Ready,Why,team/paused} 1")
}

func TestABackupIsDueOnlyByAScheduleThatRuns(t *testing.T) {
	wantSamples(t, fleetOf(t, tenantWith("never-backed-up", "backup: {schedule: '@daily'}", started), tenantWith("unscheduled", "", started),
		tenantWith("asleep", "sleep: true, backup: {schedule: '@daily'}", started), tenantWith("invalid", "backup: {schedule: '0 0 31 2 *'}", started)),
		"tenant_backup_due_timestamp_seconds", "{team/never-backed-up} 50")
}

func machineWith(name, spec, conditions string) string {
	return fmt.Sprintf("kind: GlobalNode, metadata: {name: %s}, spec: {%s}, status: {conditions: [%s]}", name, spec, conditions)
}

const (
	claimed  = "state: occupied, claimRef: {namespace: team, name: shop}"
	draining = "{type: Moving, status: 'True', lastTransitionTime: '1970-01-01T00:00:07Z'}, {type: Ready, status: 'False', reason: Draining}"
	noAgent  = "{type: AgentReady, status: 'False', reason: Unreachable}, {type: Lendable, status: 'False'}"
)

func TestEachMachineHasOneState(t *testing.T) {
	registry := fleetOf(t,
		machineWith("own", "state: reserved", noAgent), machineWith("silent", "state: free", noAgent), machineWith("held", "state: free, hold: true", ""),
		machineWith("free", "state: free", "{type: Lendable, status: 'True'}"), machineWith("leaving", claimed, draining),
		// Its condition is from before the claim.
		machineWith("just-claimed", claimed, "{type: Lendable, status: 'True'}"), machineWith("lent", claimed+", hold: true", ""),
		machineWith("dirty", claimed+", homeCluster: far", "{type: Quarantined, status: 'True'}, "+draining))
	want := []string{"{far,quarantined} 1", "{kosmos-control-cluster,quarantined} 0"}
	for state, count := range map[string]int{"reserved": 1, "unavailable": 1, "held": 1, "lendable": 1, "moving": 1, "lent": 2} {
		want = append(want, fmt.Sprintf("{kosmos-control-cluster,%s} %d", state, count), "{far,"+state+"} 0")
	}
	wantSamples(t, registry, "machines", want...)
	wantSamples(t, registry, "machine_", "unmet_condition{AgentReady,silent,Unreachable,} 1",
		"unmet_condition{Ready,leaving,Draining,team/shop} 1", "move_start_timestamp_seconds{leaving,team/shop} 7",
		"unmet_condition{Ready,dirty,Draining,team/shop} 1", "move_start_timestamp_seconds{dirty,team/shop} 7")
}

func portPool(list string) string {
	return "apiVersion: v1, kind: ConfigMap, metadata: {namespace: ops, name: kosmos-hostports}, data: {config.yaml: 'portsPool: [" + list + "]'}"
}

func vipPool(list string) string {
	return "apiVersion: v1, kind: ConfigMap, metadata: {namespace: ops, name: kosmos-vip-pool}, data: {vip-config.yaml: 'vipPool: [" + list + "]'}"
}

func TestHostPorts(t *testing.T) {
	wantSamples(t, fleetOf(t), "host_ports", "{kosmos-control-cluster,free} 1000", "{kosmos-control-cluster,used} 0")
	wantSamples(t, fleetOf(t, portPool("many")), "host_ports", "{kosmos-control-cluster,free} 0", "{kosmos-control-cluster,used} 0")
	wantSamples(t, fleetOf(t, portPool("29990-30009"),
		tenantWith("near", "", "portMap: {a: 29990, b: 29991, outside-the-pool: 6443}"), tenantWith("far", "", "host: far, portMap: {a: 29990}")),
		"host_ports", "{kosmos-control-cluster,free} 8", "{kosmos-control-cluster,used} 2", "{far,free} 9", "{far,used} 1")
}

func TestVirtualIPs(t *testing.T) {
	wantSamples(t, fleetOf(t), "virtual_ips")
	wantSamples(t, fleetOf(t, vipPool("many")), "virtual_ips")
	wantSamples(t, fleetOf(t, vipPool("2001:db8::1")), "virtual_ips", "{IPv6,free} 1", "{IPv6,used} 0")
	wantSamples(t, fleetOf(t, vipPool("192.0.2.1-192.0.2.5, 192.0.2.5"), tenantWith("shop", "", "vipMap: {vip-key: 192.0.2.1}"),
		"kind: GlobalNode, metadata: {name: n2}, status: {addresses: [{type: InternalIP, address: 192.0.2.2}]}"),
		"virtual_ips", "{IPv4,free} 3", "{IPv4,used} 2")
}

const warmPool = "kind: VirtualClusterPool, metadata: {namespace: pools, name: ci}, spec: {size: 4}, status: {ready: 1, claimed: 2, waiting: 3}"

func TestWarmPools(t *testing.T) {
	wantSamples(t, fleetOf(t, warmPool), "warm_pool_", "size{pools/ci} 4", "clusters{pools/ci,ready} 1", "clusters{pools/ci,claimed} 2", "waiting_claims{pools/ci} 3")
}

const account = "kind: CloudAccount, metadata: {name: same}"

func TestDependencies(t *testing.T) {
	wantSamples(t, fleetOf(t, account, "kind: Cluster, metadata: {name: same}, status: {conditions: [{type: Ready, status: 'True'}]}",
		"kind: DataStore, metadata: {name: same}, status: {conditions: [{type: Ready, status: 'False'}]}"),
		"dependency_ready", "{CloudAccount,same} 0", "{Cluster,same} 1", "{DataStore,same} 0")
}

type unreadable struct{ client.Reader }

func (unreadable) List(context.Context, client.ObjectList, ...client.ListOption) error {
	return errors.New("not filled")
}

func TestACacheThatCannotBeReadFailsTheScrape(t *testing.T) {
	registry := prometheus.NewRegistry()
	check(t, registry.Register(fleet{objects: unreadable{}}))
	if _, err := registry.Gather(); err == nil || !strings.Contains(err.Error(), "not filled") {
		t.Errorf("got %v", err)
	}
}
