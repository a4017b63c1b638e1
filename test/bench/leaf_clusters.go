//go:build linux

package main

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
	"github.com/kubenest-io/kubenest/test/lab"
)

const (
	kwokNodes = 20
	leafNode  = "kosmos-member"
	// unlimited keeps a client's rate limit from being what is measured.
	unlimited = "5000"
)

//go:embed leaf-stages.yaml
var kwokStages []byte

// apiServer is a real one, on loopback.
type apiServer struct {
	client.Client
	clientset  kubernetes.Interface
	env        *envtest.Environment
	kubeconfig string
}

// leafClusters are a root and a member. The member has the stock scheduler, and kwok for its kubelets.
type leafClusters struct {
	root, member    apiServer
	dir, tools, bin string
	undo            []func() error
}

func (c *leafClusters) start(ctx context.Context) (err error) {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	c.bin = filepath.Dir(self)
	if c.tools, err = lab.Tools(ctx, io.Discard); err != nil {
		return err
	}
	if c.dir, err = os.MkdirTemp("", "kubenest-bench-"); err != nil {
		return err
	}
	c.undo = append(c.undo, func() error { return os.RemoveAll(c.dir) })
	if c.root, err = c.startAPIServer("root", filepath.Join(c.bin, "..", "deploy", "chart", "crds")); err != nil {
		return err
	}
	if c.member, err = c.startAPIServer("member"); err != nil {
		return err
	}
	room := corev1.ResourceList{"cpu": resource.MustParse("64"), "memory": resource.MustParse("256Gi"), "pods": resource.MustParse("110")}
	for i := range kwokNodes {
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("kwok-", i)}, Status: corev1.NodeStatus{Capacity: room, Allocatable: room}}
		if err := c.member.Create(ctx, node); err != nil {
			return err
		}
	}
	stages := filepath.Join(c.dir, "stages.yaml")
	if err := os.WriteFile(stages, kwokStages, 0o600); err != nil {
		return err
	}
	for _, command := range [][]string{
		{filepath.Join(c.bin, "kwok"), "--config=" + stages, "--manage-all-nodes", "--cidr=198.18.0.1/16"},
		{filepath.Join(c.tools, "kube-scheduler"), "--secure-port=0", "--leader-elect=false", "--kube-api-qps=" + unlimited, "--kube-api-burst=" + unlimited},
	} {
		_, stop, err := c.run(ctx, command[0], append(command[1:], "--kubeconfig="+c.member.kubeconfig)...)
		if err != nil {
			return err
		}
		c.undo = append(c.undo, stop)
	}
	return c.root.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "kosmos-system"}})
}

func (c *leafClusters) stop() (err error) {
	for _, undo := range slices.Backward(c.undo) {
		err = errors.Join(err, undo())
	}
	return err
}

func (c *leafClusters) startAPIServer(name string, crds ...string) (s apiServer, err error) {
	s.env = &envtest.Environment{BinaryAssetsDirectory: c.tools, UseExistingCluster: new(false), CRDDirectoryPaths: crds, ErrorIfCRDPathMissing: true}
	// Pods get their tokens as in any cluster. No controller is there to take a new node's taint off.
	s.env.ControlPlane.GetAPIServer().Configure().Set("advertise-address", "127.0.0.1").Set("endpoint-reconciler-type", "none").
		Set("disable-admission-plugins", "TaintNodesByCondition")
	c.undo = append(c.undo, s.env.Stop)
	config, err := s.env.Start()
	if err != nil {
		return s, err
	}
	config.QPS, s.kubeconfig = -1, filepath.Join(c.dir, name+".kubeconfig")
	scheme := runtime.NewScheme()
	if err := errors.Join(clientgoscheme.AddToScheme(scheme), v1alpha1.AddToScheme(scheme), os.WriteFile(s.kubeconfig, s.env.KubeConfig, 0o600)); err != nil {
		return s, err
	}
	if s.Client, err = client.New(config, client.Options{Scheme: scheme}); err != nil {
		return s, err
	}
	s.clientset, err = kubernetes.NewForConfig(config)
	return s, err
}

// run starts a program, whose log is shown if it ends by itself.
func (c *leafClusters) run(ctx context.Context, program string, args ...string) (pid int, stop func() error, err error) {
	log, err := os.Create(filepath.Join(c.dir, filepath.Base(program)+".log"))
	if err != nil {
		return 0, nil, err
	}
	defer log.Close()
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env, cmd.Stdout, cmd.Stderr = []string{"HOME=" + c.dir}, log, log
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

// startTree runs the real kubenest-clustertree, and waits until it has seen the member. The Cluster is made anew, or
// its status would be that of the last run.
func (c *leafClusters) startTree(ctx context.Context) (pid int, stop func() error, err error) {
	cluster := &v1alpha1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: "member"}}
	cluster.Spec.ClusterTreeOptions, cluster.Spec.Kubeconfig = &v1alpha1.ClusterTreeOptions{}, c.member.env.KubeConfig
	address, err := url.Parse(c.root.env.Config.Host)
	if err := errors.Join(err, c.root.Create(ctx, cluster)); err != nil {
		return 0, nil, err
	}
	pid, kill, err := c.run(ctx, filepath.Join(c.bin, "kubenest-clustertree"), "--kubeconfig="+c.root.kubeconfig, "--leader-elect=false",
		"--kube-qps="+unlimited, "--kube-burst="+unlimited, "--root-api-server="+address.Host, "--root-coredns-service-name=",
		"--leaf-node-ip=127.0.0.1", "--listen-port=0", "--health-probe-bind-address=0", "--metrics-bind-address=0")
	if err != nil {
		return 0, nil, err
	}
	err = until(ctx, func() error {
		if err := c.root.Get(ctx, client.ObjectKeyFromObject(cluster), cluster); err != nil || condition.Holds(cluster.Status.Conditions, cluster.Generation, v1alpha1.ConditionTreeReady) {
			return errors.Join(err, c.root.Get(ctx, client.ObjectKey{Name: leafNode}, &corev1.Node{}))
		}
		return fmt.Errorf("the Cluster has the conditions %v", cluster.Status.Conditions)
	})
	if err != nil {
		return 0, nil, errors.Join(err, kill())
	}
	return pid, func() error {
		return errors.Join(c.root.Delete(ctx, cluster), until(ctx, func() error {
			if err := c.root.Get(ctx, client.ObjectKeyFromObject(cluster), cluster); err != nil {
				return client.IgnoreNotFound(err)
			}
			return fmt.Errorf("the Cluster has not left: %v", cluster.Status.Conditions)
		}), kill())
	}, nil
}

// newNamespace makes one with what Kubernetes's controllers would put in it.
func (s apiServer) newNamespace(ctx context.Context, name string) error {
	return errors.Join(
		s.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}),
		s.Create(ctx, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: name, Name: "default"}}),
		s.Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: name, Name: "kube-root-ca.crt"}, Data: map[string]string{"ca.crt": string(s.env.Config.CAData)}}),
	)
}
