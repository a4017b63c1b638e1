package agents

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreac "k8s.io/client-go/applyconfigurations/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/agentapi"
	"github.com/kubenest-io/kubenest/internal/apply"
	"github.com/kubenest-io/kubenest/internal/pki"
	"github.com/kubenest-io/kubenest/internal/stored"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// EnsureAuthority returns the CA of the agents and the operator, making it if this is the first start, and
// publishes its certificate for `kosmosctl join token`.
func EnsureAuthority(ctx context.Context, host client.Client, namespace string) (*pki.Authority, error) {
	key := client.ObjectKey{Namespace: namespace, Name: agentapi.CAConfigMap}
	secret := &corev1.Secret{}
	err := host.Get(ctx, key, secret)
	if apierrors.IsNotFound(err) {
		// Of several replicas that start together, one wins.
		if err = client.IgnoreAlreadyExists(createAuthority(ctx, host, key)); err == nil {
			err = host.Get(ctx, key, secret)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("read Secret %s: %w", key, err)
	}
	if err := stored.CheckFormat("Secret", secret, pki.Format); err != nil {
		return nil, err
	}
	authority, err := pki.ParseAuthority(pki.Files(secret.Data).Pair(pki.ClusterCA))
	if err != nil {
		return nil, fmt.Errorf("the Secret %s does not hold a CA and its key; restore it, or delete it and join every machine again", key)
	}
	published := coreac.ConfigMap(key.Name, namespace).WithData(map[string]string{agentapi.CAKey: string(authority.Cert)})
	return authority, apply.All(ctx, &apply.Applier{Client: host}, published)
}

func createAuthority(ctx context.Context, host client.Client, key client.ObjectKey) error {
	authority, err := pki.NewAuthority(key.Name, time.Now())
	if err != nil {
		return err
	}
	files := pki.Files{}
	files.Put(pki.ClusterCA, authority.Pair)
	return host.Create(ctx, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name, Annotations: map[string]string{v1alpha1.AnnotationFormat: pki.Format}},
		Data:       files,
	})
}
