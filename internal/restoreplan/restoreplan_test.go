package restoreplan_test

import (
	"errors"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubenest-io/kubenest/internal/backuptask"
	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/config"
	"github.com/kubenest-io/kubenest/internal/restoreplan"
	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/internal/tenant/tenanttest"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

func backupOf(t *testing.T, spec string) *backuptask.Manifest {
	cluster := tenanttest.Cluster(t, "shop", spec)
	cluster.Status.CACertHash = "shops-ca"
	return &backuptask.Manifest{Cluster: *cluster, Summary: backuptask.Summary{
		Content: backuptask.Snapshot, Namespace: cluster.Namespace, Name: cluster.Name, KubernetesVersion: "v1.33.4", EtcdVersion: "3.6.1",
	}}
}

func restoreOf(namespace, cluster string, as v1alpha1.RestoreAs) *v1alpha1.VirtualClusterRestore {
	return &v1alpha1.VirtualClusterRestore{ObjectMeta: metav1.ObjectMeta{Namespace: namespace}, Spec: v1alpha1.VirtualClusterRestoreSpec{VirtualCluster: cluster, As: as}}
}

// verdict is the reason of err, with a mark if that ends a restore.
func verdict(err error) string {
	if err == nil {
		return ""
	}
	obstacle, _ := condition.Of(err)
	if _, refused := errors.AsType[restoreplan.Refusal](err); refused {
		return obstacle.Reason + "!"
	}
	return obstacle.Reason
}

func TestConsent(t *testing.T) {
	type target = restoreplan.Target
	started := func(spec string, change ...func(*v1alpha1.VirtualCluster)) *v1alpha1.VirtualCluster {
		cluster := tenanttest.Cluster(t, "shop", spec)
		for _, change := range change {
			change(cluster)
		}
		return cluster
	}
	unborn := func(c *v1alpha1.VirtualCluster) { c.Status.Pinned = nil }
	deleted := func(c *v1alpha1.VirtualCluster) { c.DeletionTimestamp = new(metav1.Now()) }
	restored := func(c *v1alpha1.VirtualCluster) {
		c.Status.DataID, c.Status.Restore = "first", &v1alpha1.RestoreRecord{Name: "first"}
	}
	for name, test := range map[string]struct {
		target          target
		overwrite, want string
	}{
		"no cluster":                         {target{}, "", ""},
		"one that waits":                     {target{Cluster: started("deletionProtection: true", unborn)}, "", ""},
		"one that runs":                      {target{Cluster: started("")}, "", "ClusterExists!"},
		"one that runs, with consent":        {target{Cluster: started("")}, "uid-shop", ""},
		"one that sleeps":                    {target{Cluster: started("sleep: true")}, "uid-shop", ""},
		"applied again after it has run":     {target{Cluster: started("", restored)}, "uid-shop", "DataChanged!"},
		"applied again on another host":      {target{Cluster: started("")}, "former-uid", "DataChanged!"},
		"applied before its cluster":         {target{}, "former-uid", "DataChanged!"},
		"volumes without a cluster":          {target{Leftover: "a claim"}, "", "DataRetained!"},
		"a cluster that has lost its status": {target{Cluster: started("", unborn), Leftover: "a claim"}, "", "ClusterExists!"},
		"an heir that has not started":       {target{Cluster: started("", unborn), Leftover: "a claim", Retained: "roots"}, "", "DataRetained!"},
		"such an heir, with consent":         {target{Cluster: started("", unborn), Leftover: "a claim", Retained: "roots"}, "uid-shop", "DataRetained!"},
		"protected":                          {target{Cluster: started("deletionProtection: true")}, "uid-shop", "Protected!"},
		"paused":                             {target{Cluster: started("paused: true")}, "uid-shop", "Paused"},
		"behind another":                     {target{Cluster: started("", restored), Busy: true}, "first", "Queued"},
		"beside another":                     {target{Cluster: started("", unborn, restored), Busy: true}, "", "ClusterExists!"},
		"after a deletion":                   {target{Cluster: started("", deleted)}, "", "ClusterBeingDeleted"},
		"into a deletion":                    {target{Cluster: started("", deleted)}, "uid-shop", "DataChanged!"},
	} {
		if got := verdict(test.target.Consent(v1alpha1.VirtualClusterRestoreSpec{VirtualCluster: "shop", Overwrite: test.overwrite})); got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

func TestAs(t *testing.T) {
	const original, aCopy, home = v1alpha1.RestoreAsOriginal, v1alpha1.RestoreAsCopy, tenanttest.Namespace
	running := func(name, ca string, formerCAs ...string) *v1alpha1.VirtualCluster {
		cluster := tenanttest.Cluster(t, name, "")
		cluster.Status.CACertHash, cluster.Status.Certificates.FormerCACertHashes = ca, formerCAs
		return cluster
	}
	for name, test := range map[string]struct {
		cluster *v1alpha1.VirtualCluster
		restore *v1alpha1.VirtualClusterRestore
		want    string
	}{
		"same name":                  {nil, restoreOf(home, "shop", ""), "Original"},
		"same name, as a copy":       {nil, restoreOf(home, "shop", aCopy), "Copy"},
		"other name":                 {nil, restoreOf(home, "test", ""), "Copy"},
		"other namespace":            {nil, restoreOf("other", "shop", ""), "Copy"},
		"moved":                      {nil, restoreOf("other", "shop", original), "Original"},
		"in place":                   {running("shop", "other-ca"), restoreOf(home, "shop", ""), "Original"},
		"restored before":            {running("again", "shops-ca"), restoreOf(home, "again", ""), "Original"},
		"restored and rotated":       {running("again", "new-ca", "shops-ca"), restoreOf(home, "again", ""), "Original"},
		"another cluster":            {running("test", "other-ca"), restoreOf(home, "test", ""), "OtherCluster!"},
		"another, as the original":   {running("test", "other-ca"), restoreOf(home, "test", original), "OtherCluster!"},
		"another cluster, as a copy": {running("test", "other-ca"), restoreOf(home, "test", aCopy), "Copy"},
	} {
		as, err := restoreplan.Target{Cluster: test.cluster}.As(test.restore, backupOf(t, ""))
		if got := string(as) + verdict(err); got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

func TestFit(t *testing.T) {
	for _, test := range []struct {
		spec    string
		content backuptask.Content
		want    string
	}{
		{"kubernetesVersion: v1.33.0", backuptask.Snapshot, ""},
		{"kubernetesVersion: v1.34.3", backuptask.Snapshot, ""},
		{"kubernetesVersion: v1.32.9", backuptask.Snapshot, "NewerVersion!"},
		{"kubernetesVersion: v1.35.0", backuptask.Snapshot, "OlderVersion!"},
		{"images: {etcdVersion: 3.5.21-0}", backuptask.Snapshot, "NewerVersion!"},
		{"images: {etcdVersion: patched}", backuptask.Snapshot, ""},
		{"network: {serviceCIDRs: [10.1.0.0/16]}", backuptask.Snapshot, "OtherNetwork!"},
		{"network: {podCIDRs: [10.2.0.0/16]}", backuptask.Snapshot, "OtherNetwork!"},
		{"network: {dnsDomain: other.local}", backuptask.Snapshot, "OtherNetwork!"},
		{"datastore: {shared: big}", backuptask.Snapshot, "OtherDatastore!"},
		{"datastore: {shared: big}, images: {etcdVersion: 3.5.21-0}", backuptask.Keys, ""},
		{"", backuptask.Keys, "OtherDatastore!"},
	} {
		backup := backupOf(t, "")
		backup.Content = test.content
		if got := verdict(restoreplan.Fit(tenanttest.Cluster(t, "shop", test.spec), backup)); got != test.want {
			t.Errorf("%s into {%s}: got %q, want %q", test.content, test.spec, got, test.want)
		}
	}
}

func TestNewCluster(t *testing.T) {
	const (
		kept  = "dns: {}, datastore: {replicas: 5}, controlPlane: {apiServer: {replicas: 2}}, "
		fixed = `promotePolicies: [{nodeCount: 2}], promoteResources: {nodeInfos: [{nodeName: n2}]}, externalIP: 192.0.2.1, externalIps: [shop.test],
			exposure: {address: shop.test, port: 443, loadBalancer: {existing: lb-1}}, cloud: {account: prod}, backup: {keySecret: key},
			deletionPolicy: Backup, deletionProtection: true, kubeInKubeConfig: {tenantEntrypoint: {externalVips: [192.0.2.9]}}, `
	)
	backup := backupOf(t, kept+fixed+"kubernetesVersion: v1.34.3, paused: true, sleep: true, kubeconfig: secret")
	for as, want := range map[v1alpha1.RestoreAs]string{
		v1alpha1.RestoreAsOriginal: kept + fixed,
		v1alpha1.RestoreAsCopy:     kept + "exposure: {virtualIP: false}, kubeInKubeConfig: {apiServerServiceType: nodePort}, ",
	} {
		got := restoreplan.NewCluster(restoreOf("other", "test", ""), backup, as)
		if diff := cmp.Diff(tenanttest.Spec(t, want+"kubernetesVersion: v1.33.4, awaitRestore: true"), got.Spec); diff != "" {
			t.Errorf("%s (-want +got):\n%s", as, diff)
		}
	}
}

func TestABackupPinsOnlyWhatASpecCanAskFor(t *testing.T) {
	host := restoreplan.Host{Defaults: config.Default().TenantDefaults(), AllowedRepositories: []string{"mirror.test"}}
	backup := backupOf(t, "")
	backup.Cluster.Status.Pinned = &v1alpha1.Pinned{
		KubernetesVersion: "v1.31.0", APIServerReplicas: 1000, ANPMode: "uds", EtcdReplicas: 5, EtcdSize: "7Gi", ForceDestroy: true,
		Images:              v1alpha1.Images{Repository: "mirror.test", EtcdVersion: "a", CoreDNSVersion: "b", KonnectivityVersion: "c", Keepalived: "mirror.test/d"},
		Network:             v1alpha1.Network{ServiceCIDRs: []v1alpha1.CIDR{"10.1.0.0/16"}, PodCIDRs: []v1alpha1.CIDR{"10.2.0.0/16"}, DNSDomain: "e", PodNetwork: "none"},
		KubeProxy:           v1alpha1.KubeProxy{Mode: "ipvs", ExtraArgs: []v1alpha1.Arg{"--v=2"}},
		CertificateValidity: metav1.Duration{Duration: time.Hour},
		NodeLabel:           "theirs", EtcdStorageClass: "theirs", DataStore: "theirs", Cloud: v1alpha1.Cloud{Account: "theirs"},
	}
	spec := tenanttest.Spec(t, "promotePolicies: [{nodeCount: 3}]")
	want := backup.Cluster.Status.Pinned.DeepCopy()
	want.KubernetesVersion, want.NodeLabel, want.EtcdStorageClass, want.DataStore, want.Cloud = "v1.33.4", host.Defaults.NodeLabel, "", "", v1alpha1.Cloud{}
	pinned, err := host.Pin(spec, backup.Cluster.Status.Pinned, backup.KubernetesVersion)
	if diff := cmp.Diff(want, pinned); err != nil || diff != "" {
		t.Fatalf("pinned (-want +got): %v\n%s", err, diff)
	}

	// A user who writes that spec gets the same cluster, so nothing has come past the host's rules.
	asked, err := host.Asked(spec, pinned)
	if err != nil {
		t.Fatal(err)
	}
	usual, _ := tenant.Pin(asked, host.Defaults)
	var tenants [2]*tenant.Tenant
	for i, cluster := range []v1alpha1.VirtualCluster{{Spec: spec, Status: v1alpha1.VirtualClusterStatus{Pinned: pinned}}, {Spec: asked, Status: v1alpha1.VirtualClusterStatus{Pinned: usual}}} {
		if tenants[i], err = tenant.New(&cluster); err != nil {
			t.Fatal(err)
		}
		tenants[i].Settings, tenants[i].Machines.Policies = v1alpha1.ControlPlane{}, nil
	}
	if diff := cmp.Diff(tenants[0], tenants[1], cmp.AllowUnexported(tenant.Etcd{}), cmp.Comparer(func(a, b netip.Prefix) bool { return a == b })); diff != "" {
		t.Errorf("the tenants differ (-restored +asked for):\n%s", diff)
	}

	backup.Cluster.Status.Pinned.Images.Repository = "theirs.test"
	if pinned, err = host.Pin(spec, backup.Cluster.Status.Pinned, backup.KubernetesVersion); err != nil || pinned.Images.Repository != host.Defaults.Images.Repository {
		t.Errorf("got %+v, %v; want this host's repository", pinned.Images, err)
	}
}

func TestAddressOnlyOrdersChoices(t *testing.T) {
	backup, ip := backupOf(t, ""), netip.MustParseAddr
	status := &backup.Cluster.Status
	status.Exposure, status.Endpoint, status.EntryNodes = v1alpha1.ExposureHostNetwork, "https://192.0.2.1:20005", []string{"a", "b"}
	status.PortMap = tenant.Ports{APIServer: 20005, TunnelAgent: 20007, TunnelServer: 22, TunnelHealth: 20006}.Map()
	status.VIPMap = map[string]string{v1alpha1.VIPKey: "192.0.2.9"}
	address := restoreplan.AddressOf(&backup.Cluster)
	if got := address.Ports([]int32{20000, 20006, 20007}); !slices.Equal(got, []int32{20007, 20006, 20000}) {
		t.Errorf("the ports come in the order %v", got)
	}
	if got := address.VIPs([]netip.Addr{ip("192.0.2.8"), ip("192.0.2.9")}); got[0] != ip("192.0.2.9") || len(address.VIPs(nil)) > 0 {
		t.Errorf("the virtual IPs come in the order %v, and without a pool %v", got, address.VIPs(nil))
	}
	if host, node := address.Port(v1alpha1.ExposureHostNetwork), address.Port(v1alpha1.ExposureNodePort); host != 20005 || node != 0 {
		t.Errorf("it asks for the host port %d and the node port %d", host, node)
	}
	var ranks []int
	for _, entry := range []tenant.Entry{{Node: "renamed", Address: ip("192.0.2.1")}, {Node: "a"}, {Node: "b"}, {Node: "new"}} {
		ranks = append(ranks, address.Rank(entry))
	}
	if !slices.Equal(ranks, []int{-3, -2, -1, 0}) {
		t.Errorf("the entries rank %v", ranks)
	}
	if status.PortMap[v1alpha1.PortAPIServer] = 22; restoreplan.AddressOf(&backup.Cluster).Port(v1alpha1.ExposureHostNetwork) != 0 {
		t.Error("it asks for a port that no spec may name")
	}
}

func TestVolumesArePinnedAsTheyHaveGrown(t *testing.T) {
	host, old := restoreplan.Host{Defaults: config.Default().TenantDefaults()}, backupOf(t, "kubeInKubeConfig: {etcdUnitSize: 1Gi}").Cluster.Status.Pinned
	for spec, want := range map[string]string{
		"": "1Gi", "datastore: {quota: 16Mi}": "1Gi", "datastore: {quota: 3Gi}": "6Gi",
		"datastore: {quota: 3Gi}, kubeInKubeConfig: {etcdUnitSize: 2Gi}": "2Gi",
	} {
		if pinned, err := host.Pin(tenanttest.Spec(t, spec), old, "v1.33.4"); err != nil || pinned.EtcdSize != want {
			t.Errorf("{%s}: got %+v, %v; want %s", spec, pinned, err, want)
		}
	}
}
