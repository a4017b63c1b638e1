package podpatch

import (
	"encoding/json"
	"strings"
	"testing"

	coreac "k8s.io/client-go/applyconfigurations/core/v1"

	"github.com/kubenest-io/kubenest/internal/podspec"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

func apply(kind v1alpha1.PatchType, patch string) (string, error) {
	container := podspec.Container("main", "image", "program").WithArgs("--a=b").
		WithEnv(podspec.FieldEnv("POD_IP", "status.podIP")).WithResources(podspec.Requests("1", "1Gi"))
	pod := podspec.Restricted().WithAutomountServiceAccountToken(false).WithContainers(container).
		WithVolumes(podspec.SecretVolume("keys", "own")).WithAffinity(coreac.Affinity().WithPodAntiAffinity(podspec.Apart(map[string]string{"app": "a"})))
	result, err := Apply(podspec.Template(map[string]string{"app": "a"}, "digest", pod), v1alpha1.Patch{Type: kind, Patch: patch})
	if err != nil {
		return "", err
	}
	text, err := json.Marshal(result)
	return string(text), err
}

func inMain(fields string) string { return "spec: {containers: [{name: main, " + fields + "}]}" }

func TestPatchesThatTune(t *testing.T) {
	for _, c := range []struct {
		kind        v1alpha1.PatchType
		patch, want string
	}{
		{"", inMain("env: [{name: GOGC, value: '50'}]"), `{"name":"GOGC","value":"50"},{"name":"POD_IP"`},
		{"", "apiVersion: v1\nkind: Pod\n" + inMain("resources: {limits: {cpu: 2}}"), `"limits":{"cpu":"2"},"requests":{"cpu":"1"`},
		{"", inMain("resources: {requests: null}"), `"resources":{}`},
		{"", "\ufeff---\r\nspec:\r\n  hostAliases:\r\n  - {ip: 192.0.2.1, hostnames: [a]}\r\n---\r\n", `"ip":"192.0.2.1"`},
		{v1alpha1.PatchMerge, "metadata: {labels: {custom.kosmos.io/team: a}}", `{"app":"a","custom.kosmos.io/team":"a"}`},
		{v1alpha1.PatchJSON, "- {op: replace, path: /spec/containers/0/imagePullPolicy, value: Always}", `"imagePullPolicy":"Always"`},
	} {
		if got, err := apply(c.kind, c.patch); err != nil || !strings.Contains(got, c.want) {
			t.Errorf("%q: got %s, %v; want %s", c.patch, got, err, c.want)
		}
	}
}

func wantRefused(t *testing.T, kind v1alpha1.PatchType, causes map[string]string) {
	t.Helper()
	for patch, cause := range causes {
		if _, err := apply(kind, patch); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%q: got %v, want a refusal with %q", patch, err, cause)
		}
	}
}

func TestPatchesThatGainPowerAreRefused(t *testing.T) {
	wantRefused(t, v1alpha1.PatchStrategic, map[string]string{
		"spec: {volumes: [{name: a, hostPath: {path: /srv}}]}":         "/spec/volumes/a/hostPath/path",
		"spec: {volumes: [{name: keys, secret: {secretName: other}}]}": "/spec/volumes/keys/secret/secretName",
		"spec: {automountServiceAccountToken: null}":                   "/spec/automountServiceAccountToken",
		"spec: {serviceAccountName: admin}":                            "/spec/serviceAccountName",
		"spec: {hostPID: true}":                                        "/spec/hostPID",
		"spec: {priorityClassName: system-node-critical}":              "/spec/priorityClassName",
		"spec: {securityContext: {$patch: replace}}":                   "/spec/securityContext",
		"spec: {initContainers: [{name: a, image: b}]}":                "/spec/initContainers/0/image",
		"spec: {containers: [{name: second, image: b}]}":               "/spec/containers/second/image",
		"spec: {nodeName: a}":                                          "use spec.controlPlane.placement",
		"spec: {affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: a}]}}}": "requiredDuring",
		"metadata: {labels: {app: other}}":                                            "use keys that start with custom.kosmos.io/",
		"metadata: {annotations: {k8s.v1.cni.cncf.io/networks: a}}":                   "k8s.v1.cni.cncf.io~1networks",
		inMain("image: other"):                                                        "/spec/containers/main/image",
		inMain("Image: other"):                                                        "/spec/containers/main/Image",
		inMain("args: [--c]"):                                                         "use extraArgs",
		inMain("securityContext: {privileged: true}"):                                 "privileged",
		inMain("envFrom: [{secretRef: {name: other}}]"):                               "envFrom",
		inMain("env: [{name: LD_PRELOAD, value: a}]"):                                 "LD_PRELOAD",
		inMain("env: [{name: TZ, valueFrom: {secretKeyRef: {name: other, key: a}}}]"): "secretKeyRef",
		inMain("livenessProbe: {exec: {command: [a]}}"):                               "livenessProbe/exec",
		inMain("resources: {limits: {example.com/gpu: 1}}"):                           "example.com~1gpu",
	})
	wantRefused(t, v1alpha1.PatchJSON, map[string]string{
		"- {op: copy, from: /spec/containers/0, path: /spec/containers/-}": "has main twice",
		"- {op: remove, path: /spec/containers/0/securityContext}":         "securityContext",
	})
}

func TestMalformedPatchesAreRefused(t *testing.T) {
	wantRefused(t, v1alpha1.PatchStrategic, map[string]string{
		"- a":                       "expected keys and values",
		"spec: {}\nspec: {}":        "already defined",
		"spec: {dnsConfig: {a: b}}": "not a Pod",
		"spec: {containers: [{name: [a]}, {name: [a]}]}":    "malformed",
		inMain("resources: {limits: {cpu: '1e999999999'}}"): "must be an amount",
	})
	wantRefused(t, v1alpha1.PatchJSON, map[string]string{
		"spec: {}": "expected a list",
		"- {op: add, path: /spec/containers/-, value: {imagePullPolicy: Always}}": "has no name",
		"- {op: remove, path: /a/b}": "/a/b",
		strings.Repeat("- {op: copy, from: /spec, path: /spec/containers/-}\n", 40): "limit",
	})
}
