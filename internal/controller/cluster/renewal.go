package cluster

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	clientcmdv1 "k8s.io/client-go/tools/clientcmd/api/v1"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/memberrights"
	"github.com/kubenest-io/kubenest/internal/members"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// renewable returns a Cluster's Secret if it is the controller's to write, and whether its token is due.
func (r *reconciler) renewable(ctx context.Context, cluster *v1alpha1.Cluster) (_ *corev1.Secret, due bool) {
	secret := &corev1.Secret{}
	key := client.ObjectKey{Namespace: r.joined.Namespace, Name: cluster.Spec.CredentialsSecret}
	if cluster.IsRoot() || r.joined.Secrets.Get(ctx, key, secret) != nil || !metav1.HasAnnotation(secret.ObjectMeta, v1alpha1.AnnotationRenewAfter) {
		return nil, false
	}
	after, err := time.Parse(time.RFC3339, secret.Annotations[v1alpha1.AnnotationRenewAfter])
	return secret, err != nil || time.Now().After(after)
}

// stored returns the credential in a Secret, and whose it is.
func stored(secret *corev1.Secret) (*rest.Config, types.NamespacedName, error) {
	config, err := members.ParseKubeconfig(secret.Data[v1alpha1.KubeconfigKey])
	if err != nil {
		return nil, types.NamespacedName{}, err
	}
	account, found := members.AccountOf(config)
	if !found {
		return nil, account, errors.New("it is not a service account's token")
	}
	return config, account, nil
}

// renew replaces the credential in secret if it is due, or if the member is changing its CAs.
func (r *reconciler) renew(ctx context.Context, member *members.Member, secret *corev1.Secret, due bool) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	config, account, err := stored(secret)
	if err != nil || config.Host != member.Config.Host { // The session for the new address is about to begin.
		return err
	}
	server, err := members.ServerOf(config)
	if err != nil {
		return err
	}
	if published := newAuthorities(ctx, member, account.Namespace, server.CertificateAuthorityData); published != nil {
		next := server
		// They may not be those of the address that the root uses.
		if next.CertificateAuthorityData = published; verifies(ctx, member.Cluster, config, published) {
			server, due = next, true
		}
	}
	if !due {
		return nil
	}
	return r.reissue(ctx, member, secret, account, server)
}

// newAuthorities returns the CAs that a member publishes, if they are other than those trusted and share one with them.
func newAuthorities(ctx context.Context, member *members.Member, namespace string, trusted []byte) []byte {
	published, err := member.Clientset.CoreV1().ConfigMaps(namespace).Get(ctx, memberrights.RootCAConfigMap, metav1.GetOptions{})
	if err != nil {
		return nil
	}
	bundle := []byte(published.Data[corev1.ServiceAccountRootCAKey])
	// What cannot be read shares nothing.
	before, _ := cert.ParseCertsPEM(trusted)
	after, _ := cert.ParseCertsPEM(bundle)
	shared := slices.ContainsFunc(after, func(ca *x509.Certificate) bool { return slices.ContainsFunc(before, ca.Equal) })
	if !shared || slices.EqualFunc(before, after, (*x509.Certificate).Equal) {
		return nil
	}
	return bundle
}

func verifies(ctx context.Context, cluster *v1alpha1.Cluster, config *rest.Config, authorities []byte) bool {
	config = rest.CopyConfig(config)
	config.CAData = authorities
	return works(ctx, cluster, config) == nil
}

func works(ctx context.Context, cluster *v1alpha1.Cluster, config *rest.Config) error {
	return members.Visit(ctx, cluster, config, func(context.Context, *members.Member) error { return nil })
}

// reissue stores a new token only once it has been seen to work.
func (r *reconciler) reissue(ctx context.Context, issuer *members.Member, secret *corev1.Secret, account types.NamespacedName, server clientcmdv1.Cluster) error {
	token, err := members.IssueToken(ctx, issuer.Clientset.CoreV1(), account)
	if err != nil {
		return err
	}
	patch := client.MergeFromWithOptions(secret.DeepCopy(), client.MergeFromWithOptimisticLock{})
	config, err := members.Credential{Server: server, Token: token}.Store(secret, time.Now())
	if err == nil {
		err = works(ctx, issuer.Cluster, config)
	}
	if err != nil {
		return fmt.Errorf("try the new token: %w", err)
	}
	// After a conflict the Secret is newer than the one that was due.
	if err := r.live.Patch(ctx, secret, patch); err != nil && !apierrors.IsConflict(err) {
		return fmt.Errorf("write Secret %s: %w", secret.Name, err)
	}
	return nil
}
