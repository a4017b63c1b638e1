//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/link/names"
	"github.com/kubenest-io/kubenest/internal/link/plan"
	"github.com/kubenest-io/kubenest/internal/observe"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

const rootNodes, memberNodes = 990, 10

// measureRewrites runs the real manager between two real API servers, and adds a node to the larger cluster in each mode.
func measureRewrites(ctx context.Context, results figures) (err error) {
	var s stage
	defer func() { err = errors.Join(err, s.stop()) }()
	if err := s.open(ctx); err != nil {
		return err
	}
	root, rootErr := s.startRoot(ctx, nil)
	member, err := s.startAPIServer("member", nil)
	if err := errors.Join(rootErr, err); err != nil {
		return err
	}
	clusters := []*v1alpha1.Cluster{linkedCluster(v1alpha1.RootCluster, 1, nil), linkedCluster("member", 2, member.env.KubeConfig)}
	var adding errgroup.Group
	adding.SetLimit(8)
	for i := range rootNodes + memberNodes {
		adding.Go(func() error {
			if i < memberNodes {
				return member.Create(ctx, linkedNode(2, i))
			}
			return root.Create(ctx, linkedNode(1, i))
		})
	}
	if err := errors.Join(adding.Wait(), member.newNamespace(ctx, operatorNamespace), root.Create(ctx, clusters[0]), root.Create(ctx, clusters[1]),
		s.keepRunning(ctx, filepath.Join(s.bin, names.Program), "manager", "--kubeconfig="+root.kubeconfig, "--agent-image=unused", "--leader-elect=false",
			"--health-probe-bind-address=0", "--metrics-bind-address=0")); err != nil {
		return err
	}
	// The new node's own must change, and those of the nodes that get a tunnel to it.
	for i, step := range []struct {
		mode   string
		needed int64
	}{{v1alpha1.NetworkGateway, 2}, {v1alpha1.NetworkP2P, 1 + memberNodes}} {
		for _, cluster := range clusters {
			err = errors.Join(err, root.Patch(ctx, cluster, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec":{"clusterLinkOptions":{"networkType":%q}}}`, step.mode))))
		}
		before, calmErr := root.configsAtRest(ctx, rootNodes+memberNodes+i)
		node, start := linkedNode(1, rootNodes+memberNodes+i), time.Now()
		if err := errors.Join(err, calmErr, root.Create(ctx, node), until(ctx, func() error {
			return root.Get(ctx, client.ObjectKey{Name: plan.NodeName(v1alpha1.RootCluster, node.Name)}, &v1alpha1.NodeConfig{})
		})); err != nil {
			return err
		}
		name := "link_" + step.mode + "_new_node_"
		results[name+"seconds"] = time.Since(start).Seconds()
		after, err := root.configsAtRest(ctx, rootNodes+memberNodes+i+1)
		if err != nil {
			return err
		}
		if results[name+"writes"] = float64(after - before); after-before != step.needed {
			return fmt.Errorf("in %s mode a new node had %d NodeConfigs written, and %d must change", step.mode, after-before, step.needed)
		}
	}
	return nil
}

// configsAtRest waits until there are so many NodeConfigs and none is written, and returns how often they have been.
func (s apiServer) configsAtRest(ctx context.Context, count int) (writes int64, _ error) {
	err := until(ctx, func() error {
		observe.Pause(ctx, 3*time.Second)
		var configs metav1.PartialObjectMetadataList
		configs.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind("NodeConfigList"))
		if err := s.List(ctx, &configs); err != nil {
			return err
		}
		last := writes
		writes = 0
		for _, config := range configs.Items {
			writes += config.Generation
		}
		if len(configs.Items) != count || writes != last {
			return fmt.Errorf("%d of %d NodeConfigs exist, and are still written", len(configs.Items), count)
		}
		return nil
	})
	return writes, err
}

func linkedCluster(name string, n int, kubeconfig []byte) *v1alpha1.Cluster {
	return &v1alpha1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: v1alpha1.ClusterSpec{Kubeconfig: kubeconfig, ClusterLinkOptions: &v1alpha1.ClusterLinkOptions{
		NetworkType: v1alpha1.NetworkGateway,
		PodCIDRs:    []v1alpha1.LinkRange{v1alpha1.LinkRange(fmt.Sprintf("10.%d.0.0/16", n))}, ServiceCIDRs: []v1alpha1.LinkRange{v1alpha1.LinkRange(fmt.Sprintf("10.%d.0.0/16", n+100))},
	}}}
}

func linkedNode(cluster, i int) *corev1.Node {
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprintf("n%04d", i)},
		Spec:       corev1.NodeSpec{PodCIDRs: []string{fmt.Sprintf("10.%d.%d.%d/26", cluster, i/4, i%4*64)}, PodCIDR: fmt.Sprintf("10.%d.%d.%d/26", cluster, i/4, i%4*64)},
		Status: corev1.NodeStatus{
			Addresses:  []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: fmt.Sprintf("198.18.%d.%d", i/250, i%250+1)}},
			Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
		},
	}
}
