package rekey

import (
	"context"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	certutil "k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/pki"
)

const (
	// RootCAConfigMap is where the controller manager tells a namespace's pods of the cluster's CAs.
	RootCAConfigMap = "kube-root-ca.crt"
	// delegation is where API servers tell aggregated ones whom to accept.
	delegation = "extension-apiserver-authentication"
)

// delegated names the CA under each key of that ConfigMap.
var delegated = map[string]pki.Name{"client-ca-file": pki.ClusterCA, "requestheader-client-ca-file": pki.FrontProxyCA}

// CheckPublished makes sure that the cluster tells its pods of the CAs that the roots trust.
func CheckPublished(ctx context.Context, api kubernetes.Interface, roots *pki.Roots) error {
	published, err := api.CoreV1().ConfigMaps(metav1.NamespaceSystem).Get(ctx, RootCAConfigMap, metav1.GetOptions{})
	if err == nil && published.Data[corev1.ServiceAccountRootCAKey] != string(roots.Trusted(pki.ClusterCA)) {
		return fmt.Errorf("the controller manager has not updated ConfigMap kube-system/%s yet; if that lasts, see its log", RootCAConfigMap)
	}
	return err
}

// WithdrawCAs takes the cluster's former CAs from aggregated API servers. Kubernetes only ever adds to their list,
// until a CA expires.
func WithdrawCAs(ctx context.Context, api kubernetes.Interface, roots *pki.Roots) error {
	configMaps := api.CoreV1().ConfigMaps(metav1.NamespaceSystem)
	published, err := configMaps.Get(ctx, delegation, metav1.GetOptions{})
	if err != nil {
		return err
	}
	before := maps.Clone(published.Data)
	for key, name := range delegated {
		listed, _ := certutil.ParseCertsPEM([]byte(published.Data[key])) // The API server mends what is damaged.
		kept := slices.DeleteFunc(slices.Clone(listed), func(ca *x509.Certificate) bool { return roots.Disowns(name, ca) })
		if len(kept) < len(listed) {
			encoded, err := certutil.EncodeCertificates(kept...)
			if err != nil {
				return err
			}
			published.Data[key] = string(encoded)
		}
	}
	if maps.Equal(before, published.Data) {
		return nil
	}
	if _, err := configMaps.Update(ctx, published, metav1.UpdateOptions{}); err != nil {
		return fmt.Errorf("take the old CAs from ConfigMap kube-system/%s: %w", delegation, err)
	}
	return nil
}

// ReissueTokens empties each Secret whose service-account token is signed by none of these keys, and the controller
// manager fills it again. It cannot be done earlier: such a token is refused as soon as its Secret holds another.
func ReissueTokens(ctx context.Context, api kubernetes.Interface, keyIDs []string) error {
	options := metav1.ListOptions{FieldSelector: "type=" + string(corev1.SecretTypeServiceAccountToken), Limit: page}
	for {
		secrets, err := api.CoreV1().Secrets(metav1.NamespaceAll).List(ctx, options)
		if err != nil {
			return fmt.Errorf("list the Secrets with service-account tokens: %w", err)
		}
		for i, secret := range secrets.Items {
			id := keyIDOf(string(secret.Data[corev1.ServiceAccountTokenKey]))
			if id == "" || slices.Contains(keyIDs, id) || secret.Immutable != nil && *secret.Immutable {
				continue
			}
			delete(secret.Data, corev1.ServiceAccountTokenKey)
			if _, err := api.CoreV1().Secrets(secret.Namespace).Update(ctx, &secrets.Items[i], metav1.UpdateOptions{}); client.IgnoreNotFound(err) != nil {
				return fmt.Errorf("the token in the Secret %s/%s cannot be replaced (%s); let it be updated, or delete it", secret.Namespace, secret.Name, failureOf(err))
			}
		}
		if options.Continue = secrets.Continue; options.Continue == "" {
			return nil
		}
	}
}

type keyID struct {
	ID string `json:"kid"`
}

// keyIDOf returns nothing for what is not a token.
func keyIDOf(token string) string {
	encoded, _, _ := strings.Cut(token, ".")
	var header keyID
	if content, err := base64.RawURLEncoding.DecodeString(encoded); err != nil || json.Unmarshal(content, &header) != nil {
		return ""
	}
	return header.ID
}
