package restore

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/hosts"
	"github.com/kubenest-io/kubenest/internal/restorejob"
	"github.com/kubenest-io/kubenest/internal/restoreplan"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

func (p *pass) siteOn(ctx context.Context, host string) *hosts.Site {
	return p.Hosts.Site(ctx, hosts.RootSite(p.reconciler.host, p.reconciler.live), host, p.restore.Namespace)
}

// useHost has the pass find Jobs and claims in the host that the status names.
func (p *pass) useHost(ctx context.Context) {
	p.jobHost = p.siteOn(ctx, p.restore.Status.Host)
	p.host, p.live = p.jobHost.Client, p.jobHost.Live
}

// chooseHost has the backup verified where it will be restored, which shows that it can be read from there. That is
// saved before anything is made there.
func (p *pass) chooseHost(ctx context.Context, first restorejob.Verification) error {
	host, onVolume := hosts.Root, first.Location.Storage.Volume != nil
	if onVolume {
		host = first.Site.Host
	}
	if cluster := p.target.Cluster; cluster != nil {
		if !onVolume || p.restore.Spec.Backup == "" {
			host = cluster.Status.Host
		}
		if err := p.runsOn(host); err != nil {
			return err
		}
	}
	p.restore.Status.Host = host
	if err := p.save(ctx); err != nil {
		return err
	}
	p.useHost(ctx)
	return p.jobHost.Prepare(ctx)
}

// runsOn makes sure that the target's Jobs can mount a claim of host.
func (p *pass) runsOn(host string) error {
	switch cluster := p.target.Cluster; {
	case !cluster.Status.Placed():
		return condition.Waiting("WaitingForHost", "Waiting for the VirtualCluster %s to get a host; its status says what is in the way", cluster.Name)
	case cluster.Status.Host != host:
		return restoreplan.Refuse("BackupOnOtherHost", "The backup is on a volume in %s, and the VirtualCluster %s runs in %s, so nothing was changed; "+
			"copy the file to a bucket and restore it from there, or restore into a new cluster", hosts.Describe(host), cluster.Name, hosts.Describe(cluster.Status.Host))
	}
	return nil
}

// keepToVolume puts a cluster that the restore creates where the backup's claim is, and checks that of one that exists.
func (p *pass) keepToVolume(cluster *v1alpha1.VirtualCluster) error {
	switch status := p.restore.Status; {
	case status.Source.Location.Storage.Volume == nil:
	case p.target.Cluster != nil:
		return p.runsOn(status.Host)
	default:
		cluster.Spec.Host = v1alpha1.HostChoice{Name: status.Host}
	}
	return nil
}

// bringManifestHome copies it from a member, whose Job can write only there.
func (p *pass) bringManifestHome(ctx context.Context) error {
	if p.jobHost.Name == hosts.Root {
		return nil
	}
	var filled corev1.Secret
	secret := restorejob.HandoverOf(p.restore).Secret
	_, member := p.jobHost.Within()
	if err := member.Get(ctx, client.ObjectKeyFromObject(secret), &filled); err != nil {
		return client.IgnoreNotFound(err)
	}
	secret.Data = filled.Data
	if err := p.host.Create(ctx, secret); client.IgnoreAlreadyExists(err) != nil {
		return fmt.Errorf("keep the backup's manifest: %w", err)
	}
	return nil
}
