//go:build lab

package e2e

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"runtime"
	"strings"
	"sync"
	"testing"
)

const (
	oldVersion = "v1.33.4"
	newVersion = "v1.34.3"
)

func kubeletOf(t *testing.T, version string) []byte {
	t.Helper()
	return must(os.ReadFile(must(theLab.Kubelet(context.Background(), strings.TrimPrefix(version, "v")))(t)))(t)
}

// installKubelet replaces a machine's kubelet as its owner's package manager would.
func installKubelet(t *testing.T, machine, version string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	cmd := must(theLab.Machine(machine))(t).Command(ctx, "sh", "-c",
		"cat > /usr/bin/kubelet.new && chmod 755 /usr/bin/kubelet.new && mv /usr/bin/kubelet.new /usr/bin/kubelet && systemctl restart kubelet")
	cmd.Stdin = bytes.NewReader(kubeletOf(t, version))
	must(output(cmd))(t)
	host.await(t, "jsonpath={.status.kubeletVersion}="+version, "globalnode/"+machine)
}

// kubeletSource is the one that the lab's operator is configured with.
type kubeletSource struct {
	// altered holds the addresses of the machines for which the kubelet has one byte more than its checksum covers.
	altered sync.Map
}

func serveKubelet(t *testing.T, version string) *kubeletSource {
	t.Helper()
	source, program, path := &kubeletSource{}, kubeletOf(t, version), "/"+version+"/"+runtime.GOARCH+"/kubelet"
	mux := http.NewServeMux()
	mux.HandleFunc(path+".sha256", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintf(w, "%x", sha256.Sum256(program)) })
	mux.HandleFunc(path, func(w http.ResponseWriter, r *http.Request) {
		_, _ = w.Write(program)
		address, _, _ := net.SplitHostPort(r.RemoteAddr)
		if _, altered := source.altered.Load(address); altered {
			_, _ = w.Write([]byte{0})
		}
	})
	server := &httptest.Server{
		Listener: must(new(net.ListenConfig).Listen(t.Context(), "tcp", labGateway+":5080"))(t),
		Config:   &http.Server{Handler: mux, ReadHeaderTimeout: patience},
	}
	server.Start()
	t.Cleanup(server.Close)
	return source
}

func (s *kubeletSource) alterFor(t *testing.T, machine string) (undo func()) {
	t.Helper()
	address := globalNode(t, machine).Spec.NodeIP
	s.altered.Store(address, true)
	return func() { s.altered.Delete(address) }
}

// wantNode checks the columns STATUS and VERSION of `kubectl get node`.
func (c cluster) wantNode(t *testing.T, name, status, version string) {
	t.Helper()
	if row := strings.Fields(c.kubectl(t, "get", "node", name, "--no-headers")); row[1] != status || row[len(row)-1] != version {
		t.Errorf("the Node is %q, want %s at %s", row, status, version)
	}
}
