package agentpods

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/kubenest-io/kubenest/deploy"
	"github.com/kubenest-io/kubenest/internal/cli/internal/chart"
)

const (
	workspaceLabel = "kosmos.io/node-agent-installer"
	// expiryAnnotation says when a workspace's kosmosctl has given up, if it is still alive.
	expiryAnnotation = "kosmos.io/expires"

	tokenStep   = "token"
	machineStep = "machine"
)

func agentImage(operatorImage, repository string) (string, error) {
	tagged, _, _ := strings.Cut(operatorImage, "@")
	registry, name := path.Split(tagged)
	tag, found := strings.CutPrefix(name, "kubenest-operator:")
	if !found {
		return "", fmt.Errorf("the operator's image %s is not REGISTRY/kubenest-operator:TAG, so the node-agent's is unknown\nName it with --image", operatorImage)
	}
	if repository != "" {
		registry = strings.TrimSuffix(repository, "/") + "/"
	}
	return registry + "node-agent:" + tag, nil
}

// daemonSet shares the registry, tag and pull secrets of the operator's pod.
func (r *run) daemonSet(operator *corev1.PodSpec) (*appsv1.DaemonSet, error) {
	installer := &appsv1.DaemonSet{}
	err := yaml.UnmarshalStrict(deploy.Installer, installer)
	image := r.Image
	if err == nil && image == "" {
		image, err = agentImage(operator.Containers[0].Image, r.Repository)
	}
	if err != nil {
		return nil, err
	}
	pod := &installer.Spec.Template.Spec
	// The root's pull secrets stay in the root.
	if r.HomeName == "" {
		pod.ImagePullSecrets = operator.ImagePullSecrets
	}
	if r.pin == "" {
		pod.InitContainers = slices.DeleteFunc(pod.InitContainers, func(step corev1.Container) bool { return step.Name == tokenStep })
	}
	for _, containers := range [][]corev1.Container{pod.InitContainers, pod.Containers} {
		for i := range containers {
			c := &containers[i]
			c.Image, c.ImagePullPolicy = image, operator.Containers[0].ImagePullPolicy
			if c.Name == machineStep {
				c.Args = append(c.Args, r.verb)
			}
			c.Args = append(c.Args, "--name=$(NODE_NAME)", "--ca-cert-hash="+string(r.pin), "--deadline="+r.deadline.Format(time.RFC3339))
			c.Args = append(c.Args, r.renamings()...)
			c.Env = []corev1.EnvVar{{Name: "NODE_NAME", ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: "spec.nodeName"}}}}
		}
	}
	// A requirement on a field takes one value, so each Node has a term.
	nodes := &corev1.NodeSelector{}
	for _, m := range r.unfinished() {
		nodes.NodeSelectorTerms = append(nodes.NodeSelectorTerms, corev1.NodeSelectorTerm{MatchFields: []corev1.NodeSelectorRequirement{
			{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{m.node}},
		}})
	}
	pod.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: nodes}}
	return installer, nil
}

// renamings tell the pods of the GlobalNodes whose names are not their Nodes'.
func (r *run) renamings() []string {
	var flags []string
	for _, m := range r.unfinished() {
		if m.name != m.node {
			flags = append(flags, "--global-node="+m.node+"="+m.name)
		}
	}
	return flags
}

// start makes the workspace: a namespace that admits privileged pods, so that the operator's never has to.
func (r *run) start(ctx context.Context) error {
	operator, err := chart.OperatorIn(ctx, r.Host, r.OperatorNamespace)
	if err != nil {
		return err
	}
	installer, err := r.daemonSet(&operator.Spec.Template.Spec)
	if err != nil {
		return err
	}
	if err := r.sweep(ctx); err != nil {
		return err
	}
	// The name is known before the request, so that tidying up does not depend on getting the answer.
	r.workspace = "kubenest-installer-" + strings.ToLower(rand.Text()[:8])
	if err := r.Home.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
		Name:        r.workspace,
		Labels:      map[string]string{workspaceLabel: "true", "pod-security.kubernetes.io/enforce": "privileged"},
		Annotations: map[string]string{expiryAnnotation: r.deadline.Add(reportGrace).Format(time.RFC3339)},
	}}); err != nil {
		return fmt.Errorf("make the installer's namespace: %w", err)
	}
	for _, reference := range installer.Spec.Template.Spec.ImagePullSecrets {
		if err := r.copySecret(ctx, reference.Name); err != nil {
			return fmt.Errorf("copy the pull secret %s: %w", reference.Name, err)
		}
	}
	installer.Namespace = r.workspace
	if err := r.Home.Create(ctx, installer); err != nil {
		return fmt.Errorf("make the installer's DaemonSet: %w", err)
	}
	return nil
}

// copySecret passes over a missing one, as a kubelet does.
func (r *run) copySecret(ctx context.Context, name string) error {
	var secret corev1.Secret
	if err := r.Host.Get(ctx, client.ObjectKey{Namespace: r.OperatorNamespace, Name: name}, &secret); err != nil {
		return client.IgnoreNotFound(err)
	}
	return r.Home.Create(ctx, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: r.workspace, Name: name}, Type: secret.Type, Data: secret.Data})
}

// sweep removes what a kosmosctl that was killed has left.
func (r *run) sweep(ctx context.Context) error {
	var workspaces corev1.NamespaceList
	if err := r.Home.List(ctx, &workspaces, client.HasLabels{workspaceLabel}); err != nil {
		return err
	}
	for _, workspace := range workspaces.Items {
		expiry, err := time.Parse(time.RFC3339, workspace.Annotations[expiryAnnotation])
		if err == nil && time.Now().After(expiry) && workspace.DeletionTimestamp == nil {
			if err := r.removeWorkspace(ctx, workspace.Name); err != nil {
				return err
			}
		}
	}
	return nil
}

// removeWorkspace does not wait for the namespace, which admits no pod once it is being deleted. It deletes the
// content itself, because one broken aggregated API stalls the namespace controller.
func (r *run) removeWorkspace(ctx context.Context, name string) error {
	if err := r.Home.Delete(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}); err != nil {
		return client.IgnoreNotFound(err)
	}
	return errors.Join(
		r.Home.DeleteAllOf(ctx, &appsv1.DaemonSet{}, client.InNamespace(name)),
		r.Home.DeleteAllOf(ctx, &corev1.Secret{}, client.InNamespace(name)))
}
