package fleetsim

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubenest-io/kubenest/internal/agentapi"
	"github.com/kubenest-io/kubenest/internal/pki"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

const (
	// ControlPlaneLabel is on one machine in a hundred, which is reserved. The others are free.
	ControlPlaneLabel = "node-role.kubernetes.io/control-plane"

	kubeletVersion = "v1.34.3"
	nameFormat     = "m%05d"
)

// AddMachines returns their names once the host has their Nodes and GlobalNodes. Their agents are enrolled.
func (f *Fleet) AddMachines(ctx context.Context, count int) (names []string, _ error) {
	adding, ctx := errgroup.WithContext(ctx)
	adding.SetLimit(4)
	for range count {
		m, err := f.newMachine()
		if err != nil {
			return nil, errors.Join(err, adding.Wait())
		}
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: m.name, Labels: map[string]string{corev1.LabelHostname: m.name, corev1.LabelOSStable: "linux"}}, Status: m.nodeStatus()}
		record := &v1alpha1.GlobalNode{ObjectMeta: metav1.ObjectMeta{Name: m.name}, Spec: v1alpha1.GlobalNodeSpec{State: v1alpha1.NodeFree, NodeName: m.name}}
		if m.number%100 == 0 {
			node.Labels[ControlPlaneLabel] = ""
		}
		names = append(names, m.name)
		adding.Go(func() error { return errors.Join(f.Host.Create(ctx, record), f.Host.Create(ctx, node)) })
	}
	return names, adding.Wait()
}

func (f *Fleet) newMachine() (*machine, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	number := len(f.machines)
	m := &machine{fleet: f, number: number, name: fmt.Sprintf(nameFormat, number), changed: make(chan struct{})}
	m.address = netip.AddrFrom4([4]byte{10, 1, byte(number / 250), byte(1 + number%250)})
	m.status = agentapi.Status{Revision: "0", AgentVersion: "simulated", NodeName: m.name, Renames: true, KubeletVersion: kubeletVersion, Cluster: agentapi.Home, Phase: agentapi.Settled}
	pair, err := f.agentCA.Issue(pki.Server(m.name, 24*time.Hour, agentapi.ServerName(m.name)), time.Now())
	if err != nil {
		return nil, err
	}
	f.machines = append(f.machines, m)
	m.certificate, err = keyPair(pair)
	return m, err
}

func (m *machine) nodeStatus() corev1.NodeStatus {
	room := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("64"), corev1.ResourceMemory: resource.MustParse("256Gi"), corev1.ResourcePods: resource.MustParse("250")}
	return corev1.NodeStatus{
		Capacity: room, Allocatable: room, NodeInfo: corev1.NodeSystemInfo{KubeletVersion: kubeletVersion},
		Addresses:  []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: m.address.String()}},
		Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
	}
}

// machineNamed takes a name that may have more after it, as that of its agent's server has.
func (f *Fleet) machineNamed(name string) (*machine, error) {
	f.mu.RLock()
	defer f.mu.RUnlock()
	var number int
	if _, err := fmt.Sscanf(name, nameFormat, &number); err != nil || number >= len(f.machines) {
		return nil, fmt.Errorf("there is no machine %s", name)
	}
	return f.machines[number], nil
}

type machineKey struct{}

func (f *Fleet) serveAgents() error {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return err
	}
	request, err := x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{}, key)
	if err != nil {
		return err
	}
	operations := agentapi.NewHandler(agent{request: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: request})})
	return f.serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if m, err := f.machineNamed(r.TLS.ServerName); err == nil && m.hang(r.Context()) == nil {
			operations.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), machineKey{}, m)))
		}
	}), func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
		m, err := f.machineNamed(hello.ServerName)
		if err != nil {
			return nil, err
		}
		return m.greet(hello, m.certificate)
	}, fmt.Sprint(":", agentapi.DefaultPort))
}
