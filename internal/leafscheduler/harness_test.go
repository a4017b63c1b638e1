package leafscheduler_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/kubenest-io/kubenest/internal/apitest"
	"github.com/kubenest-io/kubenest/internal/cli"
	"github.com/kubenest-io/kubenest/internal/leafscheduler"
	"github.com/kubenest-io/kubenest/internal/porttest"
	"github.com/kubenest-io/kubenest/internal/tree/treetest"
)

var must = treetest.Must

// root is an API server with the module installed. The extender runs in the test, with the rights that the chart gives it.
type root struct {
	*apitest.Server
	options leafscheduler.Options
	stop    func()
	owner   *testing.T
}

func install(t *testing.T) *root {
	t.Setenv("KUBECACHEDIR", t.TempDir())
	r := &root{Server: apitest.Start(t), stop: func() {}, owner: t}
	r.create(t, "storage.k8s.io/v1", "StorageClass", "metadata: {name: standard, annotations: {storageclass.kubernetes.io/is-default-class: 'true'}}, provisioner: example.com/disk")
	r.kosmosctl(t, "install --module scheduler --wait-time 0 --version dev")
	admission := porttest.Free(t)
	r.options = leafscheduler.Options{Namespace: "kosmos-system", AdmissionAddress: admission.String(), ExtenderAddress: porttest.Free(t).String(), ProbeAddress: porttest.Free(t).String()}

	// The API server still checks the certificate for the Service's name.
	service := &corev1.Service{ObjectMeta: r.named()}
	treetest.Change(t, r.Server, service, func() {
		service.Spec = corev1.ServiceSpec{Type: corev1.ServiceTypeExternalName, ExternalName: "127.0.0.1"}
	})
	hooks := &admissionregistrationv1.MutatingWebhookConfiguration{ObjectMeta: r.named()}
	treetest.Change(t, r.Server, hooks, func() { hooks.Webhooks[0].ClientConfig.Service.Port = new(int32(admission.Port())) })
	t.Cleanup(func() { r.stop() })
	return r
}

func (r *root) named() metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: "kosmos-system", Name: leafscheduler.Name}
}

func (r *root) kosmosctl(t *testing.T, line string) {
	t.Helper()
	streams, _, _, said := genericiooptions.NewTestIOStreams()
	if cli.Run(t.Context(), append(strings.Fields(line), "--kubeconfig", r.Kubeconfig), streams) != 0 {
		t.Fatalf("kosmosctl %s:\n%s", line, said)
	}
}

// run starts the extender anew, and waits until it is ready.
func (r *root) run(t *testing.T) {
	r.stop()
	config := rest.CopyConfig(r.Config)
	config.Impersonate.UserName = "system:serviceaccount:kosmos-system:" + leafscheduler.Name
	ctx, cancel := context.WithCancel(r.owner.Context())
	var running sync.WaitGroup
	options := r.options
	running.Go(func() {
		if err := leafscheduler.Run(ctx, config, options); err != nil {
			r.owner.Errorf("the extender has failed: %v", err)
		}
	})
	r.stop = func() { cancel(); running.Wait() }
	treetest.Eventually(t, "the extender is ready", func() error {
		return call(t, http.MethodGet, options.ProbeAddress+"/readyz", nil, nil)
	})
}

// call sends and reads JSON, if there is any.
func call(t *testing.T, method, address string, question, answer any) error {
	body, err := json.Marshal(question)
	must(t, err)
	request, err := http.NewRequestWithContext(t.Context(), method, "http://"+address, bytes.NewReader(body))
	must(t, err)
	response, err := (&http.Client{Transport: &http.Transport{DisableKeepAlives: true}}).Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if body, err = io.ReadAll(response.Body); err != nil || response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s (%w)", response.Status, body, err)
	}
	if answer == nil {
		return nil
	}
	return json.Unmarshal(body, answer)
}

// try creates an object from the inside of a YAML flow mapping, untyped as kubectl would.
func (r *root) try(t *testing.T, apiVersion, kind, body string, options ...client.CreateOption) (*unstructured.Unstructured, error) {
	t.Helper()
	object := &unstructured.Unstructured{}
	must(t, yaml.Unmarshal(fmt.Appendf(nil, "{apiVersion: %s, kind: %s, %s}", apiVersion, kind, body), object))
	if object.GetNamespace() == "" {
		object.SetNamespace(metav1.NamespaceDefault)
	}
	return object, r.Client.Create(t.Context(), object, append(options, client.FieldValidation("Strict"))...)
}

func (r *root) create(t *testing.T, apiVersion, kind, body string) *unstructured.Unstructured {
	t.Helper()
	object, err := r.try(t, apiVersion, kind, body)
	must(t, err)
	return object
}

// admit returns a pod as it would be stored.
func (r *root) admit(t *testing.T, metadata, spec string) *corev1.Pod {
	t.Helper()
	object, err := r.try(t, "v1", "Pod", fmt.Sprintf("metadata: {%s}, spec: {containers: [{name: c, image: c}], %s}", metadata, spec), client.DryRunAll)
	must(t, err)
	pod := &corev1.Pod{}
	must(t, runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, pod))
	return pod
}
