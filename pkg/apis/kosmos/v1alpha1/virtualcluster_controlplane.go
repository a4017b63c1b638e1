package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
)

// ControlPlane tunes the Kubernetes components that run on the host.
type ControlPlane struct {
	// apiServer tunes kube-apiserver.
	// +optional
	APIServer APIServer `json:"apiServer,omitzero"`

	// controllerManager tunes kube-controller-manager.
	// +optional
	ControllerManager Component `json:"controllerManager,omitzero"`

	// scheduler tunes kube-scheduler.
	// +optional
	Scheduler Component `json:"scheduler,omitzero"`

	// featureGates turn Kubernetes features on or off in all three components.
	// +kubebuilder:validation:MaxProperties=64
	// +kubebuilder:validation:XValidation:rule="self.all(k, k.matches('^[A-Z][A-Za-z0-9]{0,99}$'))",message="keys must be the names of feature gates, such as MutatingAdmissionPolicy"
	// +optional
	FeatureGates map[string]bool `json:"featureGates,omitempty"`

	// placement narrows down the host nodes that run the control plane and its etcd.
	// +optional
	Placement Placement `json:"placement,omitzero"`

	// patches change the components' pods, in order, as kubeadm's do. They may tune a pod, and not change what it runs
	// or what it can reach; the condition of a cluster with any other patch names the field that is refused.
	// +kubebuilder:validation:MaxItems=32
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

	// extraArgs are flags such as --event-ttl=2h. One replaces the operator's flag of the same name. Only flags that
	// tune a component are allowed, and none that wires the cluster together or names a file or a port.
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

// Placement chooses among the host nodes that the operator allows. It never reaches a machine that can be lent.
type Placement struct {
	// nodeSelector holds labels that a node must have. If an entry node lacks them, the cluster's address moves.
	// +kubebuilder:validation:MaxProperties=16
	// +optional
	NodeSelector map[string]string `json:"nodeSelector,omitempty"`

	// tolerations let the pods onto nodes with these taints. The operator's placement.allowedTaints must list their keys.
	// +kubebuilder:validation:MaxItems=16
	// +listType=atomic
	// +optional
	Tolerations []Toleration `json:"tolerations,omitempty"`
}

// Toleration is a pod's toleration that must name its key.
// +kubebuilder:validation:XValidation:rule="self.?operator.orValue('Equal') == 'Equal' || !has(self.value)",fieldPath=".value",message="must be left out when operator is Exists"
type Toleration struct {
	// key is the taint's key. The taints with which Kubernetes marks a node as unfit cannot be tolerated.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=317
	// +kubebuilder:validation:XValidation:rule="!self.matches('^node[.](cloudprovider[.])?kubernetes[.]io/')",message="marks a node as unfit, and cannot be tolerated"
	// +required
	Key string `json:"key"`

	// operator is Equal, the default, to compare the value, or Exists to tolerate any.
	// +kubebuilder:validation:Enum=Equal;Exists
	// +optional
	Operator corev1.TolerationOperator `json:"operator,omitempty"`

	// value is the taint's value.
	// +kubebuilder:validation:MaxLength=63
	// +optional
	Value string `json:"value,omitempty"`

	// effect is the taint's effect. Without it, any is tolerated.
	// +kubebuilder:validation:Enum=NoSchedule;PreferNoSchedule;NoExecute
	// +optional
	Effect corev1.TaintEffect `json:"effect,omitempty"`
}

// Patch changes the pods of a component.
type Patch struct {
	// target names the component.
	// +required
	Target PatchTarget `json:"target"`

	// type is strategic, the default, for a strategic merge patch, merge for RFC 7386, or json for RFC 6902.
	// +optional
	Type PatchType `json:"type,omitempty"`

	// patch is the patch of a Pod, as YAML or JSON. The main container has the target's name.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=16384
	// +required
	Patch string `json:"patch"`
}

// PatchTarget names a component as kubeadm does.
// +kubebuilder:validation:Enum=kube-apiserver;kube-controller-manager;kube-scheduler;etcd
type PatchTarget string

// The targets.
const (
	TargetAPIServer         PatchTarget = "kube-apiserver"
	TargetControllerManager PatchTarget = "kube-controller-manager"
	TargetScheduler         PatchTarget = "kube-scheduler"
	TargetEtcd              PatchTarget = "etcd"
)

// PatchType is a kind of patch.
// +kubebuilder:validation:Enum=strategic;merge;json
type PatchType string

// The kinds of patch.
const (
	PatchStrategic PatchType = "strategic"
	PatchMerge     PatchType = "merge"
	PatchJSON      PatchType = "json"
)

// ComponentRevision is the history of one component's settings. A revision is a digest of them, or "default".
type ComponentRevision struct {
	// component is the value of the pods' component label.
	Component string `json:"component"`

	// lastGood is the revision with which all the component's pods were last ready.
	LastGood string `json:"lastGood"`

	// failed is the revision that the spec asks for, if lastGood runs in its place. It is not tried again.
	// +optional
	Failed string `json:"failed,omitempty"`

	// cause says what went wrong with the revision in failed.
	// +optional
	Cause string `json:"cause,omitempty"`
}
