// Package withhold keeps a new version of the operator from replacing pods that nobody has asked it to replace.
//
// A workload records which version last applied it, and its pod template holds a digest of itself. When a version
// first meets a workload and wants another template for an unchanged cluster, the difference can only come from the
// operator. The workload then keeps its template until the wanted one changes again, when its pods must go anyway.
package withhold

import (
	"encoding/json"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	appsac "k8s.io/client-go/applyconfigurations/apps/v1"
	coreac "k8s.io/client-go/applyconfigurations/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/checksum"
	"github.com/kubenest-io/kubenest/internal/podspec"
)

const (
	// VersionAnnotation on a workload holds the version of the operator that last applied it.
	VersionAnnotation = "kosmos.io/operator-version"
	// TemplateAnnotation on a pod template holds its digest.
	TemplateAnnotation = "kosmos.io/template"
	// demandsLabel on a workload holds the Demands with which it was last applied. An annotation would raise a Deployment's generation.
	demandsLabel = "kosmos.io/demands"
	// withheldAnnotation on a workload holds the digest of the template that it has not been given.
	withheldAnnotation = "kosmos.io/withheld"
)

// Gate judges the workloads of one cluster in one pass.
type Gate struct {
	// Version is the operator's.
	Version string
	// Demands digests what the cluster asks of its pods.
	Demands func() string
	// Open lets every template through.
	Open bool

	// Withheld gets the names of the workloads that keep an older template.
	Withheld []string
}

// Amend changes desired, if it is a workload, to what may be applied over live. It returns the labels to add.
func (g *Gate) Amend(live client.Object, desired runtime.ApplyConfiguration) (map[string]string, error) {
	annotations := map[string]string{VersionAnnotation: g.Version}
	var err error
	switch desired := desired.(type) {
	case *appsac.DeploymentApplyConfiguration:
		desired.Spec.Template, err = g.choose(live, live.(*appsv1.Deployment).Spec.Template, desired.Spec.Template, annotations)
		desired.WithAnnotations(annotations)
	case *appsac.StatefulSetApplyConfiguration:
		desired.Spec.Template, err = g.choose(live, live.(*appsv1.StatefulSet).Spec.Template, desired.Spec.Template, annotations)
		desired.WithAnnotations(annotations)
	case *appsac.DaemonSetApplyConfiguration:
		desired.Spec.Template, err = g.choose(live, live.(*appsv1.DaemonSet).Spec.Template, desired.Spec.Template, annotations)
		desired.WithAnnotations(annotations)
	default:
		return nil, nil
	}
	return map[string]string{demandsLabel: g.Demands()}, err
}

func (g *Gate) choose(live client.Object, running corev1.PodTemplateSpec, wanted *coreac.PodTemplateSpecApplyConfiguration,
	annotations map[string]string,
) (*coreac.PodTemplateSpecApplyConfiguration, error) {
	content, err := json.Marshal(wanted)
	if err != nil {
		return nil, err
	}
	digest, had := checksum.Of(content), live.GetAnnotations()
	wanted.WithAnnotations(map[string]string{TemplateAnnotation: digest})
	// A pod whose files have changed, such as its certificates, cannot wait.
	sameFiles := running.Annotations[podspec.ChecksumAnnotation] == wanted.Annotations[podspec.ChecksumAnnotation]
	firstMeeting := had[VersionAnnotation] != "" && had[VersionAnnotation] != g.Version
	unasked := firstMeeting && live.GetLabels()[demandsLabel] == g.Demands() && sameFiles || had[withheldAnnotation] == digest
	if g.Open || !unasked || running.Annotations[TemplateAnnotation] == digest {
		return wanted, nil
	}
	annotations[withheldAnnotation] = digest
	g.Withheld = append(g.Withheld, live.GetName())
	if content, err = json.Marshal(running); err != nil {
		return nil, err
	}
	kept := coreac.PodTemplateSpec()
	return kept, json.Unmarshal(content, kept)
}
