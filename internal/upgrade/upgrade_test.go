package upgrade_test

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/internal/upgrade"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

func read[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := yaml.UnmarshalStrict([]byte("{"+text+"}"), &value); err != nil {
		t.Fatal(err)
	}
	return value
}

func TestTarget(t *testing.T) {
	const (
		resting   = "apiServer: v1.32.5, addons: v1.32.5"
		checking  = resting + ", from: v1.32.5, to: v1.33.99"
		committed = "apiServer: v1.33.4, addons: v1.33.4, from: v1.32.5, to: v1.33.4"
	)
	for _, c := range []struct{ status, asked, want, refusal string }{
		{resting, "", "v1.32.5", ""},
		{resting, "v1.32.10", "v1.32.10", ""},
		{resting, "v1.32.5-fix.1", "v1.32.5-fix.1", ""},
		{resting, "v1.33.0", "v1.33.0", ""},
		{resting, "v1.32.4", "v1.32.5", "v1.32.4 is older than v1.32.5"},
		{resting, "v1.31.9", "v1.32.5", "is older"},
		{resting, "v1.34.0", "v1.32.5", "go to v1.33 first"},
		{checking, "", "v1.32.5", ""},
		{checking, "v1.33.4", "v1.33.4", ""},
		{committed, "", "v1.33.4", ""},
		{committed, "v1.32.5", "v1.33.4", "is older"},
		{committed, "v1.33.5", "v1.33.5", ""},
		{committed, "v1.34.3", "v1.33.4", ""},
	} {
		got, err := upgrade.Target(c.asked, read[v1alpha1.UpgradeStatus](t, c.status))
		if got != c.want || (err == nil) != (c.refusal == "") || err != nil && !strings.Contains(err.Error(), c.refusal) {
			t.Errorf("%q with {%s}: got %s, %v", c.asked, c.status, got, err)
		}
	}
}

const to = "v1.34.3"

// machines reads words such as "a:down,fetched". A machine is a Ready one with an older kubelet unless it says otherwise.
func machines(text string) (all []upgrade.Machine) {
	for word := range strings.FieldsSeq(text) {
		name, traits, _ := strings.Cut(word, ":")
		m := upgrade.Machine{Name: name, TenantKubelet: v1alpha1.TenantKubelet{Version: "v1.33.4", Architecture: "amd64"}}
		for trait := range strings.SplitSeq(traits, ",") {
			switch {
			case trait == "down":
				m.Down = "silent"
			case trait == "fetched":
				m.Downloaded = to
			case trait == "restarting":
				m.Step = &metav1.Condition{Reason: upgrade.ReasonRestarting}
			case trait == "arm64":
				m.Architecture = trait
			case trait == "oldAgent":
				m.OldAgent = true
			case strings.HasPrefix(trait, "v1."):
				m.Version = trait
			}
		}
		all = append(all, m)
	}
	return all
}

func TestOneMachineAtATime(t *testing.T) {
	for _, c := range []struct{ machines, before, want string }{
		{"a b", "", "a"},
		{"a b", "b", "b"},
		{"a b", "gone", "a"},
		{"a:v1.34.3 b", "a", "b"},
		{"a:v1.34.3,restarting b", "a", "a"},
		{"a:v1.34.9 b:v1.34.3+vendor", "", ""},
		{"a:down b", "", "b"},
		{"a:down b", "a", "b"},
		{"a:down,fetched b", "a", "a"},
		{"a:down,restarting b", "a", "a"},
		{"a:down b:v1.34.3", "b", ""},
	} {
		if got, _ := upgrade.Turn(machines(c.machines), to, []string{c.before}); got.Name != c.want {
			t.Errorf("%s after %q: got %q, want %q", c.machines, c.before, got.Name, c.want)
		}
	}
}

func TestALiveMachineOfEachArchitectureTriesTheDownload(t *testing.T) {
	var got []string
	for _, scout := range upgrade.Scouts(machines("a:down b:v1.34.3 c d e:arm64 f:arm64"), to) {
		got = append(got, scout.Name)
	}
	if !slices.Equal(got, []string{"c", "e"}) {
		t.Errorf("got %v", got)
	}
}

func TestBlockers(t *testing.T) {
	lent := machines("a:v1.31.0 b:v1.30.9 c:oldAgent d:oldAgent,v1.34.3")
	nodes := map[string]string{"b": "v1.30.9", "own": "v1.30.1", "fine": "v1.31.1", "silent": ""}
	for policy, want := range map[v1alpha1.KubeletPolicy][]string{
		"":                     {"v1.30.9 of b", "node-agent of c is too old", "v1.30.1 of own"},
		v1alpha1.KubeletsNever: {"v1.30.9 of b", "v1.30.1 of own"},
	} {
		if got := upgrade.Blockers(lent, nodes, to, policy); !slices.EqualFunc(got, want, strings.Contains) {
			t.Errorf("%q: got %q, want %q", policy, got, want)
		}
	}
}

func TestATrialGetsTheFlagsAndNothingToWorkWith(t *testing.T) {
	programs := []upgrade.Program{{Image: "new", Pod: read[corev1.PodSpec](t, `hostNetwork: true, imagePullSecrets: [{name: pull}], volumes: [{name: keys}],
		containers: [{name: api, image: old, args: [--a=1], ports: [{containerPort: 1}], volumeMounts: [{name: keys, mountPath: /k}]}, {name: tunnel}]`)}}
	names := tenant.Names{Namespace: "team", Name: strings.Repeat("a", 40)}
	job := upgrade.Trial(names, programs, "n1")
	pod := job.Spec.Template.Spec
	if c := pod.Containers[0]; len(pod.Containers) != 1 || c.Image != "new" || !slices.Equal(c.Args, []string{"--a=1", "--version"}) || len(pod.ImagePullSecrets) != 1 ||
		pod.HostNetwork || len(pod.Volumes)+len(c.VolumeMounts)+len(c.Ports) > 0 || *pod.AutomountServiceAccountToken {
		t.Errorf("got %+v", pod)
	}
	if len(job.Name) > 63 || job.Name != upgrade.Trial(names, programs, "n1").Name || job.Name == upgrade.Trial(names, programs, "n2").Name {
		t.Errorf("the name %s must be short, and follow the content", job.Name)
	}
}
