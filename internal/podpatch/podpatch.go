// Package podpatch applies users' patches to pods, and lets only those through that give no power over the host.
package podpatch

import (
	"bytes"
	"encoding/json"
	"fmt"

	jsonpatch "github.com/evanphx/json-patch/v5"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	coreac "k8s.io/client-go/applyconfigurations/core/v1"

	"github.com/kubenest-io/kubenest/internal/yamlfile"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// maxCopied bounds a JSON patch, in which each copy can double the document.
const maxCopied = 64 << 10

// Apply returns template as patch leaves it. As for kubeadm, the patch sees a Pod.
func Apply(template *coreac.PodTemplateSpecApplyConfiguration, patch v1alpha1.Patch) (*coreac.PodTemplateSpecApplyConfiguration, error) {
	pod := &coreac.PodApplyConfiguration{ObjectMetaApplyConfiguration: template.ObjectMetaApplyConfiguration, Spec: template.Spec}
	before, err := json.Marshal(pod.WithAPIVersion("v1").WithKind("Pod"))
	if err != nil {
		return nil, err
	}
	after, err := patched(before, patch)
	if err != nil {
		return nil, err
	}
	if err := checkChanges(before, after); err != nil {
		return nil, err
	}
	var result coreac.PodApplyConfiguration
	decoder := json.NewDecoder(bytes.NewReader(after))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&result); err != nil {
		return nil, fmt.Errorf("the result is not a Pod: %w", err)
	}
	return &coreac.PodTemplateSpecApplyConfiguration{ObjectMetaApplyConfiguration: result.ObjectMetaApplyConfiguration, Spec: result.Spec}, nil
}

func patched(pod []byte, patch v1alpha1.Patch) (_ []byte, err error) {
	defer func() {
		// strategicpatch panics when a merge key holds a list or a map.
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the patch is malformed: %v", cause)
		}
	}()
	if patch.Type == v1alpha1.PatchJSON {
		return withOperations(pod, patch.Patch)
	}
	changes, err := yamlfile.ToJSON([]byte(patch.Patch))
	if err != nil {
		return nil, err
	}
	if patch.Type == v1alpha1.PatchMerge {
		return jsonpatch.MergePatch(pod, changes)
	}
	return strategicpatch.StrategicMergePatch(pod, changes, corev1.Pod{})
}

func withOperations(pod []byte, text string) ([]byte, error) {
	list, err := yamlfile.ListToJSON([]byte(text))
	if err != nil {
		return nil, err
	}
	operations, err := jsonpatch.DecodePatch(list)
	if err != nil {
		return nil, err
	}
	return operations.ApplyWithOptions(pod, &jsonpatch.ApplyOptions{AccumulatedCopySizeLimit: maxCopied})
}
