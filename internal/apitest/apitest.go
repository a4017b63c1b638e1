// Package apitest starts a real kube-apiserver and etcd on loopback for a test.
package apitest

import (
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"testing"

	"github.com/go-logr/logr"
	k8sruntime "k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// Server is a running API server with no controllers.
type Server struct {
	Config *rest.Config
	Client client.Client
	// Kubeconfig is the path of an admin's kubeconfig.
	Kubeconfig string
}

// Option changes what Start sets up.
type Option func(*envtest.Environment)

// WithoutCRDs leaves Kubenest's CRDs out.
func WithoutCRDs() Option {
	return func(env *envtest.Environment) { env.CRDDirectoryPaths = nil }
}

// Setting the logger is not safe from tests that run in parallel.
var silenceLog = sync.OnceFunc(func() { log.SetLogger(logr.Discard()) })

// Start runs a Server until the test ends.
func Start(t testing.TB, options ...Option) *Server {
	t.Helper()
	if os.Getenv("KUBEBUILDER_ASSETS") == "" {
		t.Fatal("this test needs kube-apiserver and etcd: run `make test-unit`, or set KUBEBUILDER_ASSETS to the output of `bin/lab tools`")
	}
	silenceLog()
	_, source, _, _ := runtime.Caller(0)
	env := &envtest.Environment{
		CRDDirectoryPaths:     []string{filepath.Join(filepath.Dir(source), "..", "..", "deploy", "chart", "files", "crds")},
		ErrorIfCRDPathMissing: true,
		// Whatever the environment says, a test never touches the user's cluster.
		UseExistingCluster: new(false),
	}
	// Without this the API server needs a default route, which a sandbox may lack.
	env.ControlPlane.GetAPIServer().Configure().Set("advertise-address", "127.0.0.1").Set("endpoint-reconciler-type", "none")
	for _, option := range options {
		option(env)
	}
	t.Cleanup(func() {
		if err := env.Stop(); err != nil {
			t.Errorf("stop the API server: %v", err)
		}
	})
	config, err := env.Start()
	must(t, err)

	scheme := k8sruntime.NewScheme()
	must(t, clientgoscheme.AddToScheme(scheme))
	must(t, v1alpha1.AddToScheme(scheme))
	server := &Server{Config: config, Kubeconfig: filepath.Join(t.TempDir(), "kubeconfig")}
	server.Client, err = client.New(config, client.Options{Scheme: scheme})
	must(t, err)
	must(t, os.WriteFile(server.Kubeconfig, env.KubeConfig, 0o600))
	return server
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("start the API server: %v", err)
	}
}
