package cloudcontroller

import (
	"fmt"
	"io"
	"net"
	"net/netip"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	cloudproviderapi "k8s.io/cloud-provider/api"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/cloud"
	"github.com/kubenest-io/kubenest/test/cloudsim"
)

const servicePort = 8080

func named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: namespace, Name: name} }

func (w *world) create(object client.Object) {
	w.Helper()
	must(w.T, w.server.Client.Create(w.Context(), object))
}

func (w *world) patch(object client.Object, patch string) {
	w.Helper()
	must(w.T, w.server.Client.Patch(w.Context(), object, client.RawPatch(types.MergePatchType, []byte(patch))))
}

// read refreshes an object, and tells whether it exists.
func (w *world) read(object client.Object) bool {
	err := w.server.Client.Get(w.Context(), client.ObjectKeyFromObject(object), object)
	must(w.T, client.IgnoreNotFound(err))
	return !apierrors.IsNotFound(err)
}

func (w *world) remove(object client.Object) {
	w.Helper()
	must(w.T, w.server.Client.Delete(w.Context(), object))
}

func (w *world) gone(object client.Object) {
	w.Helper()
	w.until("exists=false", func() string { return fmt.Sprint(object.GetName(), " exists=", w.read(object)) })
}

// events returns a line for each event of an object, or with nil of any.
func (w *world) events(object client.Object) string {
	var list corev1.EventList
	var options []client.ListOption
	if object != nil {
		options = append(options, client.MatchingFields{"involvedObject.uid": string(object.GetUID())})
	}
	must(w.T, w.server.Client.List(w.Context(), &list, options...))
	var lines strings.Builder
	for _, event := range list.Items {
		fmt.Fprintf(&lines, "%s %s: %s\n", event.InvolvedObject.Name, event.Reason, event.Message)
	}
	return lines.String()
}

func (w *world) told(object client.Object, want string) {
	w.Helper()
	w.until(want, func() string { return w.events(object) })
}

// boot makes an instance.
func (w *world) boot(name string) cloud.Machine {
	addresses := []netip.Addr{w.network.NewHost()}
	w.machines[name] = cloud.Machine{Name: name, Addresses: addresses, ProviderID: w.AddMachine(cloudsim.Machine{Name: name, Addresses: addresses})}
	return w.machines[name]
}

// lend lists a machine by its address alone.
func (w *world) lend(machine cloud.Machine) {
	machine.ProviderID = ""
	w.document.Machines = append(w.document.Machines, machine)
	w.publish()
}

// register makes a ready Node that waits for the cloud, and says that it has this address.
func (w *world) register(name, podCIDR string, address netip.Addr, providerID string) *corev1.Node {
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: map[string]string{cloudproviderapi.AnnotationAlphaProvidedIPAddr: address.String()}},
		Spec: corev1.NodeSpec{
			PodCIDR: podCIDR, ProviderID: providerID,
			Taints: []corev1.Taint{{Key: cloudproviderapi.TaintExternalCloudProvider, Value: "true", Effect: corev1.TaintEffectNoSchedule}},
		},
		Status: corev1.NodeStatus{
			NodeInfo:   corev1.NodeSystemInfo{Architecture: "arm64"},
			Addresses:  []corev1.NodeAddress{{Type: corev1.NodeHostName, Address: name}},
			Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
		},
	}
	w.create(node)
	return node
}

// join gives the tenant a machine, as the operator does.
func (w *world) join(name string) *corev1.Node {
	machine := w.boot(name)
	w.lend(machine)
	return w.register(name, fmt.Sprintf("10.244.%d.0/24", len(w.machines)), machine.Addresses[0], "")
}

func (w *world) setReady(node *corev1.Node, status corev1.ConditionStatus) {
	patch := fmt.Appendf(nil, `{"status":{"conditions":[{"type":"Ready","status":%q}]}}`, status)
	must(w.T, w.server.Client.Status().Patch(w.Context(), node, client.RawPatch(types.StrategicMergePatchType, patch)))
}

// expose makes a Service, on whose node ports every instance says its own name and the Service's.
func (w *world) expose(name string, edits ...func(*corev1.Service)) *corev1.Service {
	service := &corev1.Service{ObjectMeta: named(name), Spec: corev1.ServiceSpec{
		Type: corev1.ServiceTypeLoadBalancer, Ports: []corev1.ServicePort{{Port: servicePort}},
	}}
	// A floating address would lead every Service to the same port of a machine on loopback.
	service.Annotations = map[string]string{"service.beta.kubernetes.io/azure-disable-load-balancer-floating-ip": "true"}
	for _, edit := range edits {
		edit(service)
	}
	w.create(service)
	for _, machine := range w.machines {
		go greet(w.listen(fmt.Sprint(machine.Addresses[0], ":", service.Spec.Ports[0].NodePort)), name+"@"+machine.Name)
	}
	return service
}

func greet(listener net.Listener, greeting string) {
	for {
		connection, err := listener.Accept()
		if err != nil {
			return
		}
		fmt.Fprint(connection, greeting)
		connection.Close()
	}
}

// call returns what a client on the Internet gets from a Service.
func (w *world) call(service *corev1.Service) string {
	if !w.read(service) || len(service.Status.LoadBalancer.Ingress) == 0 {
		return "no address"
	}
	connection, err := cloudsim.TCP.Dialer(w.network.Outsider(1)).DialContext(w.Context(), "tcp", fmt.Sprint(service.Status.LoadBalancer.Ingress[0].IP, ":", servicePort))
	if err != nil {
		return err.Error()
	}
	defer connection.Close()
	must(w.T, connection.SetDeadline(time.Now().Add(2*time.Second)))
	answer, err := io.ReadAll(connection)
	if err != nil {
		return err.Error()
	}
	return string(answer)
}

// answers waits for a Service to be answered by a machine, or with "" by any.
func (w *world) answers(service *corev1.Service, machine string) {
	w.Helper()
	w.until(service.Name+"@"+machine, func() string { return w.call(service) })
}

func (w *world) holds(addresses, routes int) {
	w.Helper()
	const format = "%d addresses and %d routes."
	w.until(fmt.Sprintf(" "+format, addresses, routes), func() string { return fmt.Sprintf(" "+format, w.addresses(), w.routes()) })
}

// awaitResyncs returns when so many have begun and ended.
func (w *world) awaitResyncs(n int64) {
	w.Helper()
	goal := w.prunes.Load() + n + 1
	w.until("true", func() string { return fmt.Sprint(w.prunes.Load() >= goal) })
}
