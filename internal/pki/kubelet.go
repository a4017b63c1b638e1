package pki

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apiserver/pkg/authentication/user"
)

// NodeUserPrefix is followed by the name of a Node in that of its kubelet.
const NodeUserPrefix = "system:node:"

func nodeUser(node string) string { return NodeUserPrefix + node }

// Kubelet describes the certificates of a lent machine. Nothing in it comes from the machine.
type Kubelet struct {
	Node      string
	Addresses []string
	Validity  time.Duration
}

// KubeletCertificates are in PEM.
type KubeletCertificates struct {
	Client, Serving []byte
	// Due is when they need replacing, and Expiry when they end.
	Due, Expiry time.Time
}

// SignKubelet answers a machine's two PEM requests. It takes only their public keys from them.
func (a *Authority) SignKubelet(kubelet Kubelet, clientRequest, servingRequest []byte, now time.Time) (KubeletCertificates, error) {
	sign := func(profile Profile, requestPEM []byte) ([]byte, error) {
		request, err := ParseRequest(requestPEM)
		if err != nil {
			return nil, fmt.Errorf("the machine's certificate request: %w", err)
		}
		return a.Sign(profile, request.PublicKey, now)
	}
	client := Client(nodeUser(kubelet.Node), kubelet.Validity, user.NodesGroup)
	serving := Server(nodeUser(kubelet.Node), kubelet.Validity, append([]string{kubelet.Node}, kubelet.Addresses...)...)
	template := a.template(client, now)
	signed := KubeletCertificates{Due: a.Due(template), Expiry: template.NotAfter}
	var clientErr, servingErr error
	signed.Client, clientErr = sign(client, clientRequest)
	signed.Serving, servingErr = sign(serving, servingRequest)
	return signed, errors.Join(clientErr, servingErr)
}

// CheckKubeletRequest makes sure that a PEM request asks for the identity of node's kubelet and nothing else.
// It guards requests that another signer will answer as they stand.
func CheckKubeletRequest(requestPEM []byte, node string) error {
	request, err := ParseRequest(requestPEM)
	if err != nil {
		return fmt.Errorf("the machine's certificate request: %w", err)
	}
	const commonNameAndGroup = 2
	if request.Subject.CommonName != nodeUser(node) || !slices.Equal(request.Subject.Organization, []string{user.NodesGroup}) ||
		len(request.Subject.Names) != commonNameAndGroup || len(request.Extensions) > 0 {
		return fmt.Errorf("the machine asked for something other than the identity %s", nodeUser(node))
	}
	return nil
}
