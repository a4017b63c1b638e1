package hosts

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
)

func TestResolve(t *testing.T) {
	named := func(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: "team", Name: name} }
	pod := func(name, address string, phase corev1.PodPhase, port int32) *corev1.Pod {
		return &corev1.Pod{
			ObjectMeta: named(name), Status: corev1.PodStatus{PodIP: address, Phase: phase},
			Spec: corev1.PodSpec{Containers: []corev1.Container{{Ports: []corev1.ContainerPort{{ContainerPort: port}}}}},
		}
	}
	service := func(name, address string) *corev1.Service {
		return &corev1.Service{ObjectMeta: named(name), Spec: corev1.ServiceSpec{
			ClusterIPs: []string{address}, Ports: []corev1.ServicePort{{Name: "client", Port: 443, Protocol: corev1.ProtocolTCP}},
		}}
	}
	endpoint := func(pod string, ready bool) discoveryv1.Endpoint {
		return discoveryv1.Endpoint{TargetRef: &corev1.ObjectReference{Name: pod}, Conditions: discoveryv1.EndpointConditions{Ready: &ready}}
	}
	slice := &discoveryv1.EndpointSlice{
		ObjectMeta: named("api-1"), Endpoints: []discoveryv1.Endpoint{endpoint("starting", false), endpoint("serving", true)},
		Ports: []discoveryv1.EndpointPort{{Name: new("other"), Port: new(int32(1))}, {Name: new("client"), Port: new(int32(6443))}},
	}
	slice.Labels = map[string]string{discoveryv1.LabelServiceName: "api"}
	stranger := pod("stranger", "192.0.2.9", corev1.PodRunning, 1)
	stranger.Namespace = "others"
	objects := fake.NewClientBuilder().WithObjects(service("api", "198.51.100.1"), service("empty", "198.51.100.2"), slice, stranger,
		pod("a-ended", "192.0.2.1", corev1.PodSucceeded, 2379), pod("b-initialising", "192.0.2.1", corev1.PodPending, 1),
		pod("on-host-1", "2001:db8::1", corev1.PodRunning, 1), pod("on-host-2", "2001:db8::1", corev1.PodRunning, 2), pod("on-host-3", "2001:db8::1", corev1.PodRunning, 3),
	).Build()
	for address, want := range map[string]string{
		"198.51.100.1:443": "serving 6443", "api.team.svc:443": "serving 6443", "192.0.2.1:2379": "b-initialising 2379", "[2001:db8::1]:2": "on-host-2 2",
		"198.51.100.1:80": "has no port 80", "198.51.100.2:443": "no ready pod", "192.0.2.9:1": "no pod or Service", ":1": "no pod or Service", "192.0.2.1:70000": "out of range",
	} {
		if pod, port, err := resolve(t.Context(), objects, "team", address); !strings.Contains(fmt.Sprint(pod, " ", port, " ", err), want) {
			t.Errorf("%s: got %s, %d, %v; want %s", address, pod, port, err, want)
		}
	}
}

func TestAForwardedConnection(t *testing.T) {
	start := func(session context.Context, complaint string) (connection, pod net.Conn) {
		data, pod := net.Pipe()
		return splice(session, data, strings.NewReader(complaint), data), pod
	}
	t.Run("carries both ways, has deadlines, and closes its streams", func(t *testing.T) {
		connection, pod := start(t.Context(), "")
		go func() { _, _ = connection.Write([]byte("ping")) }()
		go func() { _, _ = io.CopyN(pod, pod, 4) }()
		if echo, err := io.ReadAll(io.LimitReader(connection, 4)); string(echo) != "ping" {
			t.Errorf("got %q, %v", echo, err)
		}
		_ = connection.SetDeadline(time.Now())
		if _, err := connection.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("got %v", err)
		}
		connection.Close()
		if _, err := io.ReadAll(pod); err != nil {
			t.Error(err)
		}
	})
	t.Run("says why the pod has hung up", func(t *testing.T) {
		connection, pod := start(t.Context(), "connection refused")
		pod.Close()
		if _, err := io.ReadAll(connection); err == nil || err.Error() != "connection refused" {
			t.Errorf("got %v", err)
		}
	})
	t.Run("ends with the session", func(t *testing.T) {
		session, end := context.WithCancel(t.Context())
		connection, _ := start(session, "")
		end()
		if _, err := connection.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
			t.Errorf("got %v", err)
		}
	})
}
