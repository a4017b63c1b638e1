// Package cri asks the container runtime about its pod network, and removes its pods.
package cri

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"
)

const (
	queryTimeout    = 10 * time.Second
	removalTimeout  = 2 * time.Minute
	parallelPods    = 16
	maxMessageBytes = 16 << 20
)

// Runtime is a connection to a container runtime.
type Runtime struct {
	endpoint string
	conn     *grpc.ClientConn
	client   runtimeapi.RuntimeServiceClient
}

// Dial prepares a connection to the socket that the kubelet's containerRuntimeEndpoint names.
func Dial(endpoint string) (*Runtime, error) {
	path := strings.TrimPrefix(endpoint, "unix://")
	if !strings.HasPrefix(path, "/") {
		return nil, fmt.Errorf("the container runtime's endpoint %q is not a Unix socket", endpoint)
	}
	conn, err := grpc.NewClient("unix://"+path, grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxMessageBytes)))
	if err != nil {
		return nil, err
	}
	return &Runtime{endpoint: endpoint, conn: conn, client: runtimeapi.NewRuntimeServiceClient(conn)}, nil
}

// Close ends the connection.
func (r *Runtime) Close() error { return r.conn.Close() }

// Network is the runtime's view of CNI. Only containerd tells more than Ready.
type Network struct {
	Ready   bool
	ConfDir string
	BinDirs []string
	// Loaded are the names of the networks whose files the runtime has read.
	Loaded []string
}

// Network asks the runtime for its view of CNI.
func (r *Runtime) Network(ctx context.Context) (Network, error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	answer, err := r.client.Status(ctx, &runtimeapi.StatusRequest{Verbose: true})
	if err != nil {
		return Network{}, fmt.Errorf("the container runtime at %s does not answer: %w", r.endpoint, err)
	}
	var network Network
	for _, condition := range answer.GetStatus().GetConditions() {
		if condition.GetType() == runtimeapi.NetworkReady {
			network.Ready = condition.GetStatus()
		}
	}
	var config struct {
		CNI struct {
			ConfDir, BinDir string
			BinDirs         []string
		}
	}
	if json.Unmarshal([]byte(answer.GetInfo()["config"]), &config) == nil {
		network.ConfDir, network.BinDirs = config.CNI.ConfDir, config.CNI.BinDirs
		if config.CNI.BinDir != "" {
			network.BinDirs = append(network.BinDirs, config.CNI.BinDir)
		}
	}
	var loaded struct {
		Networks []struct{ Config struct{ Name string } }
	}
	if json.Unmarshal([]byte(answer.GetInfo()["cniconfig"]), &loaded) == nil {
		for _, entry := range loaded.Networks {
			network.Loaded = append(network.Loaded, entry.Config.Name)
		}
	}
	return network, nil
}

// AwaitNetwork returns once the runtime can network pods, with the named network unless name is empty.
func (r *Runtime) AwaitNetwork(ctx context.Context, name string, timeout time.Duration) error {
	deadline := time.After(timeout)
	for {
		network, err := r.Network(ctx)
		if err != nil {
			return err
		}
		if network.Ready && (name == "" || network.Loaded == nil || slices.Contains(network.Loaded, name)) {
			return nil
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-deadline:
			return errors.New("the container runtime has not loaded the pod network; " +
				"see its log, and check the node-agent's cni-conf-dir setting")
		case <-time.After(20 * time.Millisecond):
		}
	}
}

// Count returns how many pod sandboxes and containers exist, running or not.
func (r *Runtime) Count(ctx context.Context) (int, error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	pods, err := r.client.ListPodSandbox(ctx, &runtimeapi.ListPodSandboxRequest{})
	if err != nil {
		return 0, fmt.Errorf("list pods: %w", err)
	}
	containers, err := r.client.ListContainers(ctx, &runtimeapi.ListContainersRequest{})
	if err != nil {
		return 0, fmt.Errorf("list containers: %w", err)
	}
	return len(pods.GetItems()) + len(containers.GetContainers()), nil
}

// RemovePods kills and removes every pod sandbox and container.
func (r *Runtime) RemovePods(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, removalTimeout)
	defer cancel()
	pods, err := r.client.ListPodSandbox(ctx, &runtimeapi.ListPodSandboxRequest{})
	if err != nil {
		return fmt.Errorf("list pods: %w", err)
	}
	// A CNI plugin may need its daemon, a pod on the machine's own network, to release the other pods.
	var first, last []*runtimeapi.PodSandbox
	for _, pod := range pods.GetItems() {
		if r.onHostNetwork(ctx, pod) {
			last = append(last, pod)
		} else {
			first = append(first, pod)
		}
	}
	if err := errors.Join(r.removeSandboxes(ctx, first), r.removeSandboxes(ctx, last)); err != nil {
		return err
	}
	containers, err := r.client.ListContainers(ctx, &runtimeapi.ListContainersRequest{})
	if err != nil {
		return fmt.Errorf("list containers: %w", err)
	}
	for _, container := range containers.GetContainers() {
		if _, err := r.client.RemoveContainer(ctx, &runtimeapi.RemoveContainerRequest{ContainerId: container.GetId()}); failed(err) {
			return fmt.Errorf("remove container %s: %w", container.GetMetadata().GetName(), err)
		}
	}
	return nil
}

func (r *Runtime) onHostNetwork(ctx context.Context, pod *runtimeapi.PodSandbox) bool {
	answer, err := r.client.PodSandboxStatus(ctx, &runtimeapi.PodSandboxStatusRequest{PodSandboxId: pod.GetId()})
	return err == nil && answer.GetStatus().GetLinux().GetNamespaces().GetOptions().GetNetwork() == runtimeapi.NamespaceMode_NODE
}

func (r *Runtime) removeSandboxes(ctx context.Context, pods []*runtimeapi.PodSandbox) error {
	var group errgroup.Group
	group.SetLimit(parallelPods)
	for _, pod := range pods {
		group.Go(func() error {
			name := pod.GetMetadata().GetNamespace() + "/" + pod.GetMetadata().GetName()
			if _, err := r.client.StopPodSandbox(ctx, &runtimeapi.StopPodSandboxRequest{PodSandboxId: pod.GetId()}); failed(err) {
				return fmt.Errorf("stop pod %s: %w", name, err)
			}
			if _, err := r.client.RemovePodSandbox(ctx, &runtimeapi.RemovePodSandboxRequest{PodSandboxId: pod.GetId()}); failed(err) {
				return fmt.Errorf("remove pod %s: %w", name, err)
			}
			return nil
		})
	}
	return group.Wait()
}

func failed(err error) bool { return err != nil && status.Code(err) != codes.NotFound }
