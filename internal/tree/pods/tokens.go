package pods

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/kubenest-io/kubenest/internal/checksum"
	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/tree/leaf"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// +kubebuilder:rbac:groups="",resources=serviceaccounts/token,verbs=create

// The annotations of the Secret that holds a pod's tokens in the member.
const (
	annotationTokensOf = "kosmos.io/tokens-of"
	annotationRenewAt  = "kosmos.io/renew-at"
)

func tokensKey(l *leaf.Leaf, pod client.ObjectKey) client.ObjectKey {
	return client.ObjectKey{Namespace: pod.Namespace, Name: "kosmos-token-" + checksum.Of([]byte(l.RootID), []byte(pod.Name))}
}

func tokenFile(index int) string { return "token-" + strconv.Itoa(index) }

func podOfTokens(_ context.Context, secret client.Object) []reconcile.Request {
	if name := secret.GetAnnotations()[annotationTokensOf]; name != "" {
		return []reconcile.Request{{NamespacedName: client.ObjectKey{Namespace: secret.GetNamespace(), Name: name}}}
	}
	return nil
}

// tokenSources returns the projections of service account tokens.
func tokenSources(spec *corev1.PodSpec) []*corev1.VolumeProjection {
	return slices.DeleteFunc(slices.Collect(projections(spec)), func(source *corev1.VolumeProjection) bool { return source.ServiceAccountToken == nil })
}

// useRootIdentity makes a copy know itself as the root's pod, and gives it no token of the member.
func useRootIdentity(l *leaf.Leaf, original *corev1.Pod, spec *corev1.PodSpec) {
	spec.ServiceAccountName, spec.DeprecatedServiceAccount, spec.AutomountServiceAccountToken = "", "", new(false)
	for i, source := range tokenSources(spec) {
		*source = corev1.VolumeProjection{Secret: &corev1.SecretProjection{
			LocalObjectReference: corev1.LocalObjectReference{Name: tokensKey(l, client.ObjectKeyFromObject(original)).Name},
			Items:                []corev1.KeyToPath{{Key: tokenFile(i), Path: source.ServiceAccountToken.Path}},
		}}
	}
	fields := map[string]string{"metadata.uid": string(original.UID), "spec.nodeName": original.Spec.NodeName, "spec.serviceAccountName": original.Spec.ServiceAccountName}
	for container := range containers(spec) {
		for i, variable := range container.Env {
			if from := variable.ValueFrom; from != nil && from.FieldRef != nil && fields[from.FieldRef.FieldPath] != "" {
				container.Env[i] = corev1.EnvVar{Name: variable.Name, Value: fields[from.FieldRef.FieldPath]}
			}
		}
	}
}

// provideTokens gives the member fresh tokens for a pod, and tells when to renew them: after half of the shortest
// life, which leaves time for an outage and for the member's kubelet to pass them on.
func (r *runner) provideTokens(ctx context.Context, original *corev1.Pod) (renewIn time.Duration, err error) {
	sources := tokenSources(&original.Spec)
	if len(sources) == 0 {
		return 0, nil
	}
	key := tokensKey(r.leaf, client.ObjectKeyFromObject(original))
	var present *corev1.Secret
	for _, reader := range []client.Reader{r.leaf.Manager.GetCache(), r.leaf.Manager.GetAPIReader()} {
		present = &corev1.Secret{}
		if err := reader.Get(ctx, key, present); client.IgnoreNotFound(err) != nil {
			return 0, err
		}
		due, _ := time.Parse(time.RFC3339, present.Annotations[annotationRenewAt]) // If it cannot be read, it is past.
		if renewIn = time.Until(due); renewIn > 0 && r.leaf.OriginalUID(present) == original.UID && len(present.Data) == len(sources) {
			return renewIn, nil
		}
	}
	if present.UID != "" && !r.leaf.Made(present) {
		return 0, nameTaken(r.leaf, "Secret", present).RetryIn(lookAgain)
	}
	wanted := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name, Labels: r.leaf.Marks()}, Data: map[string][]byte{}}
	renewIn = 24 * time.Hour
	for i, source := range sources {
		token, err := r.issue(ctx, original, source.ServiceAccountToken)
		if err != nil {
			return 0, err
		}
		wanted.Data[tokenFile(i)] = []byte(token.Status.Token)
		renewIn = min(renewIn, time.Duration(*token.Spec.ExpirationSeconds)*time.Second/2)
	}
	wanted.Labels[v1alpha1.LabelCluster] = r.leaf.Cluster.Name
	wanted.Annotations = map[string]string{
		v1alpha1.AnnotationRootUID: string(original.UID), annotationTokensOf: original.Name,
		annotationRenewAt: time.Now().Add(renewIn).UTC().Format(time.RFC3339),
	}
	if err := put(ctx, r.leaf.Manager.GetClient(), wanted, present); err != nil {
		return 0, fmt.Errorf("give the cluster %s the pod's tokens: %w", r.leaf.Cluster.Name, err)
	}
	return renewIn, nil
}

// issue returns a token that is worth nothing once the pod is gone.
func (r *runner) issue(ctx context.Context, pod *corev1.Pod, wanted *corev1.ServiceAccountTokenProjection) (*authenticationv1.TokenRequest, error) {
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: cmp.Or(pod.Spec.ServiceAccountName, "default")}}
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{
		BoundObjectRef: &authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: "Pod", Name: pod.Name, UID: pod.UID},
	}}
	if wanted.ExpirationSeconds != nil {
		request.Spec.ExpirationSeconds = new(*wanted.ExpirationSeconds)
	}
	if wanted.Audience != "" {
		request.Spec.Audiences = []string{wanted.Audience}
	}
	if err := r.tree.Root.GetClient().SubResource("token").Create(ctx, account, request); err != nil {
		return nil, fmt.Errorf("get a token for the service account %s: %w", account.Name, err)
	}
	return request, nil
}

// removeStaleTokens deletes those of a pod that has ended, or is gone on both sides.
func (r *runner) removeStaleTokens(ctx context.Context, pod client.ObjectKey, original, present *corev1.Pod) error {
	secret := &corev1.Secret{}
	if err := r.leaf.Manager.GetCache().Get(ctx, tokensKey(r.leaf, pod), secret, client.UnsafeDisableDeepCopy); err != nil {
		return client.IgnoreNotFound(err)
	}
	owner := r.leaf.OriginalUID(secret)
	if original != nil && original.UID == owner && !condition.PodEnded(original) || present != nil && r.leaf.OriginalUID(present) == owner && !condition.PodEnded(present) {
		return nil
	}
	// The cache may not show yet that it has passed to a later pod of that name.
	return client.IgnoreNotFound(r.leaf.Manager.GetClient().Delete(ctx, secret, client.Preconditions{ResourceVersion: &secret.ResourceVersion}))
}
