// Package kubeadmconfig reads what kubeadm has recorded of a cluster.
package kubeadmconfig

import (
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/kubenest-io/kubenest/internal/netrange"
)

// Name is that of the ConfigMap, in kube-system.
const Name = "kubeadm-config"

// Ranges returns the cluster's ranges as they are written. An empty ConfigMap has none.
func Ranges(stored *corev1.ConfigMap) (pods, services []string, err error) {
	var cluster struct {
		Networking struct {
			Pods     string `json:"podSubnet"`
			Services string `json:"serviceSubnet"`
		} `json:"networking"`
	}
	err = yaml.Unmarshal([]byte(stored.Data["ClusterConfiguration"]), &cluster)
	return netrange.Split(cluster.Networking.Pods), netrange.Split(cluster.Networking.Services), err
}
