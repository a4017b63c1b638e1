// Package cloudkit holds what the drivers of all clouds do alike.
package cloudkit

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"golang.org/x/time/rate"

	"github.com/kubenest-io/kubenest/internal/cloud"
	"github.com/kubenest-io/kubenest/internal/textfile"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

const (
	defaultCallsPerSecond = 10
	defaultBurst          = 50
	idleConnections       = 64
)

// Limiter returns the account's rate limit for one cluster.
func Limiter(settings v1alpha1.CloudSettings) *rate.Limiter {
	limit := settings.RateLimit
	return rate.NewLimiter(rate.Limit(cmp.Or(limit.CallsPerSecond, defaultCallsPerSecond)), int(cmp.Or(limit.Burst, defaultBurst)))
}

// Transport returns connections to the account's endpoints.
func Transport(settings v1alpha1.CloudSettings) (*http.Transport, error) {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConns, transport.MaxIdleConnsPerHost = idleConnections, idleConnections
	transport.TLSClientConfig = &tls.Config{MinVersion: tls.VersionTLS12}
	if settings.CertificateAuthority != "" {
		transport.TLSClientConfig.RootCAs = x509.NewCertPool()
		if !transport.TLSClientConfig.RootCAs.AppendCertsFromPEM([]byte(textfile.Value(settings.CertificateAuthority))) {
			return nil, errors.New("certificateAuthority holds no certificate in PEM")
		}
	}
	return transport, nil
}

// Sleep waits between two calls, and fails if ctx ends first.
func Sleep(ctx context.Context, duration time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(duration):
		return nil
	}
}

// List is one of the lists of a CloudAllowance.
type List struct {
	field string
	of    func(*v1alpha1.CloudAllowance) v1alpha1.CloudResources
}

// The lists.
var (
	LoadBalancers  = List{"loadBalancers", func(a *v1alpha1.CloudAllowance) v1alpha1.CloudResources { return a.LoadBalancers }}
	Addresses      = List{"addresses", func(a *v1alpha1.CloudAllowance) v1alpha1.CloudResources { return a.Addresses }}
	Subnets        = List{"subnets", func(a *v1alpha1.CloudAllowance) v1alpha1.CloudResources { return a.Subnets }}
	ResourceGroups = List{"resourceGroups", func(a *v1alpha1.CloudAllowance) v1alpha1.CloudResources { return a.ResourceGroups }}
	AccessLists    = List{"accessLists", func(a *v1alpha1.CloudAllowance) v1alpha1.CloudResources { return a.AccessLists }}
	Certificates   = List{"certificates", func(a *v1alpha1.CloudAllowance) v1alpha1.CloudResources { return a.Certificates }}
	ServerGroups   = List{"serverGroups", func(a *v1alpha1.CloudAllowance) v1alpha1.CloudResources { return a.ServerGroups }}
)

// Admit refuses a resource that the list lacks. source is the annotation or field that named it. The answer is the
// same whether the resource exists or not, so a tenant learns nothing of the account from it.
func (l List) Admit(cluster cloud.Cluster, source, name string) error {
	if cluster.Allowance == nil || slices.ContainsFunc(l.of(cluster.Allowance), func(allowed string) bool { return strings.EqualFold(allowed, name) }) {
		return nil
	}
	return cloud.Refuse("%s: this cluster may not use %q; an admin can add it to %s in the CloudAccount", source, name, l.field)
}

// AdmitPublic refuses a public address to a cluster that may have none. cure says how to ask for a private one.
func AdmitPublic(cluster cloud.Cluster, cure string) error {
	if cluster.Allowance == nil || !cluster.Allowance.InternalOnly {
		return nil
	}
	if cluster.APIServer != nil {
		cure = "set spec.exposure.loadBalancer.internal"
	}
	return cloud.Refuse("this cluster may have only internal load balancers: %s", cure)
}
