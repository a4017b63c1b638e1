package pods

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/checksum"
)

// configKind is ConfigMap or Secret.
type configKind struct {
	name  string
	empty func() client.Object
	// content returns an object with only the content of one. Labels would set the member's controllers to work.
	content func(client.Object) client.Object
	digest  func(client.Object) string
}

var (
	configMaps = &configKind{
		name:  "ConfigMap",
		empty: func() client.Object { return &corev1.ConfigMap{} },
		content: func(object client.Object) client.Object {
			from := object.(*corev1.ConfigMap)
			return &corev1.ConfigMap{Data: from.Data, BinaryData: from.BinaryData}
		},
		digest: func(object client.Object) string {
			of := object.(*corev1.ConfigMap)
			return checksum.Of(fmt.Appendln(nil, checksum.OfFiles(of.Data), checksum.OfFiles(of.BinaryData)))
		},
	}
	secrets = &configKind{
		name:  "Secret",
		empty: func() client.Object { return &corev1.Secret{} },
		content: func(object client.Object) client.Object {
			from := object.(*corev1.Secret)
			// The member would fill such a Secret with a token of its own.
			if from.Type == corev1.SecretTypeServiceAccountToken {
				return &corev1.Secret{Type: corev1.SecretTypeOpaque, Data: from.Data}
			}
			return &corev1.Secret{Type: from.Type, Data: from.Data}
		},
		digest: func(object client.Object) string { return checksum.OfFiles(object.(*corev1.Secret).Data) },
	}
	configKinds = []*configKind{configMaps, secrets}
)

// metadata is all that is cached of the root's objects, most of which no leaf needs.
func (k *configKind) metadata() *metav1.PartialObjectMetadata {
	return &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: k.name}}
}

func (k *configKind) metadataList() *metav1.PartialObjectMetadataList {
	return &metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: k.name + "List"}}
}
