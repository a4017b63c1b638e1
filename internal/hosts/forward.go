package hosts

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/client-go/transport/spdy"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/dial"
)

const (
	portForwardProtocol = "portforward.k8s.io"
	complaintPatience   = 200 * time.Millisecond
)

// dialer reaches the operator's pods and Services in a namespace of a member, to which the root has no route, through the
// member's API server. It outlasts a session.
func (s *Set) dialer(member, namespace string) dial.Func {
	return func(ctx context.Context, address string) (net.Conn, error) {
		host, err := s.Get(ctx, member)
		if err != nil {
			// The caller's own observation is not pending for that, nor stalled.
			return nil, errors.New("its host is not connected")
		}
		ctx, cancel := context.WithTimeout(ctx, requestTimeout)
		defer cancel()
		pod, port, err := resolve(ctx, host.Client, namespace, address)
		if err != nil {
			return nil, err
		}
		connection, err := host.forward(ctx, client.ObjectKey{Namespace: namespace, Name: pod}, port)
		if err != nil {
			return nil, fmt.Errorf("forward a port of pod %s through Cluster %s: %w", pod, member, err)
		}
		return connection, nil
	}
}

// resolve does what the member's network would do with an address.
func resolve(ctx context.Context, objects client.Reader, namespace, address string) (pod string, port int32, _ error) {
	name, portText, err := net.SplitHostPort(address)
	if err != nil {
		return "", 0, err
	}
	number, err := strconv.ParseUint(portText, 10, 16)
	if err != nil {
		return "", 0, err
	}
	port = int32(number)
	var services corev1.ServiceList
	var endpoints discoveryv1.EndpointSliceList
	var pods corev1.PodList
	for _, list := range []client.ObjectList{&services, &endpoints, &pods} {
		if err := objects.List(ctx, list, client.InNamespace(namespace), client.UnsafeDisableDeepCopy, client.DisableReadYourWritesConsistency); err != nil {
			return "", 0, err
		}
	}
	for i := range services.Items {
		if service := &services.Items[i]; slices.Contains(service.Spec.ClusterIPs, name) || name == service.Name+"."+namespace+".svc" {
			return endpointOf(service, port, endpoints.Items)
		}
	}
	for i := range pods.Items {
		candidate := &pods.Items[i]
		if name == "" || candidate.Status.PodIP != name || condition.PodEnded(candidate) {
			continue
		}
		// Pods on the host's network share an address.
		if pod == "" || candidate.DeletionTimestamp == nil && declares(candidate, port) {
			pod = candidate.Name
		}
	}
	if pod == "" {
		return "", 0, fmt.Errorf("no pod or Service has the address %s", name)
	}
	return pod, port, nil
}

func declares(pod *corev1.Pod, port int32) bool {
	return slices.ContainsFunc(pod.Spec.Containers, func(container corev1.Container) bool {
		return slices.ContainsFunc(container.Ports, func(declared corev1.ContainerPort) bool { return declared.ContainerPort == port })
	})
}

// endpointOf picks at random, so that the next attempt gets past a pod that hangs.
func endpointOf(service *corev1.Service, port int32, all []discoveryv1.EndpointSlice) (string, int32, error) {
	served := slices.IndexFunc(service.Spec.Ports, func(p corev1.ServicePort) bool { return p.Port == port && p.Protocol == corev1.ProtocolTCP })
	if served < 0 {
		return "", 0, fmt.Errorf("the Service %s has no port %d", service.Name, port)
	}
	var pods []string
	var ports []int32
	for _, slice := range all {
		target := slices.IndexFunc(slice.Ports, func(p discoveryv1.EndpointPort) bool {
			return ptr.Deref(p.Name, "") == service.Spec.Ports[served].Name && p.Port != nil
		})
		if slice.Labels[discoveryv1.LabelServiceName] != service.Name || target < 0 {
			continue
		}
		for _, endpoint := range slice.Endpoints {
			if endpoint.TargetRef != nil && ptr.Deref(endpoint.Conditions.Ready, true) {
				pods, ports = append(pods, endpoint.TargetRef.Name), append(ports, *slice.Ports[target].Port)
			}
		}
	}
	if len(pods) == 0 {
		return "", 0, fmt.Errorf("the Service %s has no ready pod", service.Name)
	}
	i := rand.IntN(len(pods))
	return pods[i], ports[i], nil
}

