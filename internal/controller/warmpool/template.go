package warmpool

import (
	"encoding/json"
	"errors"
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	strictjson "sigs.k8s.io/json"

	"github.com/kubenest-io/kubenest/internal/checksum"
	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// annotationTemplate holds the digest of the template that a cluster was made from.
const annotationTemplate = "kosmos.io/template"

func digest(pool *v1alpha1.VirtualClusterPool) string {
	text, _ := json.Marshal(pool.Spec.Template) // It came from JSON.
	return checksum.Of(text)
}

func invalidTemplate(cause string) *condition.Obstacle {
	return condition.Stalled("InvalidTemplate", "spec.template: %s", cause)
}

// draft returns a new cluster for the pool.
func draft(pool *v1alpha1.VirtualClusterPool) (*v1alpha1.VirtualCluster, error) {
	template := pool.Spec.Template
	cluster := &v1alpha1.VirtualCluster{ObjectMeta: metav1.ObjectMeta{
		Namespace: pool.Namespace, GenerateName: pool.Name + "-",
		Labels: maps.Clone(template.Metadata.Labels), Annotations: maps.Clone(template.Metadata.Annotations),
		OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(pool, v1alpha1.GroupVersion.WithKind("VirtualClusterPool"))},
	}}
	if template.Spec != nil {
		unknown, err := strictjson.UnmarshalStrict(template.Spec.Raw, &cluster.Spec)
		if err := errors.Join(append(unknown, err)...); err != nil {
			return nil, invalidTemplate(err.Error())
		}
	}
	switch spec := cluster.Spec; {
	case spec.Sleep || spec.Paused || spec.AwaitRestore:
		return nil, invalidTemplate("a cluster with sleep, paused or awaitRestore would never be ready")
	case spec.DeletionProtection || spec.DeletionPolicy == v1alpha1.DeletionRetain || spec.DeletionPolicy == v1alpha1.DeletionBackup:
		return nil, invalidTemplate("with deletionProtection, or a deletionPolicy that keeps data, a cluster would not go with its claim")
	case metav1.HasLabel(cluster.ObjectMeta, v1alpha1.LabelClaimUID) || metav1.HasAnnotation(cluster.ObjectMeta, v1alpha1.AnnotationClaim):
		return nil, invalidTemplate("only a claim sets " + v1alpha1.LabelClaimUID + " and " + v1alpha1.AnnotationClaim)
	}
	metav1.SetMetaDataLabel(&cluster.ObjectMeta, v1alpha1.LabelPool, pool.Name)
	metav1.SetMetaDataAnnotation(&cluster.ObjectMeta, annotationTemplate, digest(pool))
	return cluster, nil
}
