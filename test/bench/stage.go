//go:build linux

package main

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
	"github.com/kubenest-io/kubenest/test/lab"
)

const operatorNamespace = "kosmos-system"

//go:embed kwok-stages.yaml
var kwokStages []byte

// apiServer is a real one, on loopback.
type apiServer struct {
	client.Client
	clientset  kubernetes.Interface
	env        *envtest.Environment
	kubeconfig string
}

// stage runs the programs of a measurement that needs no lab.
type stage struct {
	dir, tools, bin string
	undo            []func() error
}

func (s *stage) open(ctx context.Context) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	s.bin = filepath.Dir(self)
	if s.tools, err = lab.Tools(ctx, io.Discard); err != nil {
		return err
	}
	if s.dir, err = os.MkdirTemp("", "kubenest-bench-"); err != nil {
		return err
	}
	s.undo = append(s.undo, func() error { return os.RemoveAll(s.dir) })
	return nil
}

func (s *stage) stop() (err error) {
	for _, undo := range slices.Backward(s.undo) {
		err = errors.Join(err, undo())
	}
	return err
}

// startRoot starts an API server that has Kubenest's CRDs and namespace.
func (s *stage) startRoot(ctx context.Context, flags map[string]string) (apiServer, error) {
	root, err := s.startAPIServer("root", flags, filepath.Join(s.bin, "..", "deploy", "chart", "files", "crds"))
	if err != nil {
		return root, err
	}
	return root, root.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: operatorNamespace}})
}

func (s *stage) startAPIServer(name string, flags map[string]string, crds ...string) (server apiServer, err error) {
	server.env = &envtest.Environment{BinaryAssetsDirectory: s.tools, UseExistingCluster: new(false), CRDDirectoryPaths: crds, ErrorIfCRDPathMissing: true}
	// Pods get their tokens as in any cluster. No controller is there to take a new node's taint off.
	arguments := server.env.ControlPlane.GetAPIServer().Configure().Set("advertise-address", "127.0.0.1").Set("endpoint-reconciler-type", "none").
		Set("disable-admission-plugins", "TaintNodesByCondition")
	for flag, value := range flags {
		arguments.Set(flag, value)
	}
	s.undo = append(s.undo, server.env.Stop)
	config, err := server.env.Start()
	if err != nil {
		return server, err
	}
	config.QPS, server.kubeconfig = -1, filepath.Join(s.dir, name+".kubeconfig")
	scheme := runtime.NewScheme()
	if err := errors.Join(clientgoscheme.AddToScheme(scheme), v1alpha1.AddToScheme(scheme), os.WriteFile(server.kubeconfig, server.env.KubeConfig, 0o600)); err != nil {
		return server, err
	}
	if server.Client, err = client.New(config, client.Options{Scheme: scheme}); err != nil {
		return server, err
	}
	server.clientset, err = kubernetes.NewForConfig(config)
	return server, err
}

// startKwok gives the server kubelets, on which a pod is Ready at once.
func (s *stage) startKwok(ctx context.Context, server apiServer, args ...string) error {
	stages := filepath.Join(s.dir, "stages.yaml")
	if err := os.WriteFile(stages, kwokStages, 0o600); err != nil {
		return err
	}
	return s.keepRunning(ctx, filepath.Join(s.bin, "kwok"), append(args, "--config="+stages, "--kubeconfig="+server.kubeconfig)...)
}

func (s *stage) keepRunning(ctx context.Context, program string, args ...string) error {
	_, stop, err := s.run(ctx, program, args...)
	if err == nil {
		s.undo = append(s.undo, stop)
	}
	return err
}

// run starts a program, whose log is shown if it ends by itself.
func (s *stage) run(ctx context.Context, program string, args ...string) (pid int, stop func() error, err error) {
	log, err := os.Create(filepath.Join(s.dir, filepath.Base(program)+".log"))
	if err != nil {
		return 0, nil, err
	}
	defer log.Close()
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env, cmd.Stdout, cmd.Stderr = []string{"HOME=" + s.dir}, log, log
	if err := cmd.Start(); err != nil {
		return 0, nil, err
	}
	return cmd.Process.Pid, func() error {
		_ = cmd.Process.Kill() // It fails if the program has ended, which Wait tells.
		if _ = cmd.Wait(); !cmd.ProcessState.Exited() {
			return nil
		}
		content, _ := os.ReadFile(log.Name())
		return fmt.Errorf("%s has ended: %s", program, content[max(0, len(content)-2000):])
	}, nil
}
