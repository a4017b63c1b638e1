package restore

import (
	"context"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/backupjob"
	"github.com/kubenest-io/kubenest/internal/hosts"
	"github.com/kubenest-io/kubenest/internal/restorejob"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// uncached keeps the client from watching every Role of the host to see its own write.
const uncached = client.DisableReadYourWritesConsistency

// grant makes the account before its rights, and revoke removes it after them: only the account is in the cache.
func (p *pass) grant(ctx context.Context) error {
	handover := restorejob.HandoverOf(p.restore)
	within, _ := p.jobHost.Within()
	for _, step := range []struct {
		object  client.Object
		options []client.CreateOption
	}{{handover.Secret, nil}, {handover.Account, nil}, {handover.Role, []client.CreateOption{uncached}}, {handover.Binding, []client.CreateOption{uncached}}} {
		if err := within.Create(ctx, step.object, step.options...); client.IgnoreAlreadyExists(err) != nil {
			return fmt.Errorf("prepare for the backup's manifest: %w", err)
		}
	}
	return nil
}

func (p *pass) revoke(ctx context.Context) error {
	handover := restorejob.HandoverOf(p.restore)
	if err := p.host.Get(ctx, client.ObjectKeyFromObject(handover.Account), handover.Account); err != nil || handover.Account.DeletionTimestamp != nil {
		return client.IgnoreNotFound(err)
	}
	if err := handover.Revoke(ctx, p.host); err != nil {
		return err
	}
	return client.IgnoreNotFound(p.host.Delete(ctx, handover.Account))
}

// tidy removes what the saved status no longer needs. The Secret holds the source's CAs.
func (p *pass) tidy(ctx context.Context) error {
	stage := p.saved.Stage
	if p.saved.Source == nil && !stage.Ended() {
		return nil
	}
	// A member that is away is tidied when it is back.
	if p.jobHost.Err == nil {
		if err := p.endVerification(ctx); err != nil {
			return err
		}
	}
	if stage == v1alpha1.RestoreVerifying || stage == v1alpha1.RestorePreparing {
		return nil
	}
	return p.dropSecret(ctx, p.host)
}

func (p *pass) endVerification(ctx context.Context) error {
	jobs, err := p.jobs(ctx)
	if err != nil {
		return err
	}
	for i := range jobs {
		if err := backupjob.Delete(ctx, p.host, &jobs[i]); err != nil {
			return err
		}
	}
	if err := p.revoke(ctx); err != nil || p.jobHost.Name == hosts.Root {
		return err
	}
	member, _ := p.jobHost.Within()
	return p.dropSecret(ctx, member)
}

func (p *pass) dropSecret(ctx context.Context, from client.Client) error {
	secret := restorejob.HandoverOf(p.restore).Secret
	if err := from.Get(ctx, client.ObjectKeyFromObject(secret), secret); err != nil || secret.DeletionTimestamp != nil {
		return client.IgnoreNotFound(err)
	}
	return client.IgnoreNotFound(from.Delete(ctx, secret))
}
