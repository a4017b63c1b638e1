package globalnode_test

import (
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	controllerconfig "sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/kubenest-io/kubenest/internal/agentapi"
	"github.com/kubenest-io/kubenest/internal/apitest"
	"github.com/kubenest-io/kubenest/internal/controller/globalnode"
	"github.com/kubenest-io/kubenest/internal/hosts"
	"github.com/kubenest-io/kubenest/internal/index"
	"github.com/kubenest-io/kubenest/internal/memberrights"
	"github.com/kubenest-io/kubenest/internal/members"
	"github.com/kubenest-io/kubenest/internal/pki"
	"github.com/kubenest-io/kubenest/internal/pool"
	"github.com/kubenest-io/kubenest/internal/remote"
	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/internal/tenant/tenanttest"
	"github.com/kubenest-io/kubenest/internal/tree/treetest"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

var (
	must       = treetest.Must
	eventually = treetest.Eventually
)

const controlPlaneLabel = "node-role.kubernetes.io/control-plane"

// world is the controller between the API servers of a root, of the member east and of one tenant. It has only the
// rights of a root in the member. The test does the work of kubelets, signers and the VirtualCluster's controller.
type world struct {
	*treetest.World
	Tenant *apitest.Server

	owner     *testing.T
	cluster   *v1alpha1.VirtualCluster
	ca        *pki.Authority
	agentPort int
	addresses int
}

func named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Name: name} }

func newWorld(t *testing.T) *world {
	w := &world{World: treetest.Start(t), Tenant: apitest.Start(t, apitest.WithoutCRDs()), owner: t}
	var err error
	w.ca, err = pki.NewAuthority("agents", time.Now())
	must(t, err)
	// All agents have one port, which this keeps for them.
	w.agentPort = w.listen("127.0.0.1").Addr().(*net.TCPAddr).Port

	config := rest.CopyConfig(w.Root.Config)
	config.QPS = -1
	mgr, err := manager.New(config, manager.Options{
		Scheme: w.Root.Client.Scheme(), Metrics: metricsserver.Options{BindAddress: "0"}, Controller: controllerconfig.Controller{SkipNameValidation: new(true)},
		Client: client.Options{Cache: &client.CacheOptions{EnableReadYourWritesConsistency: new(true)}},
	})
	must(t, err)
	must(t, index.Register(t.Context(), mgr.GetFieldIndexer()))
	joined, err := members.NewRegistry(mgr, w.Options.Namespace)
	must(t, err)
	all, err := hosts.NewSet(t.Context(), mgr, joined)
	must(t, err)
	tenants := remote.NewCache(t.Context())
	portPool, err := index.WatchConfigMap(mgr, w.Options.Namespace, pool.PortsConfigMap)
	must(t, err)
	_, err = globalnode.Setup(t.Context(), mgr, tenants, globalnode.Options{
		Hosts: all, Namespace: w.Options.Namespace, PortPool: portPool, AgentCA: w.ca, AgentPort: w.agentPort, AddressType: corev1.NodeInternalIP,
		ControlPlaneLabel: controlPlaneLabel, MaxParallelMoves: 1, JoinTimeout: time.Hour,
	})
	must(t, err)
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() {
		if err := mgr.Start(t.Context()); err != nil && t.Context().Err() == nil {
			t.Error(err)
		}
	})
	w.startTenant(t, tenants)
	w.join(t, "east")
	return w
}

func (w *world) listen(address string) net.Listener {
	listener, err := new(net.ListenConfig).Listen(w.owner.Context(), "tcp", net.JoinHostPort(address, strconv.Itoa(w.agentPort)))
	must(w.owner, err)
	w.owner.Cleanup(func() { listener.Close() })
	return listener
}

func (w *world) join(t *testing.T, name string) *v1alpha1.Cluster {
	must(t, w.Member.Client.Create(t.Context(), &rbacv1.ClusterRole{ObjectMeta: named(treetest.Account(name).Name), Rules: memberrights.Uses{Machines: true}.Rules()}))
	return w.Join(t, name, func(cluster *v1alpha1.Cluster) {
		cluster.Spec.ClusterTreeOptions, cluster.Spec.HostOptions.Machines = nil, true
	})
}

func (w *world) startTenant(t *testing.T, tenants *remote.Cache) {
	w.cluster = tenanttest.Cluster(t, "shop", "network: {podNetwork: none}")
	status := w.cluster.Status
	must(t, w.Root.Client.Create(t.Context(), &corev1.Namespace{ObjectMeta: named(w.cluster.Namespace)}))
	must(t, w.Root.Client.Create(t.Context(), w.cluster))
	files, err := pki.NewRootFiles(time.Now())
	must(t, err)
	roots, err := pki.ParseRoots(files)
	must(t, err)
	server, err := url.Parse(w.Tenant.Config.Host)
	must(t, err)
	status.CACertHash, status.MachineEndpoints = roots.CAHash(), []string{server.Host}
	treetest.Change(t, w.Root, w.cluster, func() { w.cluster.Status = status }, "status")
	resolved, err := tenant.New(w.cluster)
	must(t, err)
	must(t, w.Root.Client.Create(t.Context(), &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: w.cluster.Namespace, Name: resolved.RootSecret()}, Data: files}))
	admin := w.Tenant.Config
	target := remote.Target{UID: w.cluster.UID, URL: admin.Host, CA: admin.CAData, Identity: pki.Pair{Cert: admin.CertData, Key: admin.KeyData}}
	eventually(t, "the tenant answers", func() error {
		_, err := tenants.Connect(client.ObjectKeyFromObject(w.cluster), target)
		return err
	})
}

