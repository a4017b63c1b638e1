package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// VirtualClusterPlugin is a set of manifests or a Helm chart. It is installed in each VirtualCluster of this
// namespace that lists it in spec.pluginSet.enabled, and upgraded there when it changes.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=vp,categories=kosmos-io
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Accepted",type=string,JSONPath=`.status.conditions[?(@.type=="Accepted")].status`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Accepted")].message`
// +kubebuilder:validation:XValidation:rule="size(self.metadata.name) <= 53",message="metadata.name may have at most 53 characters, since it names a Helm release"
type VirtualClusterPlugin struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec says what to install.
	// +optional
	Spec VirtualClusterPluginSpec `json:"spec,omitzero"`
	// status says whether the spec can be installed. How far it has come in a cluster is in that cluster's status.plugins.
	// +optional
	Status VirtualClusterPluginStatus `json:"status,omitzero"`
}

// VirtualClusterPluginList is a list of VirtualClusterPlugins.
//
// +kubebuilder:object:root=true
type VirtualClusterPluginList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []VirtualClusterPlugin `json:"items"`
}

// VirtualClusterPluginSpec says what to install. Whatever Kosmos stores is stored here too, so it is the
// condition Accepted that refuses a source.
type VirtualClusterPluginSpec struct {
	// pluginSources holds either yaml or chart.
	// +optional
	PluginSources PluginSources `json:"pluginSources,omitzero"`

	// targetNamespace is the namespace, in the cluster, of the Helm release and of objects that name none. It is
	// created if need be. Without it the namespace is default.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	// +optional
	TargetNamespace string `json:"targetNamespace,omitempty"`

	// pullSecret names a Secret of the type kubernetes.io/dockerconfigjson in this namespace. Each login in it is
	// sent only to the registry or HTTPS server that it is for.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$`
	// +optional
	PullSecret string `json:"pullSecret,omitempty"`

	// certificateAuthority holds PEM certificates that downloads trust in place of the public ones.
	// +kubebuilder:validation:MaxLength=65536
	// +optional
	CertificateAuthority string `json:"certificateAuthority,omitempty"`

	// successStateCommand is not accepted: the operator runs no commands. A plugin is ready when its objects are.
	// +kubebuilder:validation:MaxLength=8192
	// +optional
	SuccessStateCommand string `json:"successStateCommand,omitempty"`
}

// PluginSources holds a plugin's one source.
type PluginSources struct {
	// yaml is a source of manifests.
	// +optional
	YAML *ManifestSource `json:"yaml,omitempty"`

	// chart is a Helm chart.
	// +optional
	Chart *ChartSource `json:"chart,omitempty"`
}

// ManifestSource is a source of manifests.
type ManifestSource struct {
	// path leads to YAML or JSON files, or to a tar archive of them. They are Go templates over the cluster's
	// pluginOptions and the built-in variables.
	// +required
	Path Storage `json:"path"`

	// literal takes the files as they are, for manifests that have {{ in them for another program.
	// +optional
	Literal bool `json:"literal,omitempty"`

	// wait holds back the plugins that come after this one until it is ready.
	// +optional
	Wait bool `json:"wait,omitempty"`
}

// ChartSource is a Helm chart: either repo, name and version, or storage.
type ChartSource struct {
	// name is the chart's name in repo. With storage it is checked against the chart.
	// +kubebuilder:validation:MaxLength=253
	// +optional
	Name string `json:"name,omitempty"`

	// repo is the https:// address of a chart repository, or the oci:// address under which a registry has the chart.
	// +kubebuilder:validation:MaxLength=2048
	// +optional
	Repo string `json:"repo,omitempty"`

	// version is the chart's exact version in repo. With storage it is checked against the chart.
	// +kubebuilder:validation:MaxLength=128
	// +optional
	Version string `json:"version,omitempty"`

	// storage leads to a packaged chart.
	// +optional
	Storage Storage `json:"storage,omitzero"`

	// valuesFile leads to YAML values. It is a template, as manifests are.
	// +optional
	ValuesFile Storage `json:"valuesFile,omitzero"`

	// values are like Helm's --set, such as image.tag=v2, and override valuesFile. Each is a template.
	// +kubebuilder:validation:MaxItems=256
	// +kubebuilder:validation:items:MaxLength=8192
	// +listType=atomic
	// +optional
	Values []string `json:"values,omitempty"`

	// wait holds back the chart's post-install and post-upgrade hooks, and the plugins that come after this one,
	// until it is ready.
	// +optional
	Wait bool `json:"wait,omitempty"`
}

// Storage leads to files: by configMap or by uri.
type Storage struct {
	// configMap is a ConfigMap in this namespace. Editing it upgrades the plugin.
	// +optional
	ConfigMap *ConfigMapFiles `json:"configMap,omitempty"`

	// uri is https://host/path, oci://registry/repository:tag or oci://registry/repository@sha256:digest.
	// +kubebuilder:validation:MaxLength=2048
	// +optional
	URI string `json:"uri,omitempty"`

	// sha256 is the digest that the file at uri must have.
	// +kubebuilder:validation:Pattern=`^[0-9a-f]{64}$`
	// +optional
	SHA256 string `json:"sha256,omitempty"`

	// hostPath is not accepted, since it would read a node's files. Use configMap or uri.
	// +optional
	HostPath *HostPath `json:"hostPath,omitempty"`

	// pvPath is not accepted, since it would read a volume that may be anyone's. Use configMap or uri.
	// +kubebuilder:validation:MaxLength=4096
	// +optional
	PVPath string `json:"pvPath,omitempty"`
}

// ConfigMapFiles are files in a ConfigMap.
type ConfigMapFiles struct {
	// name is the ConfigMap's name.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$`
	// +required
	Name string `json:"name"`

	// key chooses one file. Without it every key is a file, in the order of their names.
	// +kubebuilder:validation:MaxLength=253
	// +optional
	Key string `json:"key,omitempty"`
}

// HostPath is a path on a node.
type HostPath struct {
	// path is refused, as is all of hostPath.
	// +kubebuilder:validation:MaxLength=4096
	// +optional
	Path string `json:"path,omitempty"`

	// nodeName is refused, as is all of hostPath.
	// +kubebuilder:validation:MaxLength=253
	// +optional
	NodeName string `json:"nodeName,omitempty"`
}

// VirtualClusterPluginStatus says whether a plugin can be installed.
type VirtualClusterPluginStatus struct {
	// observedGeneration is the metadata.generation that this status describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// conditions holds Accepted.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}
