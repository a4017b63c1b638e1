package sharedstore_test

import (
	"bytes"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/kubenest-io/kubenest/internal/pki"
)

// runAPIServer runs a real kube-apiserver with the storage flags and the files that the operator gave a cluster's own,
// but for the encryption keys. stop ends it, and returns its log.
func (h *host) runAPIServer(t *testing.T, name string, encryption []byte) (api kubernetes.Interface, stop func() string) {
	t.Helper()
	var deployment appsv1.Deployment
	check(t, h.Get(t.Context(), client.ObjectKey{Namespace: namespace, Name: name + "-apiserver"}, &deployment))
	dir, log := t.TempDir(), &bytes.Buffer{}
	files := h.secret(t, name+"-cert").Data
	files[pki.EncryptionConfigFile] = encryption
	for file, content := range files {
		check(t, os.WriteFile(filepath.Join(dir, file), content, 0o600))
	}
	server := &envtest.APIServer{Path: filepath.Join(os.Getenv("KUBEBUILDER_ASSETS"), "kube-apiserver"), Out: log, Err: log, StartTimeout: 2 * time.Minute, StopTimeout: time.Minute}
	flags := server.Configure().Set("advertise-address", "127.0.0.1").Set("endpoint-reconciler-type", "none")
	for _, arg := range deployment.Spec.Template.Spec.Containers[0].Args {
		switch flag, value, _ := strings.Cut(strings.TrimPrefix(arg, "--"), "="); {
		case flag == "etcd-servers":
			server.EtcdURL = must(url.Parse(value))(t)
		case strings.HasPrefix(flag, "etcd-") || flag == "encryption-provider-config":
			flags.Set(flag, strings.Replace(value, "/etc/kubernetes/pki", dir, 1))
		}
	}
	plane := &envtest.ControlPlane{APIServer: server}
	stop = sync.OnceValue(func() string {
		check(t, server.Stop())
		return log.String()
	})
	t.Cleanup(func() { stop() })
	if err := server.Start(); err != nil {
		t.Fatalf("%v\n%s", err, stop())
	}
	admin := must(plane.AddUser(envtest.User{Name: "admin", Groups: []string{"system:masters"}}, nil))(t)
	return must(kubernetes.NewForConfig(admin.Config()))(t), stop
}
