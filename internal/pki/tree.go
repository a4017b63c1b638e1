package pki

import (
	"errors"

	"github.com/golang-jwt/jwt/v5"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"

	"github.com/kubenest-io/kubenest/internal/tenant"
)

// The certificates that only a tenant with a tree of its own has.
const (
	Tree Name = "clustertree"
	// TreeKubelet is what the tree shows the API server as the kubelet of the leaf Nodes.
	TreeKubelet Name = "clustertree-kubelet"
)

// TreeUser is the name in the certificate Tree.
const TreeUser = "system:kubenest-clustertree"

func treeLeaves(t *tenant.Tenant) []leaf {
	if !t.Tree {
		return nil
	}
	return []leaf{
		{Tree, ClusterCA, Client(TreeUser, t.CertificateValidity)},
		{TreeKubelet, ClusterCA, Server("kubenest-clustertree", t.CertificateValidity, tenant.TreeKubeletIP)},
	}
}

// TunnelAccount is the tenant's service account of the tunnel's agents, and the issuer of its tokens.
type TunnelAccount struct {
	Issuer, Namespace string
	UID               types.UID
}

type accountClaims struct {
	jwt.RegisteredClaims
	Kubernetes struct {
		Namespace string `json:"namespace"`
		Account   struct {
			Name string    `json:"name"`
			UID  types.UID `json:"uid"`
		} `json:"serviceaccount"`
	} `json:"kubernetes.io"`
}

// TreeTunnelToken returns what the API server would issue for the tunnel's audience; konnectivity takes no other proof.
// It lasts as long as the certificate Tree, and equal input gives an equal token, so it is renewed and rotated with
// the rest and needs no state.
func (c *Credentials) TreeTunnelToken(account TunnelAccount) ([]byte, error) {
	certificate := c.Control.Leaves()[Tree]
	key, err := jwt.ParseRSAPrivateKeyFromPEM(c.Roots[TokenKeyFile])
	if err != nil || certificate == nil {
		return nil, errors.New("the tree's token needs its certificate, and an RSA key in " + TokenKeyFile)
	}
	claims := accountClaims{RegisteredClaims: jwt.RegisteredClaims{
		Issuer: account.Issuer, Subject: serviceaccount.MakeUsername(account.Namespace, tenant.TunnelAgent), Audience: []string{tenant.TunnelAudience},
		IssuedAt: jwt.NewNumericDate(certificate.NotBefore), NotBefore: jwt.NewNumericDate(certificate.NotBefore), ExpiresAt: jwt.NewNumericDate(certificate.NotAfter),
	}}
	claims.Kubernetes.Namespace, claims.Kubernetes.Account.Name, claims.Kubernetes.Account.UID = account.Namespace, tenant.TunnelAgent, account.UID
	token, err := jwt.NewWithClaims(jwt.SigningMethodRS256, claims).SignedString(key)
	return []byte(token), err
}
