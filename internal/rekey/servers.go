package rekey

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	certutil "k8s.io/client-go/util/cert"

	"github.com/kubenest-io/kubenest/internal/dial"
)

const (
	askTimeout = 5 * time.Second
	maxKeySet  = 1 << 20
)

// CheckServes makes sure that the server at address shows the first certificate of a PEM file.
func CheckServes(ctx context.Context, through dial.Func, identity *tls.Config, address string, certificate []byte) error {
	wanted, err := certutil.ParseCertsPEM(certificate)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	connection, err := through.Dial(ctx, address)
	if err != nil {
		return err
	}
	defer connection.Close()
	if identity.ServerName == "" {
		identity = identity.Clone()
		identity.ServerName, _, _ = net.SplitHostPort(address) // It has been dialled.
	}
	secured := tls.Client(connection, identity)
	if err := secured.HandshakeContext(ctx); err != nil {
		return err
	}
	if !secured.ConnectionState().PeerCertificates[0].Equal(wanted[0]) {
		return errors.New("it serves an earlier certificate")
	}
	return nil
}

// CheckTokenKeys makes sure that the API server at address accepts the tokens of just these keys.
func CheckTokenKeys(ctx context.Context, through dial.Func, identity *tls.Config, address string, keyIDs []string) error {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://"+address+"/openid/v1/jwks", nil)
	if err != nil {
		return err
	}
	response, err := through.Transport(identity).RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusNotFound {
		// It publishes no keys if its issuer is not an https URL.
		return nil
	}
	var published struct {
		Keys []keyID `json:"keys"`
	}
	if response.StatusCode != http.StatusOK || json.NewDecoder(io.LimitReader(response.Body, maxKeySet)).Decode(&published) != nil {
		return fmt.Errorf("it does not tell its keys for tokens (HTTP status %d)", response.StatusCode)
	}
	ids := sets.New[string]()
	for _, key := range published.Keys {
		ids.Insert(key.ID)
	}
	if !ids.Equal(sets.New(keyIDs...)) {
		return errors.New("it has other keys for tokens than it should")
	}
	return nil
}
