package doctor

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/netip"
	"strconv"
	"time"

	"golang.org/x/net/dns/dnsmessage"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/wait"
	coreac "k8s.io/client-go/applyconfigurations/core/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/kubenest-io/kubenest/internal/cli/internal/podstate"
	"github.com/kubenest-io/kubenest/internal/podspec"
)

const (
	probeLabel = "app.kubernetes.io/name"
	probeName  = "kubenest-doctor"
	probePort  = 8053
	// probeLifetime ends a pod that kosmosctl was killed before deleting.
	probeLifetime = 10 * time.Minute
	pollInterval  = 250 * time.Millisecond
)

var (
	errNotAdmitted = errors.New("the cluster refuses the pod that would ask")
	errUnreachable = errors.New("the API server cannot reach a pod")
	errNoAnswer    = errors.New("the pod's name server does not answer, or fails")
)

// probe is a pod that passes DNS queries from the API server's proxy on to its own name server. It is a CoreDNS,
// since that is an image which every tenant can pull, even one with no way to the internet.
type probe struct {
	pods   corev1client.PodInterface
	events corev1client.EventInterface
	name   string
	// server is an address, or a file that lists some.
	server string
}

func newProbe(core corev1client.CoreV1Interface) probe {
	return probe{core.Pods(metav1.NamespaceSystem), core.Events(metav1.NamespaceSystem), probeName + "-" + rand.String(8), "/etc/resolv.conf"}
}

func (p probe) pod(image, node string) *coreac.PodApplyConfiguration {
	const annotation = "kosmos.io/corefile"
	// Without a certificate, CoreDNS serves DNS over plain HTTP.
	corefile := fmt.Sprintf("https://.:%d {\n  forward . %s {\n    prefer_udp\n  }\n}\n", probePort, p.server)
	container := podspec.Container("relay", image, "/coredns", podspec.BindService).WithArgs("-conf", "/etc/coredns/Corefile").
		WithVolumeMounts(podspec.Mount("config", "/etc/coredns")).
		WithReadinessProbe(coreac.Probe().WithPeriodSeconds(1).WithTCPSocket(coreac.TCPSocketAction().WithPort(intstr.FromInt32(probePort))))
	config := coreac.Volume().WithName("config").WithDownwardAPI(coreac.DownwardAPIVolumeSource().WithItems(coreac.DownwardAPIVolumeFile().
		WithPath("Corefile").WithFieldRef(coreac.ObjectFieldSelector().WithFieldPath("metadata.annotations['" + annotation + "']"))))
	return coreac.Pod(p.name, metav1.NamespaceSystem).
		WithLabels(map[string]string{probeLabel: probeName}).WithAnnotations(map[string]string{annotation: corefile}).
		WithSpec(podspec.Restricted().WithNodeName(node).WithContainers(container).WithVolumes(config).
			WithTolerations(coreac.Toleration().WithOperator(corev1.TolerationOpExists)).WithAutomountServiceAccountToken(false).
			WithActiveDeadlineSeconds(int64(probeLifetime.Seconds())).WithTerminationGracePeriodSeconds(0))
}

// start returns once the pod listens.
func (p probe) start(ctx context.Context, image, node string) error {
	if _, err := p.pods.Apply(ctx, p.pod(image, node), metav1.ApplyOptions{FieldManager: probeName}); apierrors.IsForbidden(err) || apierrors.IsInvalid(err) {
		return fmt.Errorf("%w: %w", errNotAdmitted, err)
	} else if err != nil {
		return err
	}
	var problem string
	err := wait.PollUntilContextCancel(ctx, pollInterval, true, func(ctx context.Context) (bool, error) {
		pod, err := p.pods.Get(ctx, p.name, metav1.GetOptions{})
		if err != nil {
			return false, err
		}
		if problem = podstate.Unready(pod); pod.Status.Phase == corev1.PodFailed {
			problem = "failed: " + pod.Status.Message
			return true, nil
		}
		return problem == "", nil
	})
	if problem != "" {
		return fmt.Errorf("it %s%s", problem, p.lastWarning(ctx))
	}
	return err
}

// lastWarning finds what only an event tells, such as that the pod network failed.
func (p probe) lastWarning(ctx context.Context) string {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), tryTimeout)
	defer cancel()
	events, err := p.events.List(ctx, metav1.ListOptions{FieldSelector: "type=Warning,involvedObject.name=" + p.name})
	if err != nil || len(events.Items) == 0 {
		return ""
	}
	return "; " + events.Items[len(events.Items)-1].Message
}

// remove works after an interruption too.
func (p probe) remove(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), tryTimeout)
	defer cancel()
	_ = p.pods.Delete(ctx, p.name, metav1.DeleteOptions{}) // One that stays ends by itself.
}

func (p probe) lookUp(ctx context.Context, name string, ipv4 bool) ([]netip.Addr, error) {
	query, err := packQuery(name, ipv4)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, tryTimeout)
	defer cancel()
	answer, err := p.pods.ProxyGet("http", p.name, strconv.Itoa(probePort), "/dns-query", map[string]string{"dns": base64.RawURLEncoding.EncodeToString(query)}).DoRaw(ctx)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errUnreachable, err)
	}
	return unpackAnswer(answer)
}

func packQuery(name string, ipv4 bool) ([]byte, error) {
	question := dnsmessage.Question{Type: dnsmessage.TypeAAAA, Class: dnsmessage.ClassINET}
	if ipv4 {
		question.Type = dnsmessage.TypeA
	}
	var err error
	if question.Name, err = dnsmessage.NewName(name + "."); err != nil {
		return nil, err
	}
	return (&dnsmessage.Message{Header: dnsmessage.Header{RecursionDesired: true}, Questions: []dnsmessage.Question{question}}).Pack()
}

func unpackAnswer(packed []byte) ([]netip.Addr, error) {
	var answer dnsmessage.Message
	if err := answer.Unpack(packed); err != nil {
		return nil, fmt.Errorf("the answer is not DNS: %w", err)
	}
	if answer.RCode != dnsmessage.RCodeSuccess && answer.RCode != dnsmessage.RCodeNameError {
		return nil, errNoAnswer
	}
	var addresses []netip.Addr
	for _, record := range answer.Answers {
		switch body := record.Body.(type) {
		case *dnsmessage.AResource:
			addresses = append(addresses, netip.AddrFrom4(body.A))
		case *dnsmessage.AAAAResource:
			addresses = append(addresses, netip.AddrFrom16(body.AAAA))
		}
	}
	return addresses, nil
}
