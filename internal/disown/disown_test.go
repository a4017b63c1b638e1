package disown_test

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/apitest"
	"github.com/kubenest-io/kubenest/internal/disown"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

func TestOnlyWhatIsTheSourcesGoes(t *testing.T) {
	server := apitest.Start(t, apitest.WithoutCRDs())
	secret := func(name string, kind corev1.SecretType, immutable bool) client.Object {
		return &corev1.Secret{Type: kind, Immutable: &immutable, ObjectMeta: metav1.ObjectMeta{
			Namespace: "default", Name: name, Annotations: map[string]string{corev1.ServiceAccountNameKey: "robot"},
		}}
	}
	objects := []client.Object{
		secret("bootstrap", corev1.SecretTypeBootstrapToken, false), secret("frozen-token", corev1.SecretTypeServiceAccountToken, true),
		secret("token", corev1.SecretTypeServiceAccountToken, false), secret("password", corev1.SecretTypeOpaque, true),
		&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "outsider"}},
		&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "lent", Annotations: map[string]string{v1alpha1.AnnotationGlobalNode: "lent"}}},
	}
	for _, object := range objects {
		if err := server.Client.Create(t.Context(), object); err != nil {
			t.Fatal(err)
		}
	}
	leftAfter := func(restored time.Time) (left []string) {
		if err := disown.Run(t.Context(), kubernetes.NewForConfigOrDie(server.Config), restored); err != nil {
			t.Fatal(err)
		}
		for _, object := range objects {
			if server.Client.Get(t.Context(), client.ObjectKeyFromObject(object), object) == nil {
				left = append(left, object.GetName())
			}
		}
		return left
	}
	if left := leftAfter(time.Now().Add(-time.Hour)); len(left) != len(objects) {
		t.Errorf("of what was made after the restore, only %v is left", left)
	}
	if left, want := leftAfter(time.Now().Add(time.Hour)), []string{"token", "password", "lent"}; !slices.Equal(left, want) {
		t.Errorf("%v is left, want %v", left, want)
	}
}
