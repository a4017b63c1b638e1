package apitest

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// Run runs kube-scheduler or kube-controller-manager against the server until the test ends. It opens no port.
func (s *Server) Run(t testing.TB, program string, args ...string) {
	t.Helper()
	var log bytes.Buffer
	cmd := exec.CommandContext(t.Context(), filepath.Join(os.Getenv("KUBEBUILDER_ASSETS"), program),
		append([]string{"--kubeconfig=" + s.Kubeconfig, "--secure-port=0", "--leader-elect=false"}, args...)...)
	cmd.Stderr = &log
	if err := cmd.Start(); err != nil {
		t.Fatalf("%v; set KUBEBUILDER_ASSETS to the output of `bin/lab tools`", err)
	}
	t.Cleanup(func() {
		if _ = cmd.Wait(); t.Failed() { // It was killed.
			t.Logf("the end of %s's log:\n%s", program, log.Bytes()[max(0, log.Len()-3000):])
		}
	})
}
