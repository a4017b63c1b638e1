package manager

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	crdac "k8s.io/apiextensions-apiserver/pkg/client/applyconfiguration/apiextensions/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
	appsac "k8s.io/client-go/applyconfigurations/apps/v1"
	coreac "k8s.io/client-go/applyconfigurations/core/v1"
	rbacac "k8s.io/client-go/applyconfigurations/rbac/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/kubenest-io/kubenest/deploy"
	"github.com/kubenest-io/kubenest/internal/apply"
	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/link/names"
	"github.com/kubenest-io/kubenest/internal/podspec"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// +kubebuilder:rbac:groups=rbac.authorization.k8s.io,resources=clusterroles;clusterrolebindings,verbs=get;create;patch;delete,resourceNames=clusterlink-agent
// +kubebuilder:rbac:groups="",resources=serviceaccounts,verbs=get;create;patch;delete,resourceNames=clusterlink-agent,namespace=kosmos-system
// +kubebuilder:rbac:groups=apps,resources=daemonsets,verbs=get;create;patch;delete,resourceNames=clusterlink-agent,namespace=kosmos-system

func (s *session) namespace() string {
	if s.isRoot() {
		return s.root.Namespace
	}
	return s.Cluster.Spec.Namespace
}

func (s *session) made(object client.Object) bool {
	return labels.SelectorFromSet(s.marks()).Matches(labels.Set(object.GetLabels()))
}

func (s *session) applier() *apply.Applier { return &apply.Applier{Client: s.live, Labels: s.marks()} }

// claim returns the agents' ClusterRole, which has no UID if there is none. It is made first and removed last, and so
// tells whose a cluster's tunnels are.
func (s *session) claim(ctx context.Context) (*rbacv1.ClusterRole, error) {
	role := &rbacv1.ClusterRole{}
	return role, client.IgnoreNotFound(s.live.Get(ctx, client.ObjectKey{Name: names.Agent}, role))
}

func (s *session) hasAgents(ctx context.Context) bool {
	var agents appsv1.DaemonSet
	return s.live.Get(ctx, client.ObjectKey{Namespace: s.namespace(), Name: names.Agent}, &agents) == nil && s.made(&agents)
}

// furnish gives the cluster its agents, and what they need.
func (s *session) furnish(ctx context.Context) error {
	role, err := s.claim(ctx)
	if err != nil {
		return err
	}
	if role.UID != "" && !s.made(role) {
		return condition.Stalled("AlreadyLinked", "A cluster has one set of tunnels, and this one's ClusterRole %s belongs to %s; unlink it there, or set clusterLinkOptions.enable to false here",
			names.Agent, cmp.Or(role.Labels[v1alpha1.LabelCluster], "another program"))
	}
	group := v1alpha1.GroupVersion.Group
	objects := []runtime.ApplyConfiguration{
		rbacac.ClusterRole(names.Agent).WithRules(
			rbacac.PolicyRule().WithAPIGroups(group).WithResources("nodeconfigs").WithVerbs("list", "watch"),
			rbacac.PolicyRule().WithAPIGroups(group).WithResources("nodeconfigs/status").WithVerbs("patch")),
		rbacac.ClusterRoleBinding(names.Agent).WithRoleRef(rbacac.RoleRef().WithAPIGroup(rbacv1.GroupName).WithKind("ClusterRole").WithName(names.Agent)).
			WithSubjects(rbacac.Subject().WithKind(rbacv1.ServiceAccountKind).WithNamespace(s.namespace()).WithName(names.Agent)),
		coreac.ServiceAccount(names.Agent, s.namespace()),
	}
	if err := apply.All(ctx, s.applier(), objects...); err != nil {
		return err
	}
	if err := s.keepCRD(ctx); err != nil {
		return err
	}
	return apply.All(ctx, s.applier(), s.daemonSet())
}

// keepCRD leaves alone that of a member which has Kubenest itself.
func (s *session) keepCRD(ctx context.Context) error {
	if s.isRoot() {
		return nil
	}
	var present apiextensionsv1.CustomResourceDefinition
	if err := s.live.Get(ctx, client.ObjectKey{Name: names.NodeConfigCRD}, &present); client.IgnoreNotFound(err) != nil {
		return err
	}
	switch {
	case present.UID == "" || s.made(&present):
	case slices.Contains(present.Spec.Names.Categories, "kosmos-io"):
		return nil
	default:
		return condition.Stalled("AlreadyLinked", "It has another program's CRD %s; if that is left from Kosmos, delete it", names.NodeConfigCRD)
	}
	var definition crdac.CustomResourceDefinitionApplyConfiguration
	content, err := deploy.Files.ReadFile(deploy.CRDDir + "/kosmos.io_nodeconfigs.yaml")
	if err == nil {
		err = yaml.Unmarshal(content, &definition)
	}
	if err != nil {
		return fmt.Errorf("read the CRD %s: %w", names.NodeConfigCRD, err)
	}
	return apply.All(ctx, s.applier(), &definition)
}

// daemonSet has a pod on an excluded Node too, which takes away the tunnels that the node had.
func (s *session) daemonSet() *appsac.DaemonSetApplyConfiguration {
	image := s.root.Image
	if repository := s.Cluster.Spec.ImageRepository; repository != "" {
		image = strings.TrimSuffix(repository, "/") + "/" + path.Base(image)
	}
	container := podspec.Container("agent", image, "/"+names.Program, "NET_ADMIN", "NET_RAW").WithArgs("agent", "--cluster="+s.Cluster.Name).
		WithEnv(podspec.FieldEnv("NODE_NAME", "spec.nodeName")).WithResources(podspec.Requests("10m", "32Mi"))
	// Only root keeps the capabilities that a container is given.
	security := coreac.PodSecurityContext().WithRunAsUser(0).WithSeccompProfile(coreac.SeccompProfile().WithType(corev1.SeccompProfileTypeRuntimeDefault))
	pod := coreac.PodSpec().WithHostNetwork(true).WithServiceAccountName(names.Agent).WithEnableServiceLinks(false).WithContainers(container).
		WithSecurityContext(security).WithPriorityClassName("system-node-critical").WithNodeSelector(map[string]string{corev1.LabelOSStable: "linux"}).
		WithTolerations(coreac.Toleration().WithOperator(corev1.TolerationOpExists)).
		WithAffinity(coreac.Affinity().WithNodeAffinity(coreac.NodeAffinity().WithRequiredDuringSchedulingIgnoredDuringExecution(
			coreac.NodeSelector().WithNodeSelectorTerms(coreac.NodeSelectorTerm().WithMatchExpressions(podspec.NoLeaf())))))
	for _, secret := range s.root.PullSecrets {
		pod.WithImagePullSecrets(coreac.LocalObjectReference().WithName(secret))
	}
	selector := map[string]string{"app": names.Agent}
	// Tunnels do without their agent, so many may be replaced at once.
	return appsac.DaemonSet(names.Agent, s.namespace()).WithSpec(appsac.DaemonSetSpec().WithSelector(podspec.Selector(selector)).
		WithUpdateStrategy(appsac.DaemonSetUpdateStrategy().WithRollingUpdate(appsac.RollingUpdateDaemonSet().WithMaxUnavailable(intstr.FromString("25%")))).
		WithTemplate(coreac.PodTemplateSpec().WithLabels(selector).WithSpec(pod)))
}
