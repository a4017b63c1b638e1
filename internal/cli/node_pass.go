package cli

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	certificatesv1 "k8s.io/api/certificates/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/agentapi"
	"github.com/kubenest-io/kubenest/internal/cli/internal/await"
	"github.com/kubenest-io/kubenest/internal/cli/internal/host"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// passTimeout outlasts a change of the operator's leader.
const passTimeout = 30 * time.Second

// nodePassCommand is how `node-agent client` reaches the host.
func (a *app) nodePassCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "pass CAPABILITY MACHINE...",
		Short:   "Print a key and a short-lived certificate for node-agent client",
		Example: "  kosmosctl node pass exec n2 192.0.2.7:5678",
		Hidden:  true,
		Args:    cobra.MinimumNArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			h, err := a.connect(cmd.Context())
			if err != nil {
				return err
			}
			scope := agentapi.Scope{Capability: agentapi.Capability(args[0])}
			if scope.Machines, err = identify(cmd.Context(), h, args[1:]); err != nil {
				return err
			}
			pass, doors, err := requestPass(cmd.Context(), h, scope)
			if err != nil {
				return err
			}
			for i, door := range doors {
				if _, port, err := net.SplitHostPort(args[1+i]); err == nil && !strings.HasSuffix(door.Endpoint, ":"+strings.TrimSpace(port)) {
					return fmt.Errorf("the agent of %s is at %s, not on port %s", door.Name, door.Endpoint, port)
				}
			}
			return json.NewEncoder(a.Out).Encode(pass)
		},
	}
}

// identify reads names and addresses, with or without a port. Only addresses need the right to list GlobalNodes.
func identify(ctx context.Context, h *host.Host, words []string) ([]agentapi.Machine, error) {
	var pool v1alpha1.GlobalNodeList
	machines := make([]agentapi.Machine, len(words))
	for i, word := range words {
		word = strings.ToLower(strings.TrimSpace(word))
		if address, _, err := net.SplitHostPort(word); err == nil {
			word = address
		}
		machines[i].Name = word
		if _, err := netip.ParseAddr(word); err != nil {
			continue
		}
		if pool.Items == nil {
			if err := h.List(ctx, &pool); err != nil {
				return nil, err
			}
		}
		found := slices.IndexFunc(pool.Items, func(machine v1alpha1.GlobalNode) bool { return machine.Spec.NodeIP == word })
		if found < 0 {
			return nil, fmt.Errorf("no machine has the address %s; `kosmosctl node list` shows them", word)
		}
		machines[i].Name = pool.Items[found].Name
	}
	return machines, nil
}

// requestPass has the operator certify a new key. The doors are in the order of the scope's machines.
func requestPass(ctx context.Context, h *host.Host, scope agentapi.Scope) (agentapi.Pass, []agentapi.Door, error) {
	pass := agentapi.Pass{Version: agentapi.PassVersion}
	if _, err := agentapi.ParseScope(scope.URIs()); err != nil {
		return pass, nil, fmt.Errorf("the request for access is wrong: %w", err)
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return pass, nil, err
	}
	if pass.Key, err = keyutil.MarshalPrivateKeyToPEM(key); err != nil {
		return pass, nil, err
	}
	der, err := x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{URIs: scope.URIs()}, key)
	if err != nil {
		return pass, nil, err
	}
	request := &certificatesv1.CertificateSigningRequest{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "node-access-"},
		Spec: certificatesv1.CertificateSigningRequestSpec{
			SignerName: agentapi.AccessSigner,
			Request:    pem.EncodeToMemory(&pem.Block{Type: cert.CertificateRequestBlockType, Bytes: der}),
			Usages:     []certificatesv1.KeyUsage{certificatesv1.UsageDigitalSignature, certificatesv1.UsageClientAuth},
		},
	}
	if err := h.Create(ctx, request); err != nil {
		return pass, nil, fmt.Errorf("ask for access, as the ClusterRole kubenest-node-requester allows: %w", err)
	}
	if pass.Certificates, err = awaitCertificate(ctx, h, request); err != nil {
		return pass, nil, err
	}
	doors, err := pass.Doors()
	return pass, doors, err
}

func awaitCertificate(ctx context.Context, h *host.Host, request *certificatesv1.CertificateSigningRequest) ([]byte, error) {
	ctx, cancel := await.WithTimeout(ctx, passTimeout)
	defer cancel()
	key := client.ObjectKeyFromObject(request)
	err := await.Wait{
		For:     "the answer to the CertificateSigningRequest " + key.Name,
		Sources: []await.Source{await.Named(&certificatesv1.CertificateSigningRequestList{}, key)},
		Look: func(ctx context.Context) (await.State, error) {
			err := h.Get(ctx, key, request)
			for _, condition := range request.Status.Conditions {
				if condition.Type == certificatesv1.CertificateDenied || condition.Type == certificatesv1.CertificateFailed {
					return await.State{}, errors.New("access is denied: " + condition.Message)
				}
			}
			return await.State{Done: len(request.Status.Certificate) > 0, Obstacle: "the operator gives it; check that it is running"}, err
		},
	}.Run(ctx, h)
	return request.Status.Certificate, err
}
