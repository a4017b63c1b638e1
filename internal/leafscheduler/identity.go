package leafscheduler

import (
	"context"
	"crypto/tls"
	"errors"
	"net/http"
	"sync"
	"time"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/kubenest-io/kubenest/internal/apply"
	"github.com/kubenest-io/kubenest/internal/pki"
)

const (
	caCertKey, caKeyKey = "ca.crt", "ca.key"
	// caMargin is how long before its end the CA is replaced.
	caMargin        = 365 * 24 * time.Hour
	servingValidity = 30 * 24 * time.Hour
)

var errUntrusted = errors.New("the API server does not know the webhook's CA yet; it needs the Secret and the MutatingWebhookConfiguration " + Name)

// identity is the webhook's. The replicas share a CA in a Secret, and each keeps a certificate of its own in memory.
type identity struct {
	root      client.Client
	namespace string

	mu      sync.Mutex
	ca      *pki.Authority
	serving pki.Pair
}

func (i *identity) setup(mgr manager.Manager) error {
	// The cache holds one object of each kind.
	both := handler.EnqueueRequestsFromMapFunc(func(context.Context, client.Object) []reconcile.Request { return []reconcile.Request{{}} })
	return builder.ControllerManagedBy(mgr).Named("webhook-ca").
		Watches(&corev1.Secret{}, both).Watches(&admissionregistrationv1.MutatingWebhookConfiguration{}, both).Complete(i)
}

// Reconcile keeps a good CA in the Secret, and in the webhook's configuration.
func (i *identity) Reconcile(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
	ca, err := i.ensureCA(ctx)
	if err == nil {
		err = i.publish(ctx, ca)
	}
	if apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
		return reconcile.Result{}, nil // A watch brings the object that is missing or newer.
	} else if err != nil {
		return reconcile.Result{}, err
	}
	i.mu.Lock()
	defer i.mu.Unlock()
	i.ca = ca
	return reconcile.Result{RequeueAfter: 24 * time.Hour}, nil
}

func (i *identity) ensureCA(ctx context.Context) (*pki.Authority, error) {
	secret := &corev1.Secret{}
	if err := i.root.Get(ctx, client.ObjectKey{Namespace: i.namespace, Name: Name}, secret); err != nil {
		return nil, err
	}
	ca, err := pki.ParseAuthority(pki.Pair{Cert: secret.Data[caCertKey], Key: secret.Data[caKeyKey]})
	if err == nil && time.Until(ca.Certificate.NotAfter) > caMargin {
		return ca, nil
	}
	if ca, err = pki.NewAuthority(Name, time.Now()); err != nil {
		return nil, err
	}
	return ca, apply.Edit(ctx, i.root, secret, func() { secret.Data = map[string][]byte{caCertKey: ca.Cert, caKeyKey: ca.Key} })
}

func (i *identity) publish(ctx context.Context, ca *pki.Authority) error {
	configuration := &admissionregistrationv1.MutatingWebhookConfiguration{}
	if err := i.root.Get(ctx, client.ObjectKey{Name: Name}, configuration); err != nil {
		return err
	}
	return apply.Edit(ctx, i.root, configuration, func() {
		for n := range configuration.Webhooks {
			configuration.Webhooks[n].ClientConfig.CABundle = ca.Cert
		}
	})
}

// certificate renews the one that it returns when that is due, or of another CA.
func (i *identity) certificate(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.ca == nil {
		return nil, errUntrusted
	}
	var err error
	if i.serving, _, err = i.ca.Ensure(i.serving, pki.Server(Name, servingValidity, Name+"."+i.namespace+".svc"), time.Now()); err != nil {
		return nil, err
	}
	certificate, err := tls.X509KeyPair(i.serving.Cert, i.serving.Key)
	return &certificate, err
}

func (i *identity) trusted(*http.Request) error {
	_, err := i.certificate(nil)
	return err
}
