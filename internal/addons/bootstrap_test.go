package addons

import (
	"context"
	"testing"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/apitest"
	"github.com/kubenest-io/kubenest/internal/apply"
	"github.com/kubenest-io/kubenest/internal/tenant/tenanttest"
)

func TestBootstrap(t *testing.T) {
	cluster := apitest.Start(t, apitest.WithoutCRDs()).Client
	install := func(c client.Client, ca string) {
		t.Helper()
		all, err := Bootstrap(tenanttest.New(t, "t1", ""), tenanttest.Access(), []byte(ca))
		must(t, err)
		must(t, apply.All(t.Context(), &apply.Applier{Client: c}, all...))
	}
	install(cluster, "first")

	t.Run("the signer's keys cause no write, and survive one", func(t *testing.T) {
		var info corev1.ConfigMap
		key := client.ObjectKey{Namespace: metav1.NamespacePublic, Name: clusterInfo}
		must(t, cluster.Get(t.Context(), key, &info))
		info.Data["jws-kubeconfig-abcdef"] = "signature"
		must(t, cluster.Update(t.Context(), &info))
		install(atRest{cluster}, "first")

		install(cluster, "second")
		var after corev1.ConfigMap
		must(t, cluster.Get(t.Context(), key, &after))
		discovery, err := clientcmd.Load([]byte(after.Data["kubeconfig"]))
		must(t, err)
		server := discovery.Clusters[""]
		if after.Data["jws-kubeconfig-abcdef"] == "" || server.Server != tenanttest.Access().URL() || string(server.CertificateAuthorityData) != "second" {
			t.Errorf("got %v", after.Data)
		}
	})

	t.Run("each reads what it needs and no more", func(t *testing.T) {
		// The grants come first: once they hold, the authorizer has seen the roles.
		for _, c := range []struct {
			user, group, namespace, name string
			want                         bool
		}{
			{"system:anonymous", "", metav1.NamespacePublic, clusterInfo, true},
			{"joiner", BootstrapGroup, namespace, "kubeadm-config", true},
			{"joiner", BootstrapGroup, namespace, kubeletConfig, true},
			{"joiner", BootstrapGroup, namespace, proxyName, false},
			{"system:anonymous", "", namespace, "kubeadm-config", false},
			{"system:anonymous", "", metav1.NamespacePublic, "other", false},
		} {
			var allowed bool
			must(t, wait.PollUntilContextTimeout(t.Context(), 20*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
				review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
					User: c.user, Groups: []string{c.group},
					ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: "get", Resource: "configmaps", Namespace: c.namespace, Name: c.name},
				}}
				err := cluster.Create(ctx, review)
				allowed = review.Status.Allowed
				return allowed || !c.want, err
			}))
			if allowed != c.want {
				t.Errorf("%s may read %s/%s", c.user, c.namespace, c.name)
			}
		}
	})
}
