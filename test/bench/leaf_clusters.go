//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

const (
	kwokNodes = 20
	leafNode  = "kosmos-member"
	// unlimited keeps a client's rate limit from being what is measured.
	unlimited = "5000"
)

// leafClusters are a root and a member. The member has the stock scheduler, and kwok for its kubelets.
type leafClusters struct {
	stage
	root, member apiServer
}

func (c *leafClusters) start(ctx context.Context) (err error) {
	if err := c.open(ctx); err != nil {
		return err
	}
	if c.root, err = c.startRoot(ctx, nil); err != nil {
		return err
	}
	if c.member, err = c.startAPIServer("member", nil); err != nil {
		return err
	}
	room := corev1.ResourceList{"cpu": resource.MustParse("64"), "memory": resource.MustParse("256Gi"), "pods": resource.MustParse("110")}
	for i := range kwokNodes {
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("kwok-", i)}, Status: corev1.NodeStatus{Capacity: room, Allocatable: room}}
		if err := c.member.Create(ctx, node); err != nil {
			return err
		}
	}
	return errors.Join(c.startKwok(ctx, c.member, "--manage-all-nodes", "--cidr=198.18.0.1/16"),
		c.keepRunning(ctx, filepath.Join(c.tools, "kube-scheduler"), "--kubeconfig="+c.member.kubeconfig,
			"--secure-port=0", "--leader-elect=false", "--kube-api-qps="+unlimited, "--kube-api-burst="+unlimited))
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
