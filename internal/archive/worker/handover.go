package worker

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/kubenest-io/kubenest/internal/backuptask"
)

const handoverTimeout = 30 * time.Second

// host is the host's API server. One request does not justify client-go's size.
type host struct {
	address string
	// accountDir holds a service account's token and ca.crt.
	accountDir string
}

func inCluster() host {
	return host{
		address:    net.JoinHostPort(os.Getenv("KUBERNETES_SERVICE_HOST"), os.Getenv("KUBERNETES_SERVICE_PORT")),
		accountDir: "/var/run/secrets/kubernetes.io/serviceaccount",
	}
}

func handOver(ctx context.Context, to host, secret backuptask.Handover, manifest []byte) error {
	if len(validation.IsDNS1123Label(secret.Namespace))+len(validation.IsDNS1123Subdomain(secret.Secret)) > 0 {
		return backuptask.InvalidTask.Errorf("%q in %q is not the name of a Secret", secret.Secret, secret.Namespace)
	}
	patch, err := json.Marshal(map[string]map[string][]byte{"data": {backuptask.ManifestKey: manifest}})
	if err == nil {
		err = to.patch(ctx, "/api/v1/namespaces/"+secret.Namespace+"/secrets/"+secret.Secret, patch)
	}
	if err != nil {
		return backuptask.HostFailed.Errorf("passing the manifest on to Secret %s/%s: %w", secret.Namespace, secret.Secret, err)
	}
	return nil
}

func (h host) patch(ctx context.Context, path string, patch []byte) error {
	account, err := readSecret(h.accountDir)
	if err != nil {
		return fmt.Errorf("the pod has no service account: %w", err)
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(account["ca.crt"])
	transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}}
	defer transport.CloseIdleConnections()

	ctx, cancel := context.WithTimeout(ctx, handoverTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPatch, "https://"+h.address+path+"?fieldManager=kubenest-backup", bytes.NewReader(patch))
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+strings.TrimSpace(string(account["token"])))
	request.Header.Set("Content-Type", "application/merge-patch+json")
	response, err := transport.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		// The answer's text may quote the patch.
		return fmt.Errorf("the host answered %s", response.Status)
	}
	return nil
}
