package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Certificates sets the lifetime of certificates, and asks for new certificates and keys. A request is a time: once
// it has come, what was made before it is replaced. So applying a request again, or removing it, changes nothing.
type Certificates struct {
	// validity is how long a new certificate lasts, such as 8760h (the default). Certificates are replaced after
	// two thirds of it.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]{1,7}[hms]){1,3}$') && duration(self) >= duration('5m') && duration(self) <= duration('43800h')",message="must be a duration from 5m to 43800h (five years), such as 8760h"
	// +optional
	Validity *metav1.Duration `json:"validity,omitempty"`

	// renewAt asks for new certificates, under the same CAs, for the control plane, the admin and the machines.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern=`^[0-9-]{10}T[0-9:]{8}(Z|[+-](0[0-9]|1[0-4]):[0-5][0-9])$`
	// +optional
	RenewAt *metav1.Time `json:"renewAt,omitempty"`

	// rotateAt asks for new CAs and keys. Those that are due together are replaced in one rotation.
	// +optional
	RotateAt RotationRequests `json:"rotateAt,omitzero"`

	// overlap is how long certificates of the old CA and tokens of the old key are still accepted once the cluster
	// itself has stopped using them. The default is 24h.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]{1,6}[hms]){1,3}$') && duration(self) <= duration('8760h')",message="must be a duration from 0s to 8760h, such as 24h"
	// +optional
	Overlap *metav1.Duration `json:"overlap,omitempty"`

	// endOverlapAt cuts short the overlap of a rotation asked for by this time; of one then queued, only if the times are equal.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern=`^[0-9-]{10}T[0-9:]{8}(Z|[+-](0[0-9]|1[0-4]):[0-5][0-9])$`
	// +optional
	EndOverlapAt *metav1.Time `json:"endOverlapAt,omitempty"`
}

// RotationRequests holds a time, such as 2030-01-31T12:00:00Z, for each RotationTarget.
type RotationRequests struct {
	// ca asks for new CAs for the cluster, the front proxy and the tunnel.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern=`^[0-9-]{10}T[0-9:]{8}(Z|[+-](0[0-9]|1[0-4]):[0-5][0-9])$`
	// +optional
	CA *metav1.Time `json:"ca,omitempty"`

	// etcdCA asks for new CAs for etcd's clients and peers. Each member restarts twice.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern=`^[0-9-]{10}T[0-9:]{8}(Z|[+-](0[0-9]|1[0-4]):[0-5][0-9])$`
	// +optional
	EtcdCA *metav1.Time `json:"etcdCA,omitempty"`

	// serviceAccountKey asks for a new key for service-account tokens.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern=`^[0-9-]{10}T[0-9:]{8}(Z|[+-](0[0-9]|1[0-4]):[0-5][0-9])$`
	// +optional
	ServiceAccountKey *metav1.Time `json:"serviceAccountKey,omitempty"`

	// encryptionKey asks for a new key for the cluster's Secrets, which are all written again.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern=`^[0-9-]{10}T[0-9:]{8}(Z|[+-](0[0-9]|1[0-4]):[0-5][0-9])$`
	// +optional
	EncryptionKey *metav1.Time `json:"encryptionKey,omitempty"`
}

// Of returns the field that holds a target's request.
func (r *RotationRequests) Of(target RotationTarget) **metav1.Time {
	return map[RotationTarget]**metav1.Time{
		RotateCA: &r.CA, RotateEtcdCA: &r.EtcdCA, RotateServiceAccountKey: &r.ServiceAccountKey, RotateEncryptionKey: &r.EncryptionKey,
	}[target]
}

// RotationTarget is what a rotation can replace.
type RotationTarget string

// The targets.
const (
	RotateCA                RotationTarget = "CA"
	RotateEtcdCA            RotationTarget = "EtcdCA"
	RotateServiceAccountKey RotationTarget = "ServiceAccountKey"
	RotateEncryptionKey     RotationTarget = "EncryptionKey"
)