// forward gives up with ctx, which the negotiation itself does not.
func (h *Host) forward(ctx context.Context, pod client.ObjectKey, port int32) (net.Conn, error) {
	type result struct {
		connection net.Conn
		err        error
	}
	done := make(chan result)
	go func() {
		connection, err := h.openStreams(ctx, pod, port)
		select {
		case done <- result{connection, err}:
		case <-ctx.Done():
			if err == nil {
				connection.Close()
			}
		}
	}()
	select {
	case r := <-done:
		return r.connection, r.err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func (h *Host) openStreams(ctx context.Context, pod client.ObjectKey, port int32) (net.Conn, error) {
	transport, upgrader, err := spdy.RoundTripperFor(h.Member.Config)
	if err != nil {
		return nil, err
	}
	url := h.Clientset.CoreV1().RESTClient().Post().Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("portforward").URL()
	url.RawQuery = "" // It has the client's timeout for plain requests.
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url.String(), nil)
	if err != nil {
		return nil, err
	}
	streams, _, err := spdy.NegotiateStreaming(upgrader, &http.Client{Transport: transport, CheckRedirect: h.Member.HTTP.CheckRedirect}, request, portForwardProtocol)
	if err != nil {
		return nil, err
	}
	open := func(kind string) (io.ReadWriteCloser, error) {
		headers := http.Header{}
		headers.Set(corev1.StreamType, kind)
		headers.Set(corev1.PortHeader, strconv.Itoa(int(port)))
		headers.Set(corev1.PortForwardRequestIDHeader, "0")
		return streams.CreateStream(headers)
	}
	var data io.ReadWriteCloser
	complaints, err := open(corev1.StreamTypeError)
	if err == nil {
		data, err = open(corev1.StreamTypeData)
	}
	if err != nil {
		streams.Close()
		return nil, err
	}
	complaints.Close() // Only for writing.
	return splice(h.session, data, complaints, streams), nil
}

// forwarded is one end of a pipe, which has the deadlines that a stream lacks.
type forwarded struct {
	net.Conn
	// failure is what the member's runtime has said, as when nothing listens at the port.
	failure atomic.Pointer[error]
}

func (f *forwarded) Read(p []byte) (int, error) {
	n, err := f.Conn.Read(p)
	return n, f.explain(err)
}

func (f *forwarded) Write(p []byte) (int, error) {
	n, err := f.Conn.Write(p)
	return n, f.explain(err)
}

func (f *forwarded) explain(err error) error {
	if err == nil {
		return nil
	}
	return *cmp.Or(f.failure.Load(), &err)
}

// splice returns a connection that ends with session at the latest.
func splice(session context.Context, data io.ReadWriter, complaints io.Reader, streams io.Closer) net.Conn {
	const maxComplaint = 1000
	near, far := net.Pipe()
	connection := &forwarded{Conn: near}
	ctx, end := context.WithCancel(session)
	context.AfterFunc(ctx, func() {
		far.Close()
		streams.Close()
	})
	complained := make(chan struct{})
	go func() {
		defer close(complained)
		if text, _ := io.ReadAll(io.LimitReader(complaints, maxComplaint)); len(text) > 0 {
			connection.failure.Store(new(errors.New(condition.Clip(string(text), maxComplaint))))
		}
	}()
	go func() {
		defer end()
		_, _ = io.Copy(data, far) // Either end learns of a failure by being closed.
	}()
	go func() {
		defer end()
		_, _ = io.Copy(far, data)
		// The reason follows the end of the data.
		reason, cancel := context.WithTimeout(ctx, complaintPatience)
		defer cancel()
		select {
		case <-complained:
		case <-reason.Done():
		}
	}()
	return connection
}
