package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
)

// ControlPlane tunes the Kubernetes components that run on the host.
type ControlPlane struct {
	// apiServer tunes kube-apiserver.
	// +optional
	APIServer Component `json:"apiServer,omitzero"`

	// controllerManager tunes kube-controller-manager.
	// +optional
	ControllerManager Component `json:"controllerManager,omitzero"`

	// scheduler tunes kube-scheduler.
	// +optional
	Scheduler Component `json:"scheduler,omitzero"`

	// patches would change the control plane's workloads. They are not supported yet.
	// +kubebuilder:validation:MaxItems=32
	// +kubebuilder:validation:XValidation:rule="size(self) == 0",message="are not supported yet; use extraArgs and resources"
	// +listType=atomic
	// +optional
	Patches []Patch `json:"patches,omitempty"`
}

// Component tunes one program of the control plane.
type Component struct {
	// replicas is the number of pods. The controller manager and the scheduler default to one, or to two when there
	// are several API servers.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=9
	// +optional
	Replicas *int32 `json:"replicas,omitempty"`

	// extraArgs are flags such as --event-ttl=2h. One replaces the operator's flag of the same name. Flags that wire
	// the cluster together (etcd, keys, ports, ranges, authorization) are refused.
	// +kubebuilder:validation:MaxItems=64
	// +listType=atomic
	// +optional
	ExtraArgs []Arg `json:"extraArgs,omitempty"`

	// resources replace the container's default requests.
	// +optional
	Resources Resources `json:"resources,omitzero"`
}

// Resources are a container's requests and limits.
type Resources struct {
	// requests are what the host's scheduler sets aside.
	// +kubebuilder:validation:MaxProperties=6
	// +kubebuilder:validation:XValidation:rule="self.all(k, type(self[k]) == int || (size(self[k]) <= 32 && !self[k].matches('[eE][^i]')))",message="amounts must be like 500m or 2Gi, with no exponent and at most 32 characters"
	// +optional
	Requests corev1.ResourceList `json:"requests,omitempty"`

	// limits are the most that the container may use.
	// +kubebuilder:validation:MaxProperties=6
	// +kubebuilder:validation:XValidation:rule="self.all(k, type(self[k]) == int || (size(self[k]) <= 32 && !self[k].matches('[eE][^i]')))",message="amounts must be like 500m or 2Gi, with no exponent and at most 32 characters"
	// +optional
	Limits corev1.ResourceList `json:"limits,omitempty"`
}

// Arg is one command-line flag: --name or --name=value.
// +kubebuilder:validation:MaxLength=2048
// +kubebuilder:validation:Pattern=`^--[a-z0-9][a-z0-9-]*(=.*)?$`
// +kubebuilder:validation:XValidation:rule="!self.matches('^--(etcd-(servers|servers-overrides|prefix|cafile|certfile|keyfile)|(client|root|requestheader-client)-ca-file|(tls|proxy-client|cluster-signing)-(cert|key|private-key)-file|service-account-(signing-|private-)?key-file|kubelet-(client-certificate|client-key|certificate-authority)|encryption-provider-config|egress-selector-config-file|secure-port|(bind|advertise)-address|service-cluster-ip-range|cluster-cidr|authorization-(mode|config)|(authentication-|authorization-)?kubeconfig|master|config|hostname-override)(=|$)')",message="this flag is set by the operator and cannot be replaced"
type Arg string

// Patch changes a workload of the control plane.
type Patch struct {
	// target names the component.
	// +kubebuilder:validation:MaxLength=63
	// +required
	Target string `json:"target"`

	// type is the kind of patch.
	// +kubebuilder:validation:Enum=strategic;merge;json
	// +optional
	Type string `json:"type,omitempty"`

	// patch is the patch, as YAML or JSON.
	// +kubebuilder:validation:MaxLength=16384
	// +required
	Patch string `json:"patch"`
}