// RotationTargets returns every target.
func RotationTargets() []RotationTarget {
	return []RotationTarget{RotateCA, RotateEtcdCA, RotateServiceAccountKey, RotateEncryptionKey}
}

// RotationStage is a part of a rotation. Whatever is at one stage works with whatever is at the next.
type RotationStage string

// The stages.
const (
	// RotationTrust has everything accept the new CAs and keys besides the old.
	RotationTrust RotationStage = "Trust"
	// RotationSwitch has the control plane sign and encrypt with the new.
	RotationSwitch RotationStage = "Switch"
	// RotationReissue replaces what the old have made: machines' certificates, pods' tokens, stored Secrets.
	RotationReissue RotationStage = "Reissue"
	// RotationOverlap gives people the time to fetch new kubeconfigs and tokens.
	RotationOverlap RotationStage = "Overlap"
	// RotationRetire has everything stop accepting the old.
	RotationRetire RotationStage = "Retire"
)

// RotationStages returns the stages in their order.
func RotationStages() []RotationStage {
	return []RotationStage{RotationTrust, RotationSwitch, RotationReissue, RotationOverlap, RotationRetire}
}

// CertificatesStatus tells of a cluster's certificates and keys.
type CertificatesStatus struct {
	// expiryTime is when the first certificate of the control plane, the admin or a machine ends.
	// +optional
	ExpiryTime *metav1.Time `json:"expiryTime,omitempty"`

	// renewTime is when all certificates were last replaced on request, or else when the cluster got its keys.
	// +optional
	RenewTime *metav1.Time `json:"renewTime,omitempty"`

	// keys has an entry for each thing that can be rotated.
	// +listType=map
	// +listMapKey=target
	// +optional
	Keys []KeyStatus `json:"keys,omitempty"`

	// encryptionKeyName names the key that Secrets are written with, as etcd's values do.
	// +optional
	EncryptionKeyName string `json:"encryptionKeyName,omitempty"`

	// caSwitchTime is when the cluster's CA took over from an earlier one. A program that started before then may
	// know only the earlier one.
	// +optional
	CASwitchTime *metav1.Time `json:"caSwitchTime,omitempty"`

	// formerCACertHashes identify the earlier CAs that have signed their successors, the latest first.
	// +listType=atomic
	// +optional
	FormerCACertHashes []string `json:"formerCACertHashes,omitempty"`

	// rotation is there while one is under way.
	// +optional
	Rotation *RotationStatus `json:"rotation,omitempty"`
}

// Key returns the entry of a target, or nil.
func (s *CertificatesStatus) Key(target RotationTarget) *KeyStatus {
	for i := range s.Keys {
		if s.Keys[i].Target == target {
			return &s.Keys[i]
		}
	}
	return nil
}

// KeyStatus tells of a key, or of CAs that are replaced together.
type KeyStatus struct {
	// target is CA, EtcdCA, ServiceAccountKey or EncryptionKey.
	Target RotationTarget `json:"target"`

	// creationTime is when the newest was made. A request for a later time starts a rotation.
	CreationTime metav1.Time `json:"creationTime"`

	// expiryTime is when the first of the CAs that sign ends. They are rotated two years before.
	// +optional
	ExpiryTime *metav1.Time `json:"expiryTime,omitempty"`
}

// RotationStatus tells of a rotation.
type RotationStatus struct {
	// targets are what it replaces.
	// +listType=atomic
	Targets []RotationTarget `json:"targets"`

	// stage is Trust, Switch, Reissue, Overlap or Retire.
	Stage RotationStage `json:"stage"`

	// overlapEndTime is when the old will be retired. It is there during the overlap.
	// +optional
	OverlapEndTime *metav1.Time `json:"overlapEndTime,omitempty"`
}

// MachineCredentials tells what a lent machine's kubelet holds.
type MachineCredentials struct {
	// trust is a digest of the CAs that it accepts, and of the last rotation or renewal that it has been through.
	Trust string `json:"trust"`

	// expiryTime is when the certificates that it was given end.
	// +optional
	ExpiryTime *metav1.Time `json:"expiryTime,omitempty"`
}
