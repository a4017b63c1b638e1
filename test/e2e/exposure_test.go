//go:build lab

package e2e

import (
	"context"
	"fmt"
	"io"
	"net"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

func TestEveryAddressOfATenant(t *testing.T) {
	s := newSpace(t, "addresses")
	var tenant cluster

	step(t, "a busy port is passed over, or refused if it is asked for", func(t *testing.T) {
		on(t, "n1", "systemd-run", "--unit=squatter", "--collect", "busybox", "httpd", "-f", "-p", "20000")
		defer on(t, "n1", "systemctl", "stop", "squatter")
		eventually(t, "the port is busy", func() error { return dials("198.18.0.11:20000") })
		s.apply(t, "t", onN2+", kubeInKubeConfig: {externalPort: 20000}")
		wantIn(t, s.reaches(t, "t", v1alpha1.ConditionStalled, "PortTaken"), "port 20000")
		s.patch(t, "t", "kubeInKubeConfig: {externalPort: 34567}")
		tenant = s.ready(t, "t")
		if ports := s.get(t, "t").Status.PortMap; tenant.config.Host != "https://198.18.0.11:34567" || ports[v1alpha1.PortTunnelAgent] != 20001 {
			t.Errorf("it is at %s with the ports %v", tenant.config.Host, ports)
		}
	})
	step(t, "a port of each machine leads to the API server", func(t *testing.T) {
		tenant.answersAt(t, "198.18.0.12:30443", "kubernetes")
	})
	step(t, "a cut tunnel is reported, and the cluster is not Ready", func(t *testing.T) {
		s.reaches(t, "t", v1alpha1.ConditionTunnelReady, "Ready")
		// The agent stays connected and calls itself ready, so only dialling finds this.
		on(t, "n2", "nft", "add table inet story { chain input { type filter hook input priority 0; tcp dport 10250 reject with tcp reset; }; }")
		defer on(t, "n2", "nft", "delete table inet story")
		wantIn(t, s.reaches(t, "t", v1alpha1.ConditionReady, "TunnelBroken"), "does not reach the kubelet of n2", "198.18.0.11:20001")
	})
	step(t, "a load balancer's address reaches the certificate and the machine", func(t *testing.T) {
		s.patch(t, "t", "kubeInKubeConfig: {apiServerServiceType: loadBalancer, externalPort: 0}, "+
			"exposure: {loadBalancer: {class: example.com/first, annotations: {example.com/size: small}}}")
		s.reaches(t, "t", v1alpha1.ConditionExposureReady, "WaitingForLoadBalancer")
		s.patch(t, "t", "exposure: {loadBalancer: {class: example.com/second}}")
		host.await(t, "jsonpath={.spec.loadBalancerClass}=example.com/second", "-n", s.name, "service/t-apiserver")
		wantIn(t, s.kubectl(t, "get", "service", "t-apiserver", "-o", "jsonpath={.metadata.annotations}"), `"example.com/size":"small"`)
		s.balance(t, "t")
		s.publish(t, "t", "https://"+labGateway+":443", corev1.LoadBalancerIngress{IP: labGateway, IPMode: new(corev1.LoadBalancerIPModeProxy)})
		tenant = s.ready(t, "t")
		tenant.wantN2At(t, labGateway+":443")
		tenant.callsOwnAPI(t, "through-the-balancer")
	})
	step(t, "a load balancer with only a name", func(t *testing.T) {
		s.publish(t, "t", "https://lb.example.com:443", corev1.LoadBalancerIngress{Hostname: "lb.example.com"})
		s.balance(t, "t")
		s.reaches(t, "t", v1alpha1.ConditionReady, "Ready")
		s.open(t, "t").answersAt(t, labGateway+":443", "")
		direct := s.get(t, "t").Status.MachineEndpoints[0]
		tenant = s.openAt(t, "t", direct)
		tenant.wantN2At(t, direct)
		tenant.callsOwnAPI(t, "past-the-balancer")
	})
	step(t, "a mode or a place that cannot be had leaves it as it is", func(t *testing.T) {
		const level = "pod-security.kubernetes.io/enforce"
		host.kubectl(t, "label", "namespace", s.name, level+"=restricted")
		const balanced = "kubeInKubeConfig: {apiServerServiceType: loadBalancer}, exposure: {loadBalancer: {class: example.com/second, annotations: {example.com/size: small}}}"
		service, pods := s.apiServerService(t, "t"), s.kubectl(t, "get", "replicasets", "-o", "name")
		for _, c := range []struct{ spec, reason string }{
			{"kubeInKubeConfig: {apiServerServiceType: hostNetwork}, exposure: null", "HostNetworkForbidden"},
			{balanced + ", controlPlane: {placement: {nodeSelector: {example.com/typo: x}}}", "NoEntryNode"},
			{"controlPlane: {placement: {nodeSelector: null, tolerations: [{key: example.com/theirs, operator: Exists}]}}", "TolerationNotAllowed"},
			{"controlPlane: null", "Ready"},
		} {
			s.patch(t, "t", c.spec)
			s.reaches(t, "t", v1alpha1.ConditionExposureReady, c.reason)
			s.reaches(t, "t", v1alpha1.ConditionControlPlaneReady, "Ready")
			if s.apiServerService(t, "t").ResourceVersion != service.ResourceVersion || s.kubectl(t, "get", "replicasets", "-o", "name") != pods {
				t.Errorf("{%s} changed the Service or the pods", c.spec)
			}
		}
	})
	step(t, "a new public address and a new name need no manual step", func(t *testing.T) {
		s.patch(t, "t", "exposure: {address: API.example.org, port: 6443}, externalIps: [other.example.org]")
		named := s.ready(t, "t")
		if named.config.Host != "https://api.example.org:6443" {
			t.Errorf("the kubeconfig has %s", named.config.Host)
		}
		direct := s.get(t, "t").Status.MachineEndpoints[0]
		named.answersAt(t, direct, "")
		named.answersAt(t, direct, "other.example.org")
		if err := named.tryAt(t, direct, "stranger.example.org"); err == nil {
			t.Error("the certificate is good for any name")
		}
	})
}

func dials(address string) error {
	connection, err := new(net.Dialer).DialContext(context.Background(), "tcp", address)
	if err == nil {
		connection.Close()
	}
	return err
}

// tryAt asks the API server at address, as if the kubeconfig's host led there. It verifies the certificate for
// serverName, or else for that host.
func (c cluster) tryAt(t *testing.T, address, serverName string) error {
	config := rest.CopyConfig(c.config)
	config.ServerName, config.Timeout = serverName, 2*time.Second
	config.Dial = func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, address)
	}
	return kubernetes.NewForConfigOrDie(config).CoreV1().RESTClient().Get().Resource("namespaces").Do(t.Context()).Error()
}

