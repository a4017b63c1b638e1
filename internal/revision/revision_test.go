package revision

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	coreac "k8s.io/client-go/applyconfigurations/core/v1"

	"github.com/kubenest-io/kubenest/internal/podspec"
	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/internal/tenant/tenanttest"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wanted(t *testing.T, part tenant.Part, controlPlane string) (*Revision, error) {
	t.Helper()
	return Wanted(tenanttest.New(t, "t1", "controlPlane: {"+controlPlane+"}"), part, nil)
}

func base() *coreac.PodTemplateSpecApplyConfiguration {
	return podspec.Template(nil, "digest", coreac.PodSpec().WithContainers(
		podspec.Container("kube-apiserver", "image", "program").WithArgs("--enable-admission-plugins=NodeRestriction", "--tls-min-version=VersionTLS12")))
}

func TestAStoredRevisionGivesTheSamePod(t *testing.T) {
	r, err := wanted(t, tenant.PartAPIServer, `featureGates: {B: false, A: true}, patches: [{target: kube-apiserver, patch: "spec: {dnsConfig: {searches: [a]}}"}],
		apiServer: {admission: {enablePlugins: [Y1, X]}, tls: {minVersion: VersionTLS13}, audit: {stdout: true},
			extraArgs: [--feature-gates=C=true], resources: {limits: {memory: 1Gi}}}`)
	must(t, err)
	untouched := base()
	template, err := r.Over(untouched)
	must(t, err)
	want := []string{
		"--enable-admission-plugins=NodeRestriction", "--audit-log-path=-", "--audit-policy-file=" + filesDir + "/audit-policy.json",
		"--enable-admission-plugins=X,Y1", "--feature-gates=A=true,B=false", "--tls-min-version=VersionTLS13", "--feature-gates=C=true",
	}
	if diff := cmp.Diff(want, template.Spec.Containers[0].Args) + cmp.Diff(base(), untouched); diff != "" {
		t.Error(diff)
	}

	data := r.Secrets()[0].Data
	loaded, err := Load(r.names, r.part, r.ID, data)
	must(t, err)
	again, err := loaded.Over(base())
	must(t, err)
	if diff := cmp.Diff(template, again); diff != "" {
		t.Error(diff)
	}
	edited := maps.Clone(data)
	edited[settingsFile] = []byte(`{"format":1,"args":["--token-auth-file=/a"]}`)
	if _, err := Load(r.names, r.part, r.ID, edited); err == nil {
		t.Error("an edited Secret was loaded")
	}
}

func TestAPatchTakesThePlaceOfTheDefaultHeadroom(t *testing.T) {
	variable := func(name, value string) *coreac.EnvVarApplyConfiguration {
		return coreac.EnvVar().WithName(name).WithValue(value)
	}
	for patch, want := range map[string]string{
		`type: json, patch: "[{op: add, path: /spec/containers/0/env/-, value: {name: GOGC, value: '80'}}]"`: "80",
		`patch: "spec: {containers: [{name: kube-apiserver, env: [{name: GOGC, value: '90'}]}]}"`:            "90",
		`patch: "spec: {dnsConfig: {searches: [a]}}"`:                                                        "50",
	} {
		r, err := wanted(t, tenant.PartAPIServer, "patches: [{target: kube-apiserver, "+patch+"}]")
		must(t, err)
		pod := base()
		pod.Spec.Containers[0].WithEnv(variable("POD_IP", "a"), variable(podspec.HeadroomVariable, "50"))
		pod, err = r.Over(pod)
		must(t, err)
		var got []string
		for _, set := range pod.Spec.Containers[0].Env {
			if isHeadroom(set) {
				got = append(got, *set.Value)
			}
		}
		if len(got) != 1 || got[0] != want {
			t.Errorf("%s gives %v, want %s", patch, got, want)
		}
	}
}

func TestNoPatchReordersTheContainers(t *testing.T) {
	for _, patch := range []string{
		`patch: "spec: {containers: [{name: tunnel, imagePullPolicy: Always}, {name: kube-apiserver, imagePullPolicy: Always}]}"`,
		`type: json, patch: "[{op: move, from: /spec/containers/1, path: /spec/containers/0}]"`,
	} {
		r, err := wanted(t, tenant.PartAPIServer, "patches: [{target: kube-apiserver, "+patch+"}]")
		must(t, err)
		pod := base()
		pod.Spec.WithContainers(podspec.Container("tunnel", "other", "program"))
		pod, err = r.Over(pod)
		must(t, err)
		if first := *pod.Spec.Containers[0].Name; first != "kube-apiserver" {
			t.Errorf("%s puts %s first", patch, first)
		}
	}
}

func TestOthersSettingsMakeNoRevision(t *testing.T) {
	r, err := wanted(t, tenant.PartScheduler, "scheduler: {replicas: 2}, apiServer: {extraArgs: [--v=2]}, patches: [{target: etcd, patch: a}]")
	must(t, err)
	if r.ID != Default || len(r.Secrets()) > 0 {
		t.Errorf("got the revision %s", r.ID)
	}
}

func TestRefusedFlags(t *testing.T) {
	for part, causes := range map[tenant.Part]map[string]string{
		tenant.PartAPIServer: {
			"apiServer: {extraArgs: [--v=2, --token-auth-file=/a]}":                                     "apiServer.extraArgs[1]: Forbidden: --token-auth-file",
			"apiServer: {extraArgs: [--enable-logs-handler]}":                                           "--enable-logs-handler",
			"apiServer: {extraArgs: [--oidc-client-id=a]}":                                              "use spec.controlPlane.apiServer.authentication",
			"apiServer: {extraArgs: [--audit-log-path=/a]}":                                             "use spec.controlPlane.apiServer.audit",
			"apiServer: {extraArgs: [--tls-min-version=VersionTLS12], tls: {minVersion: VersionTLS13}}": "use one of them",
		},
		tenant.PartControllerManager: {"controllerManager: {extraArgs: [--flex-volume-plugin-dir=/a]}": "--flex-volume-plugin-dir"},
		tenant.PartScheduler:         {"scheduler: {extraArgs: [--event-ttl=1h]}": "for kube-scheduler"},
	} {
		for spec, cause := range causes {
			if _, err := wanted(t, part, spec); err == nil || !strings.Contains(err.Error(), cause) {
				t.Errorf("%s: got %v, want %q", spec, err, cause)
			}
		}
	}
}

func TestAllowedFlagsExistAndNameNoFile(t *testing.T) {
	reachesOut := regexp.MustCompile(`(^|-)(file|filepath|path|dir|config|kubeconfig|manifest|socket|endpoint|address|port|cert|key)$`)
	for _, target := range []v1alpha1.PatchTarget{v1alpha1.TargetAPIServer, v1alpha1.TargetControllerManager, v1alpha1.TargetScheduler} {
		flags, err := allowedFlags(target)
		must(t, err)
		for _, flag := range flags {
			// --runtime-config lists API groups.
			if reachesOut.MatchString(flag) && flag != "runtime-config" {
				t.Errorf("%s may have --%s", target, flag)
			}
		}
	}
	help, err := exec.CommandContext(t.Context(), filepath.Join(os.Getenv("KUBEBUILDER_ASSETS"), "kube-apiserver"), "--help").Output()
	must(t, err)
	flags, err := allowedFlags(v1alpha1.TargetAPIServer)
	must(t, err)
	for _, flag := range flags {
		if !regexp.MustCompile(`(?m)^ +(-\w, )?--` + flag + `\s`).Match(help) {
			t.Errorf("kube-apiserver has no --%s", flag)
		}
	}
}
