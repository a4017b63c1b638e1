package controlplane

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"k8s.io/apiserver/pkg/authentication/user"

	"github.com/kubenest-io/kubenest/internal/apiconfig"
	"github.com/kubenest-io/kubenest/internal/pki"
)

func TestNoWebhookIsAskedAboutTheControlPlane(t *testing.T) {
	p := newPlane(t, "demo", "cloud: {account: a}, controlPlane: {apiServer: {"+auth+"}}")
	p.Tree = true
	p = issued(t, p, now)
	secret, err := p.AuthFiles(nil)
	must(t, err)
	authorization := strings.ReplaceAll(string(secret.Data[apiconfig.AuthorizationFile]), `\"`, `"`)

	if !strings.Contains(authorization, "/etc/kubernetes/auth/..data/w-") {
		t.Errorf("the webhook's kubeconfig would appear after the file that names it:\n%s", authorization)
	}

	leaves := p.Credentials.Control.Leaves()
	issuer := leaves[pki.Admin].Issuer.CommonName
	var users []string
	for _, leaf := range leaves {
		isClient := len(leaf.DNSNames)+len(leaf.IPAddresses) == 0
		// The API server lets this group pass before it asks any authorizer.
		if isClient && leaf.Issuer.CommonName == issuer && !slices.Contains(leaf.Subject.Organization, user.SystemPrivilegedGroup) {
			users = append(users, leaf.Subject.CommonName)
		}
	}
	for _, name := range users {
		if !strings.Contains(authorization, strconv.Quote(name)) {
			t.Errorf("a webhook that is down would stop %s", name)
		}
	}
	if len(users) != len(ownUsers) {
		t.Errorf("certificates are issued for %v, and webhooks pass over %v", users, ownUsers)
	}
}