// addNode returns a Ready Node with a loopback address of its own.
func (w *world) addNode(t *testing.T, home *apitest.Server, node metav1.ObjectMeta) *corev1.Node {
	w.addresses++
	added := &corev1.Node{ObjectMeta: node, Status: corev1.NodeStatus{
		Addresses:  []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: fmt.Sprintf("127.0.1.%d", w.addresses)}},
		Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
	}}
	must(t, home.Client.Create(t.Context(), added))
	return added
}

// machine is one that has an agent.
type machine struct {
	*agent
	w          *world
	home       *apitest.Server
	name, node string
}

// addMachine returns it once it can be lent. name is what its GlobalNode must be called.
func (w *world) addMachine(t *testing.T, home *apitest.Server, node, name string) machine {
	t.Helper()
	added := w.addNode(t, home, metav1.ObjectMeta{Name: node, Labels: map[string]string{corev1.LabelHostname: node, "owner": name}})
	m := machine{startAgent(w.owner, w.listen(added.Status.Addresses[0].Address), w.ca, name, node), w, home, name, node}
	w.says(t, name, v1alpha1.ConditionLendable, "NotEnrolled")
	m.edit(t, func(spec *v1alpha1.GlobalNodeSpec) { spec.State = v1alpha1.NodeFree })
	w.says(t, name, v1alpha1.ConditionLendable, "Lendable")
	return m
}

// says waits until a condition of a GlobalNode has a reason, and a message with parts.
func (w *world) says(t *testing.T, name, kind, reason string, parts ...string) *v1alpha1.GlobalNode {
	t.Helper()
	record := &v1alpha1.GlobalNode{ObjectMeta: named(name)}
	var found *metav1.Condition
	treetest.Until(t, w.Root, record, fmt.Sprintf("%s of %s is %s", kind, name, reason), func() bool {
		found = meta.FindStatusCondition(record.Status.Conditions, kind)
		return found != nil && found.Reason == reason && found.ObservedGeneration == record.Generation
	})
	for _, part := range parts {
		if !strings.Contains(found.Message, part) {
			t.Errorf("%q is missing from: %s", part, found.Message)
		}
	}
	return record
}

func (m machine) edit(t *testing.T, change func(*v1alpha1.GlobalNodeSpec)) {
	t.Helper()
	record := &v1alpha1.GlobalNode{ObjectMeta: named(m.name)}
	treetest.Change(t, m.w.Root, record, func() { change(&record.Spec) })
}

func (m machine) claim(t *testing.T) {
	t.Helper()
	m.edit(t, func(spec *v1alpha1.GlobalNodeSpec) {
		spec.State, spec.ClaimRef = v1alpha1.NodeOccupied, &v1alpha1.ClaimRef{Namespace: m.w.cluster.Namespace, Name: m.w.cluster.Name, UID: m.w.cluster.UID}
	})
}

func (m machine) giveUp(t *testing.T) {
	t.Helper()
	m.edit(t, func(spec *v1alpha1.GlobalNodeSpec) { spec.Returning = true })
}

// arrive returns the order with which the machine has joined the tenant.
func (m machine) arrive(t *testing.T) agentapi.JoinRequest {
	t.Helper()
	order := m.awaitIn(t, agentapi.ClusterID(m.w.cluster.UID))
	report(t, m.w.Tenant, m.name)
	m.w.says(t, m.name, v1alpha1.ConditionReady, "InTenant")
	return order
}

// comeBack returns the machine's Node at home, once it can be lent again.
func (m machine) comeBack(t *testing.T) *corev1.Node {
	t.Helper()
	node := m.rejoin(t)
	m.w.says(t, m.name, v1alpha1.ConditionLendable, "Lendable")
	return node
}

// rejoin signs the machine's request in its home, and reports its Node there as Ready.
func (m machine) rejoin(t *testing.T) *corev1.Node {
	t.Helper()
	var signed []byte
	eventually(t, "the home has an approved request", func() error {
		var requests certificatesv1.CertificateSigningRequestList
		must(t, m.home.Client.List(t.Context(), &requests))
		for _, request := range requests.Items {
			if len(request.Status.Conditions) > 0 && request.Status.Certificate == nil && string(request.Spec.Request) == string(m.request) {
				pair, err := m.w.ca.Issue(pki.Client(m.name, time.Hour), time.Now())
				must(t, err)
				signed, request.Status.Certificate = pair.Cert, pair.Cert
				return m.home.Client.Status().Update(t.Context(), &request)
			}
		}
		return fmt.Errorf("it has %d others", len(requests.Items))
	})
	if order := m.awaitIn(t, agentapi.Home); string(order.ClientCertificate) != string(signed) {
		t.Errorf("%s has not got the certificate that its home signed", m.name)
	}
	return report(t, m.home, m.node)
}

// report does what a kubelet would for a Node that exists.
func report(t *testing.T, server *apitest.Server, name string) *corev1.Node {
	t.Helper()
	node := &corev1.Node{ObjectMeta: named(name)}
	treetest.Change(t, server, node, func() {
		node.Status.NodeInfo.KubeletVersion, node.Status.Conditions = "v1.34.3", []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
	}, "status")
	return node
}

func addPod(t *testing.T, server *apitest.Server, name, node string, owners ...metav1.OwnerReference) *corev1.Pod {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: name, OwnerReferences: owners},
		Spec:       corev1.PodSpec{NodeName: node, Containers: []corev1.Container{{Name: "web", Image: "web"}}},
	}
	must(t, server.Client.Create(t.Context(), pod))
	return pod
}
