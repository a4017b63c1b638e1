package v1alpha1

// PluginSet chooses plugins.
type PluginSet struct {
	// enabled lists plugins to install.
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:XValidation:rule="size(self) == 0",message="plugins are not supported yet"
	// +listType=atomic
	// +optional
	Enabled []Plugin `json:"enabled,omitempty"`

	// disabled lists plugins to leave out.
	// +kubebuilder:validation:MaxItems=64
	// +listType=atomic
	// +optional
	Disabled []Plugin `json:"disabled,omitempty"`
}

// Plugin names a plugin.
type Plugin struct {
	// name is the plugin's name.
	// +kubebuilder:validation:MaxLength=253
	// +required
	Name string `json:"name"`
}

// PluginOption is a variable for plugin templates.
type PluginOption struct {
	// name is the variable's name.
	// +kubebuilder:validation:MaxLength=253
	// +required
	Name string `json:"name"`

	// value is the variable's text.
	// +kubebuilder:validation:MaxLength=8192
	// +required
	Value string `json:"value"`
}
