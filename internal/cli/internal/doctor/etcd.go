package doctor

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubenest-io/kubenest/internal/controlplane"
	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

const (
	// nearlyFull is the share of its quota from which a database gets a warning.
	nearlyFull = 0.8
	spaceCure  = "Delete objects that the cluster does not need, or raise spec.datastore.quota; the operator then compacts and defragments etcd"
)

// checkEtcd has each member make a read that needs a quorum, and the API server make one of its own.
func (e *exam) checkEtcd(ctx context.Context) []Finding {
	members, findings := e.tryMembers(ctx)
	if e.api == nil {
		return orFine(findings, "Healthy, with a quorum: %s", members)
	}
	if err := e.tryRead(ctx); err != nil {
		findings = append(findings, say(Fault, "If the members are well, check the host's DNS and network policies for the Service "+e.EtcdClientService(),
			"The API server cannot read from etcd: %v", err)...)
	}
	return orFine(findings, "Healthy, with a quorum, and read by the API server: %s", members)
}

// tryMembers also names those that are ready.
func (e *exam) tryMembers(ctx context.Context) (string, []Finding) {
	if e.inMember() {
		return "the operator reports that of the members" + e.there(), e.asReported(v1alpha1.ConditionEtcdReady)
	}
	pods, findings := e.readyPods(ctx, tenant.PartEtcd)
	// A member whose pod is stuck on a dead node is replaced only after minutes, and only while there is a quorum.
	if size := e.cluster.Status.Datastore.Size; len(findings) == 0 && len(pods) < int(size) {
		findings = say(Fault, "See `kubectl -n "+e.Namespace+" get pods -o wide`, and whether a member's node is down", "Only %d of %d members run", len(pods), size)
	}
	return podNames(pods), append(findings, slices.Concat(each(pods, func(pod corev1.Pod) []Finding { return e.tryMember(ctx, pod) })...)...)
}

// tryMember goes through the host's API server to the port that needs no key, and holds no data.
func (e *exam) tryMember(ctx context.Context, pod corev1.Pod) []Finding {
	ctx, cancel := context.WithTimeout(ctx, tryTimeout)
	defer cancel()
	get := func(path string) ([]byte, error) {
		return e.host.Core.Pods(pod.Namespace).ProxyGet("http", pod.Name, strconv.Itoa(controlplane.EtcdMetricsPort), path, nil).DoRaw(ctx)
	}
	// A sick member answers with an error, whose body says why.
	body, err := get("/health")
	var answer struct{ Health, Reason string }
	switch {
	case json.Unmarshal(body, &answer) != nil || answer.Health == "":
		return say(Warning, "This takes the right to get pods/proxy, and a host whose API server reaches its pods: a NetworkPolicy of yours must let it", "%s is Ready, but could not be asked: %v", pod.Name, err)
	case strings.Contains(answer.Reason, "NOSPACE"):
		return say(Fault, spaceCure, "%s is full, and refuses writes", pod.Name)
	case answer.Health != "true":
		return say(Fault, fmt.Sprintf("Most members must run and reach each other; see `kubectl -n %s logs %s`", pod.Namespace, pod.Name), "%s is not healthy: %s", pod.Name, answer.Reason)
	}
	metrics, err := get("/metrics")
	if err != nil {
		return say(Warning, "Try again", "%s did not tell its size: %v", pod.Name, err)
	}
	size, quota := gauge(metrics, "etcd_mvcc_db_total_size_in_bytes"), gauge(metrics, "etcd_server_quota_backend_bytes")
	if quota > 0 && size > nearlyFull*quota {
		return say(Warning, spaceCure, "%s is %.0f%% full", pod.Name, 100*size/quota)
	}
	return nil
}

// gauge returns a metric that has no labels, or 0.
func gauge(metrics []byte, name string) float64 {
	for line := range strings.Lines(string(metrics)) {
		if text, found := strings.CutPrefix(line, name+" "); found {
			value, _ := strconv.ParseFloat(strings.TrimSpace(text), 64)
			return value
		}
	}
	return 0
}

// tryRead has the API server read from its etcd, be that its own or a shared one.
func (e *exam) tryRead(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, tryTimeout)
	defer cancel()
	_, err := e.api.CoreV1().RESTClient().Get().AbsPath("/readyz/etcd").DoRaw(ctx)
	return err
}
