//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/hostnode"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// Kubenest moves one machine and kubeadm the other, so that neither works on what the other left.
const moved, rejoined = "n2", "n3"

// measureMoves compares a move with kubeadm, and then reads how much memory the agent that did the moves holds.
func (h *host) measureMoves(ctx context.Context, results figures) (err error) {
	cluster := &v1alpha1.VirtualCluster{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, GenerateName: "bench-"}}
	cluster.Spec.PromoteResources.NodeInfos = []v1alpha1.NodeInfo{{NodeName: moved}}
	if err := h.Create(ctx, cluster); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, h.remove(ctx, cluster)) }()
	if err := h.awaitSettled(ctx, cluster); err != nil {
		return err
	}
	config, err := h.awaitKubeconfig(ctx, cluster)
	if err != nil {
		return err
	}
	config.QPS = -1
	tenant, err := client.New(config, client.Options{})
	if err != nil {
		return err
	}
	move := func(ctx context.Context) (time.Duration, error) { return h.timeMove(ctx, cluster, tenant) }
	if err := compare(ctx, results, "move", "kubeadm", move, h.timeKubeadm); err != nil {
		return err
	}
	results["agent_idle_mib"], err = h.agentMemory(ctx)
	return err
}

// timeMove measures from asking for a machine until it is a Ready Node of the tenant. That takes in the claim, the
// drain and the verified clean-up.
func (h *host) timeMove(ctx context.Context, cluster *v1alpha1.VirtualCluster, tenant client.Reader) (time.Duration, error) {
	scale := func(count int) error {
		return h.Patch(ctx, cluster, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec":{"promotePolicies":[{"nodeCount":%d}]}}`, count)))
	}
	if err := h.awaitIdle(ctx, moved); err != nil {
		return 0, err
	}
	start := time.Now()
	if err := errors.Join(scale(1), awaitNode(ctx, tenant, moved)); err != nil {
		return 0, err
	}
	took := time.Since(start)
	return took, errors.Join(h.awaitSettled(ctx, cluster), scale(0), h.awaitSettled(ctx, cluster), h.awaitIdle(ctx, moved))
}

// timeKubeadm measures deleting a Node, `kubeadm reset` and `kubeadm join`, until the Node is Ready. That drains
// nothing, and leaves the network and the packet filter as they are.
func (h *host) timeKubeadm(ctx context.Context) (time.Duration, error) {
	join, err := h.run(ctx, "n1", "kubeadm", "token", "create", "--print-join-command")
	if err = errors.Join(err, h.awaitIdle(ctx, rejoined)); err != nil {
		return 0, err
	}
	start := time.Now()
	if err := h.Delete(ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: rejoined}}); err != nil {
		return 0, err
	}
	for _, command := range [][]string{{"kubeadm", "reset", "--force"}, append(strings.Fields(join), "--ignore-preflight-errors=all")} {
		if _, err := h.run(ctx, rejoined, command...); err != nil {
			return 0, err
		}
	}
	err = awaitNode(ctx, h, rejoined)
	return time.Since(start), errors.Join(err, h.awaitIdle(ctx, rejoined))
}

func awaitNode(ctx context.Context, cluster client.Reader, name string) error {
	return until(ctx, func() error {
		var node corev1.Node
		if err := cluster.Get(ctx, client.ObjectKey{Name: name}, &node); err != nil || hostnode.Ready(&node) {
			return err
		}
		return fmt.Errorf("%s is not Ready", name)
	})
}

func (h *host) awaitSettled(ctx context.Context, cluster *v1alpha1.VirtualCluster) error {
	return awaitSettled(ctx, h, cluster)
}

func awaitSettled(ctx context.Context, host client.Reader, cluster *v1alpha1.VirtualCluster) error {
	return until(ctx, func() error {
		if err := host.Get(ctx, client.ObjectKeyFromObject(cluster), cluster); err != nil || condition.Holds(cluster.Status.Conditions, cluster.Generation, v1alpha1.ConditionReady) {
			return err
		}
		return errors.New(cluster.Status.Reason)
	})
}

// awaitIdle waits until a machine runs the host's kube-proxy, so that every trial has the same pod and rules to remove.
func (h *host) awaitIdle(ctx context.Context, machine string) error {
	return until(ctx, func() error {
		_, err := h.run(ctx, machine, "sh", "-c", "sleep 1; pgrep -x kube-proxy && nft list table ip kube-proxy")
		return err
	})
}

func (h *host) agentMemory(ctx context.Context) (float64, error) {
	status, err := h.run(ctx, moved, "sh", "-c", `cat "/proc/$(systemctl show node-agent --value -p MainPID)/status"`)
	if err != nil {
		return 0, err
	}
	resident := regexp.MustCompile(`VmRSS:\s*(\d+) kB`).FindStringSubmatch(status)
	if resident == nil {
		return 0, errors.New("the agent's status has no VmRSS")
	}
	kibibytes, err := strconv.ParseFloat(resident[1], 64)
	return kibibytes / 1024, err
}

func (h *host) run(ctx context.Context, name string, args ...string) (string, error) {
	machine, err := h.lab.Machine(name)
	if err != nil {
		return "", err
	}
	output, err := machine.Command(ctx, args...).Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("%s on %s: %w: %s", args[0], name, err, exit.Stderr)
	}
	return string(output), err
}
