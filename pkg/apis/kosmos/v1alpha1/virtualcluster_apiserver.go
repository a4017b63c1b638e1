package v1alpha1

import (
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"
)

// APIServer tunes kube-apiserver.
type APIServer struct {
	Component `json:",inline"`

	// authentication adds ways to log in. A change needs no restart.
	// +optional
	Authentication Authentication `json:"authentication,omitzero"`

	// authorization adds authorizers to Node and RBAC. A change needs no restart.
	// +optional
	Authorization Authorization `json:"authorization,omitzero"`

	// admission chooses admission plugins and the defaults of Pod Security.
	// +optional
	Admission Admission `json:"admission,omitzero"`

	// audit records requests.
	// +optional
	Audit *Audit `json:"audit,omitempty"`

	// tracing sends spans to an OpenTelemetry collector.
	// +optional
	Tracing *Tracing `json:"tracing,omitempty"`

	// tls restricts what clients may negotiate.
	// +optional
	TLS TLS `json:"tls,omitzero"`
}

// Admission tunes the admission plugins.
// +kubebuilder:validation:XValidation:rule="!has(self.enablePlugins) || !has(self.disablePlugins) || !self.disablePlugins.exists(p, p in self.enablePlugins)",fieldPath=".disablePlugins",message="names a plugin that is in enablePlugins too"
// +kubebuilder:validation:XValidation:rule="!has(self.podSecurity) || !has(self.disablePlugins) || !('PodSecurity' in self.disablePlugins)",fieldPath=".podSecurity",message="has no effect while PodSecurity is in disablePlugins"
type Admission struct {
	// enablePlugins run besides Kubernetes's default plugins and NodeRestriction.
	// +kubebuilder:validation:MaxItems=64
	// +listType=set
	// +optional
	EnablePlugins []AdmissionPlugin `json:"enablePlugins,omitempty"`

	// disablePlugins are default plugins to turn off.
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:XValidation:rule="!('NodeRestriction' in self)",message="NodeRestriction cannot be turned off"
	// +listType=set
	// +optional
	DisablePlugins []AdmissionPlugin `json:"disablePlugins,omitempty"`

	// podSecurity applies to namespaces that have no Pod Security labels of their own.
	// +optional
	PodSecurity *PodSecurity `json:"podSecurity,omitempty"`
}

// AdmissionPlugin is the name of an admission plugin, such as AlwaysPullImages.
// +kubebuilder:validation:MaxLength=64
// +kubebuilder:validation:Pattern=`^[A-Z][A-Za-z0-9]*$`
type AdmissionPlugin string

// PodSecurity holds the default levels of Pod Security admission. A level that is left out is privileged.
type PodSecurity struct {
	// enforce is the level below which a pod is refused.
	// +optional
	Enforce PodSecurityLevel `json:"enforce,omitempty"`

	// audit is the level below which a pod is marked in the audit log.
	// +optional
	Audit PodSecurityLevel `json:"audit,omitempty"`

	// warn is the level below which a pod's author is warned.
	// +optional
	Warn PodSecurityLevel `json:"warn,omitempty"`

	// version is that of the levels' rules, such as v1.32. The default is latest.
	// +kubebuilder:validation:Pattern=`^(latest|v1\.(0|[1-9][0-9]?))$`
	// +optional
	Version string `json:"version,omitempty"`

	// exemptNamespaces are never checked. Nor is kube-system, where the add-ons run.
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:Pattern=`^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$`
	// +listType=set
	// +optional
	ExemptNamespaces []string `json:"exemptNamespaces,omitempty"`
}

// PodSecurityLevel is one of the Pod Security Standards.
// +kubebuilder:validation:Enum=privileged;baseline;restricted
type PodSecurityLevel string

// Audit says which requests are recorded, and where.
// +kubebuilder:validation:XValidation:rule="self.?stdout.orValue(false) || has(self.webhook)",message="needs stdout: true, a webhook, or both"
type Audit struct {
	// policy says what to record. The default is the metadata of every request but health checks.
	// +optional
	Policy *AuditPolicy `json:"policy,omitempty"`

	// stdout writes each event as a line of JSON to the log of the API server's container.
	// +optional
	Stdout bool `json:"stdout,omitempty"`

	// webhook gets the events in batches.
	// +optional
	Webhook *Webhook `json:"webhook,omitempty"`
}