func (c cluster) answersAt(t *testing.T, address, serverName string) {
	t.Helper()
	eventually(t, "the API server answers at "+address, func() error { return c.tryAt(t, address, serverName) })
}

// openAt is open, with another address in the kubeconfig.
func (s space) openAt(t *testing.T, name, address string) cluster {
	t.Helper()
	tenant := s.open(t, name)
	tenant.kubectl(t, "config", "set-cluster", tenant.kubectl(t, "config", "view", "-o", "jsonpath={.clusters[0].name}"), "--server=https://"+address)
	return must(connect(tenant.kubeconfig))(t)
}

// wantN2At checks that the kubelet, kube-proxy and the kubernetes Service all use one address.
func (c cluster) wantN2At(t *testing.T, address string) {
	t.Helper()
	eventually(t, "the machine uses "+address, func() error {
		sockets := strings.Split(on(t, "n2", "ss", "-Htnp", "state", "established", "dst", address), "\n")
		for _, program := range []string{"kubelet", "kube-proxy"} {
			if !slices.ContainsFunc(sockets, func(socket string) bool { return strings.Contains(socket, `"`+program+`"`) }) {
				return fmt.Errorf("%s is not among %q", program, sockets)
			}
		}
		endpoint := strings.Fields(c.kubectl(t, "get", "endpointslice", "kubernetes", "-o", "jsonpath={.endpoints[0].addresses[0]} {.ports[0].port}"))
		return expect(net.JoinHostPort(endpoint[0], endpoint[1]) == address, "the kubernetes Service leads to %s", endpoint)
	})
}

func (s space) apiServerService(t *testing.T, name string) *corev1.Service {
	t.Helper()
	service := &corev1.Service{}
	check(t, host.Get(t.Context(), client.ObjectKey{Namespace: s.name, Name: name + "-apiserver"}, service))
	return service
}

// publish does what a load balancer's controller does, and waits for the tenant to have the endpoint.
func (s space) publish(t *testing.T, name, endpoint string, ingress corev1.LoadBalancerIngress) {
	t.Helper()
	service := s.apiServerService(t, name)
	service.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{ingress}
	check(t, host.Status().Update(t.Context(), service))
	eventually(t, "the tenant starts to move to "+endpoint, func() error {
		status := s.get(t, name).Status
		return expect(status.Endpoint == endpoint && status.Phase != v1alpha1.PhaseCompleted, "it is %s at %s", status.Phase, status.Endpoint)
	})
}

// balance is a load balancer on the lab's gateway, for as long as t lasts.
func (s space) balance(t *testing.T, name string) {
	t.Helper()
	for _, port := range s.apiServerService(t, name).Spec.Ports {
		listener := must(new(net.ListenConfig).Listen(t.Context(), "tcp", net.JoinHostPort(labGateway, strconv.Itoa(int(port.Port)))))(t)
		t.Cleanup(func() { listener.Close() })
		go func() {
			for {
				front, err := listener.Accept()
				if err != nil {
					return
				}
				go relay(t.Context(), front, fmt.Sprintf("198.18.0.11:%d", port.NodePort))
			}
		}()
	}
}

func relay(ctx context.Context, front net.Conn, address string) {
	defer front.Close()
	back, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return
	}
	defer back.Close()
	ctx, done := context.WithCancel(ctx)
	go func() { _, _ = io.Copy(back, front); done() }()
	go func() { _, _ = io.Copy(front, back); done() }()
	<-ctx.Done()
}
