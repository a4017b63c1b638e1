package virtualcluster

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/apiconfig"
	"github.com/kubenest-io/kubenest/internal/apply"
	"github.com/kubenest-io/kubenest/internal/checksum"
	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/controlplane"
	"github.com/kubenest-io/kubenest/internal/observe"
	"github.com/kubenest-io/kubenest/internal/pki"
	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// +kubebuilder:rbac:groups="",resources=pods,verbs=patch

const (
	// credentialsRetry is how often users' Secrets are read again, since they are not watched.
	credentialsRetry = 30 * time.Second
	// reloadAnnotation marks an API server's pod that started before its authentication or authorization changed.
	reloadAnnotation = "kosmos.io/reload"
	reloadPending    = "pending"
)

// webhookCredentials reads the Secrets that the webhooks name, and returns those that have opted in.
func (p *pass) webhookCredentials(ctx context.Context) (apiconfig.Secrets, error) {
	secrets := apiconfig.Secrets{}
	for _, name := range apiconfig.SecretNames(p.plane.Settings.APIServer) {
		p.retry = condition.Soonest(p.retry, credentialsRetry)
		var secret corev1.Secret
		if err := p.live.Get(ctx, client.ObjectKey{Namespace: p.names.Namespace, Name: name}, &secret); client.IgnoreNotFound(err) != nil {
			return nil, err
		}
		if secret.Labels[v1alpha1.LabelCredentialsFor] == p.names.Name {
			secrets[name] = apiconfig.CredentialsIn(secret.Data)
		}
	}
	return secrets, nil
}

// authState holds the files that the API servers should have loaded.
type authState struct {
	files apiconfig.Files
	// instead says why they are not those that the spec asks for.
	instead error
}

// writeAuth brings the files for authentication and authorization up to date. Settings that are refused leave them alone.
func (p *pass) writeAuth(ctx context.Context, secrets apiconfig.Secrets) (authState, error) {
	old, err := p.readSecret(ctx, p.names.AuthSecret())
	if client.IgnoreNotFound(err) != nil {
		return authState{}, err
	}
	desired, refusal := p.plane.AuthFiles(secrets)
	switch {
	case refusal != nil && apierrors.IsNotFound(err):
		return authState{}, condition.Stalled("InvalidSettings", "%v", refusal)
	case refusal != nil:
		return authState{old.Data, condition.Stalled("InvalidSettings", "Authentication and authorization stay as they were: %v", refusal)}, nil
	}
	files := maps.Clone(desired.Data)
	// Keys that someone else has added are not the operator's to compare.
	maps.DeleteFunc(old.Data, func(key string, _ []byte) bool { _, own := files[key]; return !own })
	// The pods are marked first, so that none is taken to have the new files if the operator stops in between.
	digest := checksum.OfFiles(files)
	if digest != checksum.OfFiles(old.Data) {
		if err := p.markForReload(ctx, reloadPending, true); err != nil {
			return authState{}, err
		}
	}
	if err := apply.All(ctx, p.objects, desired); err != nil {
		return authState{}, err
	}
	if err := p.shareSecrets(ctx); err != nil {
		return authState{}, err
	}
	return authState{files: files}, p.markForReload(ctx, digest, false)
}

// markForReload changes the mark of the API servers' pods that have one, or of all.
func (p *pass) markForReload(ctx context.Context, mark string, all bool) error {
	for i := range p.pods {
		pod := &p.pods[i]
		if had, marked := pod.Annotations[reloadAnnotation]; pod.Labels[v1alpha1.LabelComponent] == string(tenant.PartAPIServer) && (marked || all) && had != mark {
			if err := p.refreshVolumes(ctx, pod, mark); err != nil {
				return err
			}
		}
	}
	return nil
}

// refreshVolumes gives pod another mark, which makes the kubelet refresh its volumes now, instead of within a minute and a half.
func (p *pass) refreshVolumes(ctx context.Context, pod *corev1.Pod, mark string) error {
	patch := client.MergeFrom(pod.DeepCopy())
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, reloadAnnotation, mark)
	if err := p.host.Patch(ctx, pod, patch, client.FieldOwner(apply.FieldOwner)); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("annotate pod %s: %w", pod.Name, err)
	}
	return nil
}

// checkReloaded asks the marked API servers what they have loaded: one that cannot use a new file keeps the old one.
func (p *pass) checkReloaded(files apiconfig.Files) error {
	credentials := p.plane.Credentials.Control
	ca, pair, serverName := credentials[pki.ClusterCA.Cert()], credentials.Pair(pki.Operator), p.names.Host(p.names.Workload(tenant.PartAPIServer))
	identity := [][]byte{[]byte(checksum.OfFiles(files)), pair.Cert, []byte(p.site.Name)}
	var addresses []string
	for _, pod := range p.podsOf(tenant.PartAPIServer) {
		if metav1.HasAnnotation(pod.ObjectMeta, reloadAnnotation) {
			address := net.JoinHostPort(pod.Status.PodIP, strconv.Itoa(int(controlplane.APIServerPort(&pod))))
			addresses, identity = append(addresses, address), append(identity, []byte(address))
		}
	}
	if len(addresses) == 0 {
		p.reloads.Stop(p.key)
		return nil
	}
	through := p.site.Dial
	_, err := p.reloads.Ensure(p.key, checksum.Of(identity...), func(ctx context.Context, report func(struct{})) error {
		config, err := pki.TLSClient(ca, pair, serverName)
		if err != nil {
			return err
		}
		if err := apiconfig.CheckLoaded(ctx, through.Transport(config), addresses, files); err != nil {
			// Gathering its metrics costs an API server some work.
			observe.Pause(ctx, time.Second)
			return err
		}
		report(struct{}{})
		<-ctx.Done()
		return nil
	})
	if err != nil && !errors.Is(err, observe.ErrPending) {
		return condition.Waiting("Reloading", "%v; if that lasts, see the logs of the pods of Deployment %s", err, p.names.Workload(tenant.PartAPIServer))
	}
	return err
}
