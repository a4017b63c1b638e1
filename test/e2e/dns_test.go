//go:build lab

package e2e

import (
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/crane"
	"golang.org/x/net/dns/dnsmessage"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

func TestLongZonesLast(t *testing.T) {
	s := newSpace(t, "zones")
	corporate, upstream := serveDNS(t, [4]byte{192, 0, 2, 7}), serveDNS(t, [4]byte{192, 0, 2, 8})
	var tenant cluster
	asked := 0
	wantNames := func(t *testing.T) {
		t.Helper()
		tenant = s.ready(t, "t")
		// New names, which no cache has.
		asked++
		tenant.resolves(t, fmt.Sprintf("host%d.corp.example.", asked), "192.0.2.7")
		tenant.resolves(t, fmt.Sprintf("host%d.elsewhere.example.", asked), "192.0.2.8")
		tenant.resolves(t, fmt.Sprintf("host%d.lab.corp.example.", asked), "192.0.2.8")
		tenant.fetch(t, "web", "http://web", "web")
	}

	step(t, "pods ask their own machine, which knows the zones", func(t *testing.T) {
		s.apply(t, "t", fmt.Sprintf(`%s, kubeInKubeConfig: {useNodeLocalDNS: true}, dns: {upstreams: ["%[3]s"],
			zones: [{name: local, forwardTo: ["%[3]s"]}, {name: corp.example, forwardTo: ["%[2]s"]}, {name: lab.corp.example, forwardTo: ["%[3]s"]}]}`,
			onN2, corporate, upstream))
		s.ready(t, "t").serve(t, "default", "web", "n2")
		wantNames(t)
		wantIn(t, tenant.kubectl(t, "exec", "deployment/web", "--", "cat", "/etc/resolv.conf"), "nameserver 169.254.20.10\nnameserver 10.237.0.10")
		wantIn(t, tenant.kubectl(t, "exec", "deployment/web", "--", "nslookup", "-type=a", "a.corp.example.", "169.254.20.10"), "192.0.2.7")
		wantIn(t, kosmosctl(t, "doctor", "t", "-n", s.name), "✓ DNS")
	})
	step(t, "kube-dns follows its Service on the host", func(t *testing.T) {
		before := s.kubectl(t, "get", "service", "t-coredns", "-o", "jsonpath={.spec.ports[0].nodePort}")
		s.kubectl(t, "delete", "service", "t-coredns")
		eventually(t, "kube-dns has the new node port", func() error {
			port, err := host.try("", "-n", s.name, "get", "service", "t-coredns", "-o", "jsonpath={.spec.ports[0].nodePort}")
			followed := tenant.kubectl(t, "get", "endpointslice", "-n", "kube-system", "kube-dns", "-o", "jsonpath={.ports[0].port}")
			return expect(err == nil && followed == port, "it had %s and has %s; the host has %s (%v)", before, followed, port, err)
		})
		wantNames(t)
	})
	step(t, "they outlast a restart of the operator and an upgrade", func(t *testing.T) {
		for _, program := range []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler", "kube-proxy"} {
			check(t, crane.Tag(labGateway+":5000/registry.k8s.io/"+program+":v1.34.3", "v1.34.4", crane.Insecure))
		}
		operatorKiller(t)()
		// There is no kubelet of this made-up version.
		s.patch(t, "t", "kubernetesVersion: v1.34.4, upgrade: {kubelets: Never}")
		wantNames(t)
	})
	step(t, "they move into the tenant with CoreDNS", func(t *testing.T) {
		tenant.kubectl(t, "cordon", "n2")
		s.patch(t, "t", "kubeInKubeConfig: {useTenantDNS: true}")
		eventually(t, "its pods wait for a node", func() error {
			message := s.reaches(t, "t", v1alpha1.ConditionAddonsReady, "Starting")
			return expect(strings.Contains(message, "kube-system/coredns in the cluster: 0 of 2"), "it says %s", message)
		})
		tenant.resolves(t, "meanwhile.corp.example.", "192.0.2.7")
		tenant.kubectl(t, "uncordon", "n2")
		wantNames(t)
		host.await(t, "delete", "-n", s.name, "deployment/t-coredns")
		wantNames(t)
	})
	step(t, "the machine loses the cache's address with the cache", func(t *testing.T) {
		s.patch(t, "t", "kubeInKubeConfig: {useNodeLocalDNS: false}")
		eventually(t, "the address is gone", func() error { return expect(!holds(t, "n2", "169.254.20.10"), "n2 has it") })
		wantNames(t)
	})
}

// resolves asks from the Deployment web.
func (c cluster) resolves(t *testing.T, name, address string) {
	t.Helper()
	eventually(t, name+" resolves", func() error {
		answer, err := c.try("", "exec", "deployment/web", "--", "nslookup", "-type=a", name)
		return expect(strings.Contains(answer, address), "got %q, %v", answer, err)
	})
}

// serveDNS runs a server that gives one address for every name under example, and returns where it listens.
func serveDNS(t *testing.T, address [4]byte) string {
	t.Helper()
	socket := must(new(net.ListenConfig).ListenPacket(t.Context(), "udp", labGateway+":0"))(t)
	t.Cleanup(func() { socket.Close() })
	// A query that reached the cache over TCP is passed on over TCP.
	listener := must(new(net.ListenConfig).Listen(t.Context(), "tcp", socket.LocalAddr().String()))(t)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for buffer := make([]byte, 4096); ; {
			size, from, err := socket.ReadFrom(buffer)
			if err != nil {
				return
			}
			_, _ = socket.WriteTo(answerDNS(buffer[:size], address), from)
		}
	}()
	go func() {
		for {
			connection, err := listener.Accept()
			if err != nil {
				return
			}
			go answerDNSStream(connection, address)
		}
	}()
	return socket.LocalAddr().String()
}

func answerDNSStream(connection net.Conn, address [4]byte) {
	defer connection.Close()
	for size := uint16(0); binary.Read(connection, binary.BigEndian, &size) == nil; {
		query := make([]byte, size)
		if _, err := io.ReadFull(connection, query); err != nil {
			return
		}
		answer := answerDNS(query, address)
		_, _ = connection.Write(append(binary.BigEndian.AppendUint16(nil, uint16(len(answer))), answer...))
	}
}

func answerDNS(query []byte, address [4]byte) []byte {
	var message dnsmessage.Message
	if message.Unpack(query) != nil || len(message.Questions) == 0 {
		return nil
	}
	message.Response, message.RecursionAvailable = true, true
	if question := message.Questions[0]; !strings.HasSuffix(question.Name.String(), ".example.") {
		message.RCode = dnsmessage.RCodeNameError
	} else if question.Type == dnsmessage.TypeA {
		message.Answers = []dnsmessage.Resource{{
			Header: dnsmessage.ResourceHeader{Name: question.Name, Class: question.Class, TTL: 30}, Body: &dnsmessage.AResource{A: address},
		}}
	}
	answer, _ := message.Pack()
	return answer
}
