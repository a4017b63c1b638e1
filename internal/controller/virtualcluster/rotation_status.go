package virtualcluster

import (
	"context"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubenest-io/kubenest/internal/pki"
	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

func timeOrNil(t time.Time) *metav1.Time {
	if t.IsZero() {
		return nil
	}
	return &metav1.Time{Time: t}
}

// reportRoots derives the status from the roots, so a cluster that has lost its status is still at the same stage.
func (p *pass) reportRoots(roots *pki.Roots) {
	p.cluster.Status.CACertHash = roots.CAHash()
	status := &p.cluster.Status.Certificates
	status.RenewTime, status.CASwitchTime = timeOrNil(roots.Renewed), timeOrNil(roots.Switched)
	status.EncryptionKeyName, status.FormerCACertHashes, status.Keys = roots.EncryptionKeyName, roots.FormerCAs, nil
	for _, target := range v1alpha1.RotationTargets() {
		if target != v1alpha1.RotateEtcdCA || !tenant.StoreOf(p.cluster).Shared() {
			status.Keys = append(status.Keys, v1alpha1.KeyStatus{Target: target, CreationTime: metav1.NewTime(roots.Made[target]), ExpiryTime: timeOrNil(roots.Expiry(target))})
		}
	}
	p.followRotation(roots.Rotation)
}

func (p *pass) reportExpiry(ctx context.Context) error {
	held, err := p.heldMachines(ctx)
	if err != nil {
		return err
	}
	ends := []time.Time{p.plane.Credentials.Expiry()}
	for _, machine := range held {
		if credentials := machine.Status.Credentials; credentials != nil && credentials.ExpiryTime != nil {
			ends = append(ends, credentials.ExpiryTime.Time)
		}
	}
	p.cluster.Status.Certificates.ExpiryTime = timeOrNil(slices.MinFunc(ends, time.Time.Compare))
	return nil
}
