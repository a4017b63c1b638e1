package kubelet

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/authentication/user"
	certutil "k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/kubenest-io/kubenest/internal/tree/leaf"
)

// +kubebuilder:rbac:groups=authentication.k8s.io,resources=tokenreviews,verbs=create
// +kubebuilder:rbac:groups=authorization.k8s.io,resources=subjectaccessreviews,verbs=create
// +kubebuilder:rbac:groups="",resources=configmaps,verbs=get,resourceNames=extension-apiserver-authentication

const (
	reviewTimeout = 10 * time.Second
	// caLifetime is how long the callers' CA is used before it is read again.
	caLifetime = 10 * time.Second
)

var errUnknownCaller = errors.New("no valid credentials")

// gate has the root judge every request. No verdict is kept, so a right that is taken away is gone at once.
type gate struct {
	tree   *leaf.Tree
	caFile string

	mu     sync.Mutex
	ca     *x509.CertPool
	caRead time.Time
}

func newGate(tree *leaf.Tree, caFile string) (*gate, error) {
	if caFile != "" {
		if _, err := certutil.NewPool(caFile); err != nil {
			return nil, fmt.Errorf("--client-ca-file: %w", err)
		}
	}
	return &gate{tree: tree, caFile: caFile}, nil
}

type callerKey struct{}

func (g *gate) authenticate(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		caller, err := g.identify(r)
		if err != nil {
			if !errors.Is(err, errUnknownCaller) {
				log.Log.Error(err, "Cannot check the credentials of a caller of the kubelet API")
			}
			http.Error(w, "Unauthorized", http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), callerKey{}, caller)))
	})
}

func (g *gate) identify(r *http.Request) (authenticationv1.UserInfo, error) {
	ctx, cancel := context.WithTimeout(r.Context(), reviewTimeout)
	defer cancel()
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") && token != "" {
		return g.bearerOf(ctx, token)
	}
	if chain := r.TLS.PeerCertificates; len(chain) > 0 {
		return g.holderOf(ctx, chain)
	}
	return authenticationv1.UserInfo{}, errUnknownCaller
}

func (g *gate) bearerOf(ctx context.Context, token string) (authenticationv1.UserInfo, error) {
	review := &authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: token}}
	err := g.tree.Root.GetClient().Create(ctx, review)
	if err == nil && (!review.Status.Authenticated || review.Status.User.Username == user.Anonymous) {
		err = errUnknownCaller
	}
	return review.Status.User, err
}

func (g *gate) holderOf(ctx context.Context, chain []*x509.Certificate) (authenticationv1.UserInfo, error) {
	roots, err := g.clientCA(ctx)
	if err != nil {
		return authenticationv1.UserInfo{}, err
	}
	links := x509.NewCertPool()
	for _, link := range chain[1:] {
		links.AddCert(link)
	}
	subject := chain[0].Subject
	_, err = chain[0].Verify(x509.VerifyOptions{Roots: roots, Intermediates: links, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}})
	if err != nil || subject.CommonName == "" {
		return authenticationv1.UserInfo{}, errUnknownCaller
	}
	return authenticationv1.UserInfo{Username: subject.CommonName, Groups: append([]string{user.AllAuthenticated}, subject.Organization...)}, nil
}

// clientCA never gives a nil pool without an error: that would stand for the public CAs.
func (g *gate) clientCA(ctx context.Context) (*x509.CertPool, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.ca != nil && time.Since(g.caRead) < caLifetime {
		return g.ca, nil
	}
	content, err := g.readClientCA(ctx)
	if err == nil {
		g.ca, err = certutil.NewPoolFromBytes(content)
	}
	if err != nil {
		return nil, fmt.Errorf("read the CA of the root's clients; if the root publishes none, pass --client-ca-file: %w", err)
	}
	g.caRead = time.Now()
	return g.ca, nil
}

func (g *gate) readClientCA(ctx context.Context) ([]byte, error) {
	if g.caFile != "" {
		return os.ReadFile(g.caFile)
	}
	var published corev1.ConfigMap
	err := g.tree.Root.GetAPIReader().Get(ctx, client.ObjectKey{Namespace: metav1.NamespaceSystem, Name: "extension-apiserver-authentication"}, &published)
	return []byte(published.Data["client-ca-file"]), err
}

// authorize asks for verb on nodes/proxy. One port serves all leaf Nodes, so the Node is that of the pod asked for;
// without such a pod the caller needs the right for every Node, and a refusal does not tell which pods exist.
func (g *gate) authorize(verb string, next http.HandlerFunc) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		caller := r.Context().Value(callerKey{}).(authenticationv1.UserInfo)
		switch allowed, err := g.allows(r.Context(), caller, verb, podOf(r)); {
		case err != nil:
			log.Log.Error(err, "Cannot check the rights of a caller of the kubelet API", "user", caller.Username)
			http.Error(w, "the root cannot be asked about your rights; see the log of kubenest-clustertree", http.StatusServiceUnavailable)
		case !allowed:
			http.Error(w, fmt.Sprintf("Forbidden: the user %q may not %s nodes/proxy", caller.Username, verb), http.StatusForbidden)
		default:
			next(w, r)
		}
	})
}

func (g *gate) allows(ctx context.Context, caller authenticationv1.UserInfo, verb string, key client.ObjectKey) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, reviewTimeout)
	defer cancel()
	var pod corev1.Pod
	if err := g.tree.Root.GetCache().Get(ctx, key, &pod, client.UnsafeDisableDeepCopy); client.IgnoreNotFound(err) != nil {
		return false, err
	}
	review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
		User: caller.Username, UID: caller.UID, Groups: caller.Groups, Extra: map[string]authorizationv1.ExtraValue{},
		ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: verb, Version: "v1", Resource: "nodes", Subresource: "proxy", Name: pod.Spec.NodeName},
	}}
	for name, values := range caller.Extra {
		review.Spec.Extra[name] = authorizationv1.ExtraValue(values)
	}
	err := g.tree.Root.GetClient().Create(ctx, review)
	return review.Status.Allowed, err
}
