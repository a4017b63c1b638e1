package tree_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreac "k8s.io/client-go/applyconfigurations/core/v1"
	rbacac "k8s.io/client-go/applyconfigurations/rbac/v1"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/addons"
	"github.com/kubenest-io/kubenest/internal/apitest"
	"github.com/kubenest-io/kubenest/internal/controlplane"
	"github.com/kubenest-io/kubenest/internal/mcs"
	"github.com/kubenest-io/kubenest/internal/pki"
	"github.com/kubenest-io/kubenest/internal/porttest"
	"github.com/kubenest-io/kubenest/internal/tenant/tenanttest"
	"github.com/kubenest-io/kubenest/internal/tree"
	"github.com/kubenest-io/kubenest/internal/tree/treetest"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// tenantsCommand gives the root the tree's rights, as the operator does, and returns the arguments of the tree's pod.
func tenantsCommand(t *testing.T, root *apitest.Server) []string {
	plane := controlplane.Plane{Tenant: tenanttest.New(t, "oak", ""), Access: tenanttest.Access()}
	plane.Tree = true
	objects, err := addons.Objects(plane.Tenant, plane.Access)
	treetest.Must(t, err)
	for _, object := range objects {
		switch object.(type) {
		case *rbacac.ClusterRoleApplyConfiguration, *rbacac.ClusterRoleBindingApplyConfiguration, *rbacac.RoleApplyConfiguration, *rbacac.RoleBindingApplyConfiguration:
			treetest.Must(t, root.Client.Apply(t.Context(), object, client.FieldOwner("test")))
		}
	}
	files, err := pki.NewRootFiles(time.Now())
	treetest.Must(t, err)
	roots, err := pki.ParseRoots(files)
	treetest.Must(t, err)
	plane.Credentials, err = roots.Ensure(plane.Tenant, plane.Access, nil, nil, time.Now())
	treetest.Must(t, err)

	kubeconfig, err := clientcmd.LoadFromFile(root.Kubeconfig)
	treetest.Must(t, err)
	for _, user := range kubeconfig.AuthInfos {
		user.Impersonate = pki.TreeUser
	}
	plane.Credentials.Control[pki.Tree.Kubeconfig()], err = clientcmd.Write(*kubeconfig)
	treetest.Must(t, err)
	dir := t.TempDir()
	for name, content := range plane.Credentials.Control {
		treetest.Must(t, os.WriteFile(filepath.Join(dir, name), content, 0o600))
	}
	_, deployment, err := plane.TreeObjects(controlplane.Tree{APIServer: coreac.PodTemplateSpec().WithSpec(coreac.PodSpec())})
	treetest.Must(t, err)
	var args []string
	for _, arg := range deployment.Spec.Template.Spec.Containers[0].Args {
		args = append(args, strings.Replace(arg, "/etc/kubernetes/pki", dir, 1))
	}
	return args
}

func TestLongATenantsTreeWorksWithItsFlagsAndRights(t *testing.T) {
	t.Parallel()
	w := treetest.Start(t, apitest.WithoutCRDs())
	w.AddNode(t, "worker", nil)
	treetest.Must(t, mcs.InstallCRDs(t.Context(), w.Member.Config)) // As a join does.
	command := tree.NewCommand()
	command.SetArgs(slices.Concat(tenantsCommand(t, w.Root), []string{
		"--health-probe-bind-address=0", "--metrics-bind-address=0", "--root-api-server=" + w.Options.RootAPIServer,
		fmt.Sprint("--listen-port=", porttest.Free(t).Port()),
	}))
	ctx, stop := context.WithCancel(t.Context())
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		if err := command.ExecuteContext(ctx); err != nil && ctx.Err() == nil {
			t.Errorf("the tree has failed: %v", err)
		}
	}()
	defer func() { stop(); <-ended }()

	treetest.Until(t, w.Root, &v1alpha1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: v1alpha1.RootCluster}}, "the root has its Cluster", func() bool { return true })
	cluster := w.Join(t, "east")
	w.Await(t, "east", "Ready")
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "web"},
		Spec: corev1.PodSpec{NodeName: "kosmos-east", Containers: []corev1.Container{{Name: "web", Image: "web"}}}}
	copied := pod.DeepCopy()
	treetest.Must(t, w.Root.Client.Create(t.Context(), pod))
	treetest.Until(t, w.Member, copied, "the member has the pod", func() bool { return true })
	treetest.Must(t, w.Root.Client.Delete(t.Context(), pod))
	treetest.Must(t, w.Root.Client.Delete(t.Context(), cluster))
	treetest.Gone(t, w.Member, copied)
	treetest.Gone(t, w.Root, cluster)
}
