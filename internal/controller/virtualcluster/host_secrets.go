package virtualcluster

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/apply"
	"github.com/kubenest-io/kubenest/internal/checksum"
	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/hosts"
)

// annotationHost, on the roots, names the member that has the data. It outlasts a status that is lost.
const annotationHost = "kosmos.io/host"

// shareSecrets writes the tenant's Secrets through to a member. It follows each change to one, before a pod can need that.
func (p *pass) shareSecrets(ctx context.Context) error {
	if p.site.Name == hosts.Root {
		return nil
	}
	var own corev1.SecretList
	if err := p.listOwn(ctx, &own); err != nil {
		return err
	}
	mounted := slices.DeleteFunc(own.Items, func(secret corev1.Secret) bool { return secret.Name == p.names.AdminSecret() })
	return p.site.Share(ctx, *p.objects.Owner, p.names.Labels(), append(mounted, p.pullSecrets...))
}

// readPullSecrets has the pods in a member use copies of the tenant's own, since tenants that share a namespace come and go apart.
func (p *pass) readPullSecrets(ctx context.Context) error {
	if p.site.Name == hosts.Root {
		return nil
	}
	p.plane.ImagePullSecrets, p.pullSecrets = nil, nil
	for _, named := range p.cluster.Spec.ImagePullSecrets {
		name := p.names.Name + "-pull-" + checksum.Of([]byte(named.Name))[:8]
		if named.Name == "" || slices.Contains(p.plane.ImagePullSecrets, corev1.LocalObjectReference{Name: name}) {
			continue
		}
		p.plane.ImagePullSecrets = append(p.plane.ImagePullSecrets, corev1.LocalObjectReference{Name: name})
		p.retry = condition.Soonest(p.retry, credentialsRetry)
		var secret corev1.Secret
		if err := p.live.Get(ctx, client.ObjectKey{Namespace: p.names.Namespace, Name: named.Name}, &secret); client.IgnoreNotFound(err) != nil {
			return err
		}
		if secret.Name = name; hosts.ForPulling(&secret) {
			p.pullSecrets = append(p.pullSecrets, secret)
		}
	}
	return nil
}

func (p *pass) noteHostOnRoots(ctx context.Context) error {
	return apply.Edit(ctx, p.host, p.rootSecret, func() {
		if host := p.cluster.Status.Host; host == hosts.Root {
			delete(p.rootSecret.Annotations, annotationHost)
		} else {
			metav1.SetMetaDataAnnotation(&p.rootSecret.ObjectMeta, annotationHost, host)
		}
	})
}
