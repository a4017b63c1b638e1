// Package pods holds every pod that Kubenest makes to the restricted Pod Security level, but for the exceptions named here.
package pods

import (
	"encoding/json"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	coreac "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/pod-security-admission/api"
	"k8s.io/pod-security-admission/policy"
)

// The checks' own names for what they forbid.
const (
	hostNamespaces = "host namespaces"
	hostPort       = "hostPort"
	privileged     = "privileged"
	escalation     = "allowPrivilegeEscalation != false"
	capabilities   = "unrestricted capabilities"
	volumeTypes    = "restricted volume types"
	mayBeRoot      = "runAsNonRoot != true"
	root           = "runAsUser=0"
	seccomp        = "seccompProfile"
)

type exception struct {
	breaks []string
	reason string
}

// exceptions are in docs/security.md too.
var exceptions = map[string]exception{
	"hostNetwork apiserver":          {[]string{hostNamespaces, hostPort}, "its address is a port of its node"},
	"kubenest-host-cloud-controller": {[]string{hostNamespaces, hostPort}, "the host's pod network may be waiting for it"},
	"konnectivity-agent":             {[]string{hostNamespaces}, "logs and exec must work while the pod network does not"},
	"node-local-dns":                 {[]string{hostNamespaces, mayBeRoot, root}, "it binds port 53 of the machine, which not every CoreDNS image can as another user"},
	"keepalived":                     {[]string{hostNamespaces, capabilities, mayBeRoot, root}, "it adds an address to the machine and speaks VRRP"},
	"clusterlink-agent":              {[]string{hostNamespaces, capabilities, mayBeRoot, root}, "it makes the machine's tunnels, routes and rules"},
	"kube-proxy": {
		[]string{hostNamespaces, privileged, escalation, capabilities, volumeTypes, mayBeRoot, seccomp},
		"it writes the machine's packet filter and kernel settings",
	},
	"node-agent-installer": {
		[]string{hostNamespaces, privileged, escalation, capabilities, mayBeRoot, root, seccomp},
		"one step enters the machine to install a service",
	},
}

// Audit fails unless the pod breaks exactly those rules that its name has an exception for, so that none outlives its need.
func Audit(t *testing.T, name string, pod corev1.PodTemplateSpec) {
	t.Helper()
	evaluator, err := policy.NewEvaluator(policy.DefaultChecks(), nil)
	if err != nil {
		t.Fatal(err)
	}
	spec := pod.Spec.DeepCopy()
	for _, container := range spec.Containers {
		for i := range container.Ports {
			// The API server does this before admission.
			if port := &container.Ports[i]; spec.HostNetwork {
				port.HostPort = port.ContainerPort
			}
		}
	}
	result := policy.AggregateCheckResults(evaluator.EvaluatePod(api.LevelVersion{Level: api.LevelRestricted, Version: api.LatestVersion()}, &pod.ObjectMeta, spec))
	allowed := exceptions[name]
	if !slices.Equal(slices.Sorted(slices.Values(result.ForbiddenReasons)), slices.Sorted(slices.Values(allowed.breaks))) {
		t.Errorf("%s breaks %q, and is excused %q (%s)", name, result.ForbiddenDetail(), allowed.breaks, allowed.reason)
	}
}

// Of returns the pod that an apply configuration gives.
func Of(t *testing.T, template *coreac.PodTemplateSpecApplyConfiguration) (pod corev1.PodTemplateSpec) {
	t.Helper()
	content, err := json.Marshal(template)
	if err == nil {
		err = json.Unmarshal(content, &pod)
	}
	if err != nil {
		t.Fatal(err)
	}
	return pod
}
