package v1alpha1

// AllPlugins stands, in a PluginSet's enabled list, for the namespace's other plugins.
const AllPlugins = "*"

// PluginSet chooses plugins.
type PluginSet struct {
	// enabled lists VirtualClusterPlugins of this namespace, in the order in which they are installed. The name *
	// stands for all that are not listed, by name. Taking a plugin off the list removes it from the cluster.
	// +kubebuilder:validation:MaxItems=64
	// +listType=atomic
	// +optional
	Enabled []Plugin `json:"enabled,omitempty"`

	// disabled lists plugins to leave out although enabled has them, and components of the host's
	// components-manifest-cm to do without.
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:XValidation:rule="self.all(p, p.name != '*')",message="must name each plugin; only those under enabled are installed"
	// +listType=atomic
	// +optional
	Disabled []Plugin `json:"disabled,omitempty"`
}

// Plugin names a plugin.
type Plugin struct {
	// name is the plugin's name.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^([*]|[a-z0-9]([-.a-z0-9]*[a-z0-9])?)$`
	// +required
	Name string `json:"name"`
}

// PluginOption is a variable for plugin templates.
type PluginOption struct {
	// name is the variable's name.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:XValidation:rule="!(self in ['Name', 'Namespace', 'ImageRepository', 'KUBE_PROXY_KUBECONFIG', 'Vip', 'KeepalivedReplicas', 'PillarLocalDNS', 'PillarDNSDomain', 'PillarDNSServer', 'PillarClusterDNS', 'DNSPort', 'DNSTCPPort', 'MetricsPort', 'HostNodeAddress', 'Kubenest'])",message="is a built-in variable, which an option cannot replace; choose another name"
	// +required
	Name string `json:"name"`

	// value is the variable's text.
	// +kubebuilder:validation:MaxLength=8192
	// +required
	Value string `json:"value"`
}

// PluginStatus is how far a plugin has come in one cluster.
type PluginStatus struct {
	// name is the name of the VirtualClusterPlugin, or that of a supplied component after its list: component/,
	// host-core-dns/ or virtual-core-dns/.
	Name string `json:"name"`

	// state is Pending, Installing, Ready, Failed or Removing.
	State PluginState `json:"state"`

	// reason is the cause of the state in one word, such as DownloadFailed.
	// +optional
	Reason string `json:"reason,omitempty"`

	// message says what the plugin waits for, or what is wrong and what to do.
	// +optional
	Message string `json:"message,omitempty"`

	// revision counts the plugin's installation and its upgrades. After a Failed upgrade it may be the one before.
	// +optional
	Revision int32 `json:"revision,omitempty"`

	// chart is the name and version of the revision's Helm chart.
	// +optional
	Chart string `json:"chart,omitempty"`
}

// PluginState is how far a plugin has come.
type PluginState string

// The states of a plugin.
const (
	PluginPending    PluginState = "Pending"
	PluginInstalling PluginState = "Installing"
	PluginReady      PluginState = "Ready"
	PluginFailed     PluginState = "Failed"
	PluginRemoving   PluginState = "Removing"
)

const (
	// ConditionPluginsReady tells whether a VirtualCluster's plugins and supplied components are installed and ready.
	ConditionPluginsReady = "PluginsReady"
	// ConditionAccepted tells whether a VirtualClusterPlugin's spec can be installed.
	ConditionAccepted = "Accepted"
	// AnnotationPlugin holds the name, as in status.plugins, of the plugin that an object in a tenant belongs to.
	AnnotationPlugin = "kosmos.io/plugin"
)
