package virtualcluster

import (
	"encoding/json"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/kubenest-io/kubenest/internal/checksum"
	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/version"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// demands digests what pod templates are made from, apart from files. Every release must compute the same, so a new
// part must leave no trace while it is unset.
func (p *pass) demands() string {
	spec, status, versions := p.cluster.Spec, p.cluster.Status, p.plane.Versions
	spec.Datastore.Replicas = 0
	demands := struct {
		Spec                      v1alpha1.VirtualClusterSpec
		Versions                  [3]string
		CA                        string
		Entries, MachineEndpoints []string
		Ports                     map[string]int32
		VIP                       map[string]string
	}{
		Spec: v1alpha1.VirtualClusterSpec{
			Exposure: spec.Exposure, DNS: spec.DNS, ControlPlane: spec.ControlPlane, Datastore: spec.Datastore, KubeProxy: spec.KubeProxy,
			Certificates: v1alpha1.Certificates{Validity: spec.Certificates.Validity},
			Images:       spec.Images, ImagePullSecrets: spec.ImagePullSecrets, KubeInKubeConfig: spec.KubeInKubeConfig,
		},
		Versions: [3]string{versions.APIServer, versions.Controllers, versions.Addons}, CA: p.roots.AddonsCA,
		Entries: status.EntryNodes, MachineEndpoints: status.MachineEndpoints, Ports: status.PortMap, VIP: status.VIPMap,
	}
	content, _ := json.Marshal(demands)
	return checksum.Of(content)
}

// recordWithheld needs a pass that has been through every workload.
func (p *pass) recordWithheld() {
	if !p.addonsApplied || !p.settled(v1alpha1.ConditionEtcdReady, v1alpha1.ConditionControlPlaneReady) {
		return
	}
	status := &p.cluster.Status
	status.OperatorVersion = version.String()
	if len(p.gate.Withheld) == 0 {
		meta.RemoveStatusCondition(&status.Conditions, v1alpha1.ConditionUpdateWithheld)
		return
	}
	condition.Set(&status.Conditions, p.cluster.Generation, v1alpha1.ConditionUpdateWithheld, true, "NewOperator",
		"Kubenest "+status.OperatorVersion+" has new pods for "+strings.Join(slices.Sorted(slices.Values(p.gate.Withheld)), ", ")+
			". They come with the next change that restarts them, or with `kosmosctl roll "+p.names.Name+" -n "+p.names.Namespace+"`")
}
