package virtualcluster

import (
	"context"
	"net"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubenest-io/kubenest/internal/checksum"
	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/controlplane"
	"github.com/kubenest-io/kubenest/internal/observe"
	"github.com/kubenest-io/kubenest/internal/pki"
	"github.com/kubenest-io/kubenest/internal/rekey"
	"github.com/kubenest-io/kubenest/internal/tenant"
)

// etcdRenewed waits until each member that is ready serves the newest certificate. etcd reads it at every handshake,
// and its peer certificate is in the same volume.
func (p *pass) etcdRenewed(ctx context.Context) error {
	pods := slices.DeleteFunc(p.podsOf(tenant.PartEtcd), func(pod corev1.Pod) bool { return !podReady(pod) })
	if len(pods) == 0 {
		p.staleMembers.Stop(p.key)
		return nil
	}
	certificate := p.plane.Credentials.Etcd[pki.EtcdServer.Cert()]
	stale, err := p.observeMembers(pods, certificate)
	if err != nil || len(stale) == 0 {
		return err
	}
	for i := range pods {
		if pod, mark := &pods[i], checksum.Of(certificate); slices.Contains(stale, pod.Name) && pod.Annotations[reloadAnnotation] != mark {
			// The observation still reads the pod.
			if err := p.refreshVolumes(ctx, pod.DeepCopy(), mark); err != nil {
				return err
			}
		}
	}
	return condition.Waiting("Reloading", "Waiting for %s to serve the newest certificate; if that lasts for minutes, see the kubelet there", condition.Some(stale, ", "))
}

func (p *pass) observeMembers(pods []corev1.Pod, certificate []byte) ([]string, error) {
	files, serverName := p.plane.Credentials.Control, p.names.Host(p.names.EtcdClientService())
	identity, through := [][]byte{certificate}, p.site.Dial
	for _, pod := range pods {
		identity = append(identity, []byte(pod.UID), []byte(pod.Status.PodIP))
	}
	return p.staleMembers.Ensure(p.key, checksum.Of(identity...), func(ctx context.Context, report func([]string)) error {
		monitor, err := pki.TLSClient(files[pki.EtcdCA.Cert()], files.Pair(pki.EtcdMonitor), serverName)
		if err != nil {
			return err
		}
		for waiting, reported := pods, -1; ; {
			var still []corev1.Pod
			var names []string
			for _, pod := range waiting {
				if rekey.CheckServes(ctx, through, monitor, net.JoinHostPort(pod.Status.PodIP, strconv.Itoa(controlplane.EtcdClientPort)), certificate) != nil {
					still, names = append(still, pod), append(names, pod.Name)
				}
			}
			if waiting = still; len(names) != reported {
				reported = len(names)
				report(names)
			}
			if len(waiting) == 0 {
				<-ctx.Done()
			}
			if !observe.Pause(ctx, time.Second) {
				return nil
			}
		}
	})
}
