//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/observe"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

const (
	// ofEachKind is how many tenants of each kind are compared.
	ofEachKind = 3
	// settling is longer than Go's collector stays away from a program that allocates little.
	settling = 150 * time.Second

	controlPlaneLabel = "node-role.kubernetes.io/control-plane"
)

var realTenants int

// kinds of tenants are compared with the first. They take turns among the oldest, so that all are as old.
var kinds = []struct {
	name string
	set  func(*v1alpha1.VirtualCluster)
}{
	{"tenant_stock", func(cluster *v1alpha1.VirtualCluster) {
		cluster.Spec.ControlPlane.ControllerManager.ExtraArgs = []v1alpha1.Arg{"--kube-api-qps=20", "--kube-api-burst=30"}
		setHeadroom(cluster, "100", "kube-controller-manager", "kube-scheduler")
	}},
	{"tenant", func(*v1alpha1.VirtualCluster) {}},
	// This is examples/lean-cluster.yaml.
	{"tenant_lean", func(cluster *v1alpha1.VirtualCluster) { setHeadroom(cluster, "25", "kube-apiserver", "etcd") }},
}

// measureDensity runs many real tenants at once, and leaves them idle.
func (h *host) measureDensity(ctx context.Context, results figures) (err error) {
	if realTenants < ofEachKind*len(kinds) {
		return fmt.Errorf("--real-tenants must be at least %d", ofEachKind*len(kinds))
	}
	var clusters []*v1alpha1.VirtualCluster
	defer func() { err = errors.Join(err, h.removeAll(ctx, clusters), h.runControlPlanesEverywhere(ctx, false)) }()
	if err := h.runControlPlanesEverywhere(ctx, true); err != nil {
		return err
	}
	probe, err := h.restartOperator(ctx)
	if err != nil {
		return err
	}
	observe.Pause(ctx, 30*time.Second)
	if results["operator_idle_mib"], err = probe.residentMiB(ctx); err != nil {
		return err
	}
	for i := range realTenants {
		cluster, start := newCluster(0), time.Now()
		if i < ofEachKind*len(kinds) {
			kinds[i%len(kinds)].set(cluster)
		}
		if err := h.Create(ctx, cluster); err != nil {
			return err
		}
		clusters = append(clusters, cluster)
		if err := h.awaitSettled(ctx, cluster); err != nil {
			return err
		}
		fmt.Fprintf(os.Stderr, "tenant %d was Ready in %.1f s\n", i+1, time.Since(start).Seconds())
		if i == 0 {
			if results["operator_first_tenant_mib"], err = probe.residentMiB(ctx); err != nil {
				return err
			}
		}
	}
	if err := h.measureRest(ctx, results, probe, clusters); err != nil {
		return err
	}
	if err := h.removeAll(ctx, clusters[len(kinds):]); err != nil {
		return err
	}
	return h.compareLatency(ctx, results, clusters[:len(kinds)])
}

func (h *host) measureRest(ctx context.Context, results figures, probe operatorProbe, clusters []*v1alpha1.VirtualCluster) (err error) {
	observe.Pause(ctx, settling-restPeriod)
	if results["writes_at_rest"], err = probe.writesDuring(ctx, func() error { observe.Pause(ctx, restPeriod); return ctx.Err() }); err != nil {
		return err
	}
	if results["operator_mib"], err = probe.residentMiB(ctx); err != nil {
		return err
	}
	results["real_tenants"] = float64(len(clusters))
	// The first tenant also brings in the code that all of them use.
	results["operator_mib_per_tenant"] = (results["operator_mib"] - results["operator_first_tenant_mib"]) / float64(len(clusters)-1)
	workingSets := make([][]float64, len(kinds))
	for i, cluster := range clusters[:ofEachKind*len(kinds)] {
		mib, err := h.workingSet(ctx, cluster)
		if err != nil {
			return err
		}
		workingSets[i%len(kinds)] = append(workingSets[i%len(kinds)], mib)
	}
	fmt.Fprintf(os.Stderr, "idle tenants have %.0f MiB\n", workingSets)
	for i, kind := range kinds {
		if results[kind.name+"_mib"] = median(workingSets[i]); i > 0 {
			results[kind.name+"_memory_ratio"] = median(workingSets[i]) / median(workingSets[0])
		}
	}
	for _, cluster := range clusters {
		err = errors.Join(err, h.awaitSettled(ctx, cluster))
	}
	return err
}