// AuditPolicy is the body of a Policy of audit.k8s.io/v1.
type AuditPolicy struct {
	// rules are tried in order, and the first that matches sets a request's level.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=128
	// +listType=atomic
	// +required
	Rules []auditv1.PolicyRule `json:"rules"`

	// omitStages are stages for which no event is made.
	// +kubebuilder:validation:MaxItems=4
	// +listType=atomic
	// +optional
	OmitStages []auditv1.Stage `json:"omitStages,omitempty"`

	// omitManagedFields leaves managed fields out of the recorded bodies.
	// +optional
	OmitManagedFields bool `json:"omitManagedFields,omitempty"`
}

// Tracing says where spans go.
type Tracing struct {
	// endpoint is the host and port of an OTLP collector, which is reached from the host over gRPC without TLS.
	// +kubebuilder:validation:MaxLength=260
	// +kubebuilder:validation:Pattern=`^([A-Za-z0-9][A-Za-z0-9.-]*|\[[0-9A-Fa-f:]+\]):[1-9][0-9]{0,4}$`
	// +required
	Endpoint string `json:"endpoint"`

	// samplingRatePerMillion is how many of a million requests are traced. With 0, only those whose caller asks are.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=1000000
	// +optional
	SamplingRatePerMillion int32 `json:"samplingRatePerMillion,omitempty"`
}

// TLS restricts the API server's handshakes.
// +kubebuilder:validation:XValidation:rule="!has(self.cipherSuites) || self.?minVersion.orValue('VersionTLS12') == 'VersionTLS12'",fieldPath=".cipherSuites",message="has no effect with VersionTLS13, whose suites are fixed"
type TLS struct {
	// minVersion is the oldest protocol that is accepted. The default is VersionTLS12.
	// +kubebuilder:validation:Enum=VersionTLS12;VersionTLS13
	// +optional
	MinVersion string `json:"minVersion,omitempty"`

	// cipherSuites are those of TLS 1.2, by their IANA names. The default is the ECDSA suites with AES-GCM or ChaCha20.
	// +kubebuilder:validation:MaxItems=16
	// +kubebuilder:validation:items:MaxLength=64
	// +kubebuilder:validation:items:Pattern=`^TLS_ECDHE_(ECDSA|RSA)_WITH_(AES_128_GCM_SHA256|AES_256_GCM_SHA384|CHACHA20_POLY1305(_SHA256)?|AES_(128|256)_CBC_SHA)$`
	// +kubebuilder:validation:XValidation:rule="'TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256' in self",message="must include TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256, which HTTP/2 needs with the server's ECDSA key"
	// +listType=set
	// +optional
	CipherSuites []string `json:"cipherSuites,omitempty"`
}

// LabelCredentialsFor on a Secret holds the name of the VirtualCluster whose webhooks may use it. Whoever writes a
// VirtualCluster chooses where the credentials are sent, and may not be allowed to read the Secret.
const LabelCredentialsFor = "kosmos.io/credentials-for"

// Webhook is an HTTPS server that the API server calls from the host's network.
type Webhook struct {
	// url is where requests are posted.
	// +kubebuilder:validation:MaxLength=2048
	// +kubebuilder:validation:Pattern=`^https://[^\s/?#@]+(/[^\s?#]*)?$`
	// +required
	URL string `json:"url"`

	// certificateAuthority holds the PEM certificates that the server is verified with. The default is the public CAs.
	// +kubebuilder:validation:MaxLength=16384
	// +optional
	CertificateAuthority string `json:"certificateAuthority,omitempty"`

	// credentialsSecret names a Secret in this namespace with a bearer token under the key token, or a client
	// certificate under tls.crt and tls.key. It must have the label kosmos.io/credentials-for with this cluster's name.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`
	// +optional
	CredentialsSecret string `json:"credentialsSecret,omitempty"`
}
