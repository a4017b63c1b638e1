package cloudsim

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// Account returns a CloudAccount that every namespace may use, and its Secret, which is for the operator's namespace.
func Account(cloud Cloud, name, operatorNamespace string) (*v1alpha1.CloudAccount, *corev1.Secret) {
	secret := &corev1.Secret{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"},
		ObjectMeta: metav1.ObjectMeta{Name: name + "-credentials", Namespace: operatorNamespace},
		Data:       cloud.Credentials(),
	}
	return &v1alpha1.CloudAccount{
		TypeMeta:   metav1.TypeMeta{APIVersion: v1alpha1.GroupVersion.String(), Kind: "CloudAccount"},
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: v1alpha1.CloudAccountSpec{
			CloudSettings:     cloud.Settings(),
			CredentialsSecret: secret.Name,
			Allow:             []v1alpha1.CloudGrant{{NamespaceSelector: &metav1.LabelSelector{}}},
		},
	}, secret
}