func setHeadroom(cluster *v1alpha1.VirtualCluster, percent string, targets ...v1alpha1.PatchTarget) {
	for _, target := range targets {
		patch := fmt.Sprintf(`{spec: {containers: [{name: %s, env: [{name: GOGC, value: %q}]}]}}`, target, percent)
		cluster.Spec.ControlPlane.Patches = append(cluster.Spec.ControlPlane.Patches, v1alpha1.Patch{Target: target, Patch: patch})
	}
}

// workingSet adds up those of a tenant's containers, as their kubelets report them.
func (h *host) workingSet(ctx context.Context, cluster *v1alpha1.VirtualCluster) (mib float64, _ error) {
	for _, machine := range h.lab.Machines() {
		usage, err := scraperAt(h.clientset, "/api/v1/nodes/"+machine.Name+"/proxy/metrics/resource").scrape(ctx)
		if err != nil {
			return 0, err
		}
		bytes, err := usage.sum("container_memory_working_set_bytes", map[string]string{"pod": cluster.Name + "-.*"})
		if mib += bytes / (1 << 20); err != nil {
			return 0, err
		}
	}
	return mib, nil
}

// runControlPlanesEverywhere takes the free machines out of the pool, since one node has no room for so many pods' requests.
func (h *host) runControlPlanesEverywhere(ctx context.Context, wanted bool) error {
	verb, label := "free", controlPlaneLabel+"-"
	if wanted {
		verb, label = "reserve", controlPlaneLabel+"="
	}
	for _, machine := range h.lab.Machines()[1:] {
		for _, command := range [][]string{{"kubectl", "label", "node", machine.Name, label}, {"kosmosctl", "node", verb, machine.Name}} {
			if output, err := h.lab.Command(ctx, command...).CombinedOutput(); err != nil {
				return fmt.Errorf("%v: %w: %s", command, err, output)
			}
		}
	}
	return nil
}

// restartOperator makes it forget what earlier measurements had it do.
func (h *host) restartOperator(ctx context.Context) (probe operatorProbe, _ error) {
	namespace, app := client.InNamespace(operatorNamespace), client.MatchingLabels{"app": "virtual-cluster-operator"}
	if err := h.DeleteAllOf(ctx, &corev1.Pod{}, namespace, app); err != nil {
		return probe, err
	}
	err := until(ctx, func() error {
		var pods corev1.PodList
		if err := h.List(ctx, &pods, namespace, app); err != nil {
			return err
		}
		if len(pods.Items) != 1 || pods.Items[0].DeletionTimestamp != nil || !slices.ContainsFunc(pods.Items[0].Status.Conditions, isReady) {
			return errors.New("no new operator is ready")
		}
		probe.operator = scraperAt(h.clientset, "/api/v1/namespaces/"+operatorNamespace+"/pods/"+pods.Items[0].Name+":8080/proxy/metrics")
		return nil
	})
	probe.host = scraperAt(h.clientset, "/metrics")
	return probe, err
}

func (h *host) removeAll(ctx context.Context, clusters []*v1alpha1.VirtualCluster) (err error) {
	for _, cluster := range clusters {
		err = errors.Join(err, client.IgnoreNotFound(h.Delete(ctx, cluster)))
	}
	for _, cluster := range clusters {
		err = errors.Join(err, client.IgnoreNotFound(h.remove(ctx, cluster)))
	}
	return err
}
