package virtualcluster

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"k8s.io/client-go/kubernetes"

	"github.com/kubenest-io/kubenest/internal/checksum"
	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/dial"
	"github.com/kubenest-io/kubenest/internal/observe"
	"github.com/kubenest-io/kubenest/internal/pki"
	"github.com/kubenest-io/kubenest/internal/rekey"
	"github.com/kubenest-io/kubenest/internal/remote"
	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// stageWork is what the background needs of a pass.
type stageWork struct {
	roots   *pki.Roots
	files   pki.Files
	api     kubernetes.Interface
	servers []remote.APIServer
	dial    dial.Func
	secrets rekey.Secrets
}

// sweepAtRest removes what a restore may have brought back from before a rotation, or from the original of a copy.
func (p *pass) sweepAtRest() error {
	if !p.roots.HasPast() || !p.settled(v1alpha1.ConditionControlPlaneReady) {
		return nil
	}
	return p.inBackground("sweep", func(ctx context.Context, w stageWork, _ func(string)) error { return w.sweep(ctx) })
}

func (p *pass) workOnStage() error {
	return p.inBackground("stage", func(ctx context.Context, w stageWork, note func(string)) error { return w.do(ctx, note) })
}

// inBackground returns nil once job has succeeded for these roots, and with these pods of the API server: other pods
// may serve restored data.
func (p *pass) inBackground(name string, job func(context.Context, stageWork, func(string)) error) error {
	store := p.cluster.Status.Datastore
	w := stageWork{
		roots: p.roots, files: p.plane.Credentials.Control, api: p.connection.Clientset, servers: p.readyAPIServers(), dial: p.site.Dial,
		secrets: rekey.Secrets{Endpoints: store.Endpoints, Registry: cmp.Or(store.Prefix, "/") + "registry", Encrypted: p.roots.EncryptedPrefix()},
	}
	if !p.plane.Store.Shared() {
		w.secrets.Dial = p.site.Dial
	}
	identity := [][]byte{[]byte(name), []byte(checksum.OfFiles(p.plane.Credentials.Roots)), []byte(checksum.OfFiles(w.files))}
	for _, pod := range p.podsOf(tenant.PartAPIServer) {
		identity = append(identity, []byte(pod.UID), []byte(pod.Status.PodIP))
	}
	left, err := p.stageWork.Ensure(p.key, checksum.Of(identity...), func(ctx context.Context, report func(string)) error {
		var said string
		for pause := time.Second; ; pause = min(pause+pause/4, time.Minute) {
			err := job(ctx, w, func(note string) { said = note; report(note) })
			if err == nil {
				report("")
				<-ctx.Done()
				return nil
			}
			if problem := err.Error(); problem != said {
				said = problem
				report("Not done yet: " + problem)
			}
			if !observe.Pause(ctx, pause) {
				return nil
			}
		}
	})
	if err == nil && left != "" {
		return condition.Waiting("Rotating", "%s", left)
	}
	return err
}

func (w stageWork) do(ctx context.Context, note func(string)) error {
	if err := w.checkServers(ctx); err != nil {
		return err
	}
	rotation := w.roots.Rotation
	if rotation.Replaces(v1alpha1.RotateCA) {
		if err := rekey.CheckPublished(ctx, w.api, w.roots); err != nil {
			return err
		}
	}
	switch rotation.Stage {
	case v1alpha1.RotationReissue, v1alpha1.RotationOverlap:
		// The overlap ends with another look, since a restore may have come in between.
		if rotation.Replaces(v1alpha1.RotateEncryptionKey) {
			return w.rewrite(ctx, note)
		}
	case v1alpha1.RotationRetire:
		return w.sweep(ctx)
	}
	return nil
}

// checkServers asks each API server, since a kubelet can start a pod with the files of a moment ago.
func (w stageWork) checkServers(ctx context.Context) error {
	operator, err := pki.TLSClient(w.files[pki.ClusterCA.Cert()], w.files.Pair(pki.Operator), "kubernetes")
	if err != nil {
		return err
	}
	for _, server := range w.servers {
		if err = rekey.CheckServes(ctx, w.dial, operator, server.Address, w.files[pki.APIServer.Cert()]); err == nil {
			err = rekey.CheckTokenKeys(ctx, w.dial, operator, server.Address, w.roots.TokenKeyIDs())
		}
		if err != nil {
			return fmt.Errorf("pod %s: %w; if that lasts, delete the pod", server.Pod, err)
		}
	}
	return nil
}

func (w stageWork) rewrite(ctx context.Context, note func(string)) (err error) {
	if w.secrets.TLS, err = pki.TLSClient(w.files[pki.EtcdCA.Cert()], w.files.Pair(pki.EtcdClient), ""); err != nil {
		return err
	}
	// A shared etcd may be older than TLS 1.3.
	w.secrets.TLS.MinVersion = 0
	return w.secrets.Rewrite(ctx, w.api, func(written int) { note(fmt.Sprintf("%d Secrets have been written with the new key", written)) })
}

// sweep does each part even if the other is refused.
func (w stageWork) sweep(ctx context.Context) error {
	return cmp.Or(rekey.ReissueTokens(ctx, w.api, w.roots.TokenKeyIDs()), rekey.WithdrawCAs(ctx, w.api, w.roots))
}
