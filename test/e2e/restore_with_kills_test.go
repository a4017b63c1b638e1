//go:build lab

package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

func (s space) allowStages(t *testing.T, stages ...v1alpha1.RestoreStage) {
	t.Helper()
	allowStagesOf(t, s, "restore", stages...)
}

// allowStagesOf has the host refuse a cluster's record of any other stage. Some last for too short a time to be hit otherwise.
func allowStagesOf[Stage ~string](t *testing.T, s space, record string, stages ...Stage) {
	t.Helper()
	must(host.try(fmt.Sprintf(`
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: %[1]s}
spec:
  matchConstraints:
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[1]s}}
    resourceRules: [{apiGroups: [kosmos.io], apiVersions: [v1alpha1], resources: [virtualclusters, virtualclusters/status], operations: [UPDATE]}]
  validations:
    - expression: '!object.?metadata.annotations.probe.hasValue()'
    - expression: 'object.?status.%[4]s.stage.optMap(stage, stage in %[2]s).orValue(true)'
      message: held at %[3]s
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: %[1]s}
spec: {policyName: %[1]s, validationActions: [Deny]}
`, s.name, must(json.Marshal(stages))(t), stages[len(stages)-1], record), "apply", "-f", "-"))(t)
}

func TestLongRestoreWithOperatorKilled(t *testing.T) {
	s := newSpace(t, "restore-killed")
	s.apply(t, "shop", "")
	shop := s.ready(t, "shop")
	shop.stock(t)
	before := shop.inventory(t)
	s.backUpAs(t, "shop", "early")
	shop.kubectl(t, "create", "configmap", "late")

	restore := fmt.Sprintf("---\n{apiVersion: kosmos.io/v1alpha1, kind: VirtualClusterRestore, metadata: {name: back}, spec: {virtualCluster: shop, backup: early, overwrite: %q}}",
		s.get(t, "shop").Status.DataID)
	s.kubectl(t, "create", "role", "restorer", "--verb=create", "--resource=virtualclusterrestores")
	s.kubectl(t, "create", "rolebinding", "restorer", "--role=restorer", "--user=restorer")
	_, err := host.try(restore, "create", "-n", s.name, "--as=restorer", "--validate=false", "-f", "-")
	wantRefusal(t, err, "the right to update and delete the VirtualCluster shop")

	stages := []v1alpha1.RestoreStage{
		v1alpha1.RestoreVerifying, v1alpha1.RestorePreparing, v1alpha1.RestoreStopping, v1alpha1.RestoreRestoring, v1alpha1.RestoreClearing, v1alpha1.RestoreStarting,
	}
	t.Cleanup(func() {
		host.kubectl(t, "delete", "validatingadmissionpolicy,validatingadmissionpolicybinding", s.name, "--ignore-not-found")
	})
	s.allowStages(t, stages[0])
	eventually(t, "the policy is in force", func() error {
		_, err := host.try("", "annotate", "vc", "shop", "-n", s.name, "probe=", "--dry-run=server")
		return expect(err != nil && strings.Contains(err.Error(), "denied request"), "a probe gets %v", err)
	})
	must(host.try(restore, "apply", "-n", s.name, "-f", "-"))(t)
	for i, stage := range stages {
		s.allowStages(t, stages[:i+1]...)
		kill := operatorKiller(t)
		// The operator has then done all of the stage, and has not been able to record that.
		eventually(t, "the operator tries to leave the stage "+string(stage), func() error {
			logs := host.kubectl(t, "logs", "-n", operatorNamespace, operatorPod(t).Name)
			return expect(strings.Contains(logs, "held at "+string(stage)), "%s", s.kubectl(t, "get", "vcrestore,vc,pods", "-o", "wide"))
		})
		kill()
	}
	s.allowStages(t, append(stages, v1alpha1.RestoreCompleted)...)
	host.await(t, "condition=Ready", "-n", s.name, "vcrestore/back")
	s.ready(t, "shop")
	shop.wantInventory(t, before)
	_, err = shop.try("", "get", "configmap", "late")
	wantRefusal(t, err, "NotFound")

	shop.kubectl(t, "create", "configmap", "since")
	s.kubectl(t, "delete", "vcrestore", "back")
	must(host.try(restore, "apply", "-n", s.name, "-f", "-"))(t)
	host.await(t, "jsonpath={.status.stage}=Failed", "-n", s.name, "vcrestore/back")
	shop.kubectl(t, "get", "configmap", "since")
}
