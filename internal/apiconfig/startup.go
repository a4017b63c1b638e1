package apiconfig

import (
	"cmp"
	"encoding/json"
	"errors"
	"path"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	apiserverv1 "k8s.io/apiserver/pkg/apis/apiserver/v1"
	apiserverv1beta1 "k8s.io/apiserver/pkg/apis/apiserver/v1beta1"
	"k8s.io/apiserver/pkg/apis/audit"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"
	auditvalidation "k8s.io/apiserver/pkg/apis/audit/validation"

	"github.com/kubenest-io/kubenest/internal/podspec"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// Startup holds the files that an API server reads only when it starts, and the flags that go with them.
type Startup struct {
	Flags podspec.Flags
	Files Files

	dir string
}

// NewStartup sets up Pod Security, audit and tracing, for files in dir.
func NewStartup(settings v1alpha1.APIServer, secrets Secrets, dir string) (Startup, error) {
	s := Startup{Flags: podspec.Flags{}, Files: Files{}, dir: dir}
	return s, errors.Join(s.podSecurity(settings.Admission.PodSecurity), s.audit(settings.Audit, secrets), s.tracing(settings.Tracing))
}

func (s Startup) add(flag, file string, content []byte) {
	s.Flags[flag], s.Files[file] = path.Join(s.dir, file), content
}

func (s Startup) addObject(flag, file string, object runtime.Object) error {
	content, err := json.Marshal(object)
	s.add(flag, file, content)
	return err
}

// podSecurityConfiguration spares the operator a module for the sake of one type.
type podSecurityConfiguration struct {
	metav1.TypeMeta `json:",inline"`
	Defaults        map[string]string   `json:"defaults"`
	Exemptions      map[string][]string `json:"exemptions"`
}

func (s Startup) podSecurity(settings *v1alpha1.PodSecurity) error {
	if settings == nil {
		return nil
	}
	defaults := map[string]string{}
	for mode, level := range map[string]v1alpha1.PodSecurityLevel{"enforce": settings.Enforce, "audit": settings.Audit, "warn": settings.Warn} {
		defaults[mode], defaults[mode+"-version"] = cmp.Or(string(level), "privileged"), cmp.Or(settings.Version, "latest")
	}
	plugin, err := json.Marshal(podSecurityConfiguration{
		TypeMeta:   metav1.TypeMeta{APIVersion: "pod-security.admission.config.k8s.io/v1", Kind: "PodSecurityConfiguration"},
		Defaults:   defaults,
		Exemptions: map[string][]string{"namespaces": sets.List(sets.New(settings.ExemptNamespaces...).Insert(metav1.NamespaceSystem))},
	})
	if err != nil {
		return err
	}
	return s.addObject("admission-control-config-file", "admission.json", &apiserverv1.AdmissionConfiguration{
		TypeMeta: metav1.TypeMeta{APIVersion: apiserverv1.SchemeGroupVersion.String(), Kind: "AdmissionConfiguration"},
		Plugins:  []apiserverv1.AdmissionPluginConfiguration{{Name: "PodSecurity", Configuration: &runtime.Unknown{Raw: plugin}}},
	})
}

var defaultAuditPolicy = v1alpha1.AuditPolicy{
	OmitStages: []auditv1.Stage{auditv1.StageRequestReceived},
	Rules: []auditv1.PolicyRule{
		{Level: auditv1.LevelNone, NonResourceURLs: []string{"/healthz*", "/livez*", "/readyz*"}},
		{Level: auditv1.LevelMetadata},
	},
}

func (s Startup) audit(settings *v1alpha1.Audit, secrets Secrets) error {
	if settings == nil {
		return nil
	}
	at, body := root.Child("audit"), cmp.Or(settings.Policy, &defaultAuditPolicy)
	policy := &auditv1.Policy{
		TypeMeta: metav1.TypeMeta{APIVersion: auditv1.SchemeGroupVersion.String(), Kind: "Policy"},
		Rules:    body.Rules, OmitStages: body.OmitStages, OmitManagedFields: body.OmitManagedFields,
	}
	var internal audit.Policy
	if err := auditv1.Convert_v1_Policy_To_audit_Policy(policy, &internal, nil); err != nil {
		return err
	}
	if err := under(at.Child("policy"), auditvalidation.ValidatePolicy(&internal)); err != nil {
		return err
	}
	if settings.Stdout {
		s.Flags["audit-log-path"] = "-"
	}
	if settings.Webhook != nil {
		kubeconfig, err := secrets.kubeconfig(at.Child("webhook"), *settings.Webhook)
		if err != nil {
			return err
		}
		s.add("audit-webhook-config-file", "audit-webhook.conf", kubeconfig)
	}
	return s.addObject("audit-policy-file", "audit-policy.json", policy)
}

func (s Startup) tracing(settings *v1alpha1.Tracing) error {
	if settings == nil {
		return nil
	}
	config := &apiserverv1beta1.TracingConfiguration{TypeMeta: typeMeta("TracingConfiguration")}
	config.Endpoint, config.SamplingRatePerMillion = &settings.Endpoint, &settings.SamplingRatePerMillion
	return s.addObject("tracing-config-file", "tracing.json", config)
}
