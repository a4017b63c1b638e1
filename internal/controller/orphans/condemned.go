package orphans

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/hosts"
	"github.com/kubenest-io/kubenest/internal/stored"
	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// labelAbandonedIn marks the note that a deleted cluster's claims in that member are to go. Nothing else lets a sweep touch data.
const labelAbandonedIn = "kosmos.io/abandoned-in"

const noteFormat = "1"

// noteName has the host in it, since migrations may have left a cluster's data in several.
func noteName(cluster *v1alpha1.VirtualCluster, host string) string {
	return "abandoned-" + string(cluster.UID) + "-" + host
}

// Condemn leaves word, in the operator's namespace, to delete a cluster's data when its host is back. That goes with the host's Cluster.
func Condemn(ctx context.Context, root client.Client, namespace, host string, cluster *v1alpha1.VirtualCluster) error {
	var member v1alpha1.Cluster
	if err := root.Get(ctx, client.ObjectKey{Name: host}, &member); err != nil {
		return client.IgnoreNotFound(err)
	}
	note := &corev1.ConfigMap{Data: map[string]string{"namespace": cluster.Namespace, "name": cluster.Name}, ObjectMeta: metav1.ObjectMeta{
		Namespace: namespace, Name: noteName(cluster, host),
		Labels:          map[string]string{v1alpha1.LabelManagedBy: v1alpha1.ManagedBy, labelAbandonedIn: host},
		Annotations:     map[string]string{v1alpha1.AnnotationFormat: noteFormat},
		OwnerReferences: []metav1.OwnerReference{{APIVersion: v1alpha1.GroupVersion.String(), Kind: "Cluster", Name: host, UID: member.UID}},
	}}
	if err := root.Create(ctx, note); client.IgnoreAlreadyExists(err) != nil {
		return fmt.Errorf("note that the data in Cluster %s is to go: %w", host, err)
	}
	return nil
}

func (s *sweep) removeCondemned(ctx context.Context, site *hosts.Site) error {
	var notes corev1.ConfigMapList
	if err := s.root.Client.List(ctx, &notes, client.InNamespace(s.namespace), client.MatchingLabels{labelAbandonedIn: s.host}); err != nil {
		return err
	}
	var failures []error
	for i := range notes.Items {
		failures = append(failures, s.carryOut(ctx, site, &notes.Items[i]))
	}
	return errors.Join(failures...)
}

// condemned returns whose data a note is about.
func condemned(note *corev1.ConfigMap) (tenant.Names, error) {
	return tenant.Names{Namespace: note.Data["namespace"], Name: note.Data["name"]}, stored.CheckFormat("ConfigMap", note, noteFormat)
}

func (s *sweep) carryOut(ctx context.Context, site *hosts.Site, note *corev1.ConfigMap) error {
	names, err := condemned(note)
	if err != nil {
		return err
	}
	switch namespace, err := site.Namespace(ctx, names.Namespace); {
	case err != nil:
		// It is not this root's now, or the member is silent, which has failed the sweep already.
		return nil //nolint:nilerr // The note stays for a later one.
	case namespace != nil:
		key := client.ObjectKey{Namespace: names.Namespace, Name: names.Name}
		var cluster v1alpha1.VirtualCluster
		if err := s.root.Live.Get(ctx, key, &cluster); client.IgnoreNotFound(err) != nil || note.Name == noteName(&cluster, s.host) {
			// Its deletion has yet to end, which brings the next pass.
			return err
		}
		// A successor has keys only if there was no data, or if a person has brought back those for this.
		succeeded, err := s.succeeded(ctx, key)
		if err == nil && !succeeded {
			err = s.removeClaims(ctx, names)
		}
		if err != nil {
			return err
		}
	}
	return client.IgnoreNotFound(s.root.Client.Delete(ctx, note))
}

func (s *sweep) removeClaims(ctx context.Context, names tenant.Names) error {
	var claims corev1.PersistentVolumeClaimList
	if err := s.member.List(ctx, &claims, client.InNamespace(names.Namespace), client.MatchingLabels(names.Labels())); err != nil {
		return err
	}
	for i := range claims.Items {
		if err := s.remove(ctx, &claims.Items[i]); err != nil {
			return err
		}
	}
	return nil
}
