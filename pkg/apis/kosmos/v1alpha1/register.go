// Package v1alpha1 holds the kosmos.io/v1alpha1 API.
//
// +kubebuilder:object:generate=true
// +groupName=kosmos.io
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is the group and version of this API.
var GroupVersion = schema.GroupVersion{Group: "kosmos.io", Version: "v1alpha1"}

// AddToScheme registers the kinds of this API.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion, &VirtualCluster{}, &VirtualClusterList{}, &GlobalNode{}, &GlobalNodeList{}, &MachineQuota{}, &MachineQuotaList{})
	scheme.AddKnownTypes(GroupVersion, &VirtualClusterPlugin{}, &VirtualClusterPluginList{}, &CloudAccount{}, &CloudAccountList{})
	scheme.AddKnownTypes(GroupVersion, &VirtualClusterBackup{}, &VirtualClusterBackupList{}, &VirtualClusterRestore{}, &VirtualClusterRestoreList{})
	scheme.AddKnownTypes(GroupVersion, &DataStore{}, &DataStoreList{}, &Cluster{}, &ClusterList{})
	scheme.AddKnownTypes(GroupVersion, &PodConvertPolicy{}, &PodConvertPolicyList{}, &ClusterPodConvertPolicy{}, &ClusterPodConvertPolicyList{})
	scheme.AddKnownTypes(GroupVersion, &DaemonSet{}, &DaemonSetList{}, &ShadowDaemonSet{}, &ShadowDaemonSetList{})
	scheme.AddKnownTypes(GroupVersion, &DistributionPolicy{}, &DistributionPolicyList{}, &ClusterDistributionPolicy{}, &ClusterDistributionPolicyList{})
	scheme.AddKnownTypes(GroupVersion, &VirtualClusterPool{}, &VirtualClusterPoolList{}, &VirtualClusterClaim{}, &VirtualClusterClaimList{})
	scheme.AddKnownTypes(GroupVersion, &ClusterNode{}, &ClusterNodeList{}, &NodeConfig{}, &NodeConfigList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
