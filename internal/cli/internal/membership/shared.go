package membership

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/cli/internal/await"
	"github.com/kubenest-io/kubenest/internal/cli/internal/progress"
	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/link/names"
	"github.com/kubenest-io/kubenest/internal/mcs"
	"github.com/kubenest-io/kubenest/internal/memberrights"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// annotationShared marks what a join has created in a member for all roots. The last to leave removes it.
const annotationShared = "kosmos.io/created-by-join"

// furnish makes what the roots of a member share: the namespace, and for a leaf the CRDs.
func (m *Membership) furnish(ctx context.Context, uses memberrights.Uses) error {
	if err := m.ensureNamespace(ctx); err != nil || !uses.Tree {
		return err
	}
	definitions, err := mcs.CRDs()
	if err != nil {
		return err
	}
	for _, definition := range definitions {
		metav1.SetMetaDataAnnotation(&definition.ObjectMeta, annotationShared, "true")
		if err := m.ensure(ctx, "CRD", definition, &metav1.PartialObjectMetadata{TypeMeta: definition.TypeMeta}); err != nil {
			return err
		}
	}
	return mcs.InstallCRDs(ctx, m.Member.Config)
}

func (m *Membership) ensureNamespace(ctx context.Context) error {
	return m.ensure(ctx, "namespace", &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: m.Namespace, Annotations: map[string]string{annotationShared: "true"}}}, &corev1.Namespace{})
}

// ensure creates an object that is missing, after waiting for one that an unjoin has just deleted.
func (m *Membership) ensure(ctx context.Context, kind string, wanted, found client.Object) error {
	ctx, cancel := await.WithTimeout(ctx, max(m.Wait, deletionTimeout))
	defer cancel()
	return await.Wait{
		For: fmt.Sprintf("the member's %s %s", kind, wanted.GetName()), Notify: m.Report.Note,
		Look: func(ctx context.Context) (await.State, error) {
			err := m.Member.Get(ctx, client.ObjectKeyFromObject(wanted), found)
			if apierrors.IsNotFound(err) {
				return await.State{Done: true}, client.IgnoreAlreadyExists(m.Member.Create(ctx, wanted))
			}
			return await.State{Done: found.GetDeletionTimestamp() == nil, Obstacle: "it is still being deleted", LookAgain: lookInterval}, err
		},
	}.Run(ctx, m.Member)
}

// unfurnish removes what furnish has made, as far as nobody has come to need it.
func (m *Membership) unfurnish(ctx context.Context) error {
	if err := m.removeNamespace(ctx); err != nil {
		return err
	}
	if granted, err := memberrights.AnyGranted(ctx, m.Member); err != nil || granted {
		return err
	}
	// A member that is a root has uses of its own for the rest.
	if _, err := m.Member.RESTMapper().RESTMapping(v1alpha1.GroupVersion.WithKind("Cluster").GroupKind()); !meta.IsNoMatchError(err) {
		return err
	}
	return errors.Join(m.Member.UnlabelNodes(ctx), m.removeCRDs(ctx))
}

func (m *Membership) removeNamespace(ctx context.Context) error {
	namespace := &corev1.Namespace{}
	err := m.Member.Get(ctx, client.ObjectKey{Name: m.Namespace}, namespace)
	if err != nil || namespace.Annotations[annotationShared] != "true" || namespace.DeletionTimestamp != nil {
		return client.IgnoreNotFound(err)
	}
	switch others, err := m.Member.Contents(ctx, m.Namespace, endingAgent); {
	case err != nil:
		m.Report.Warnf("the member's namespace %s stays, since not all that it holds could be listed: %v", m.Namespace, err)
	case len(others) > 0:
		m.Report.Printf("The member's namespace %s stays: it also holds %s.", m.Namespace, progress.OneLine(condition.Some(others, ", ")))
	default:
		return client.IgnoreNotFound(m.Member.Delete(ctx, namespace))
	}
	return ctx.Err()
}

// endingAgent is true for the pods and revisions that outlast the link's DaemonSet for a moment.
func endingAgent(kind string, object *metav1.PartialObjectMetadata) bool {
	return (kind == "Pod" || kind == "ControllerRevision") && names.OfAgent(object)
}

func (m *Membership) removeCRDs(ctx context.Context) error {
	definitions, err := mcs.CRDs()
	if err != nil {
		return err
	}
	for _, definition := range definitions {
		if err := m.Member.Get(ctx, client.ObjectKeyFromObject(definition), definition); client.IgnoreNotFound(err) != nil {
			return err
		}
		if definition.Annotations[annotationShared] != "true" || definition.DeletionTimestamp != nil {
			continue
		}
		var objects metav1.PartialObjectMetadataList
		spec := definition.Spec
		objects.SetGroupVersionKind(schema.GroupVersionKind{Group: spec.Group, Version: spec.Versions[0].Name, Kind: spec.Names.ListKind})
		if err := m.Member.List(ctx, &objects, client.Limit(1)); err != nil {
			return err
		}
		if len(objects.Items) > 0 {
			m.Report.Printf("The member's CRD %s stays: it has objects.", definition.Name)
		} else if err := m.Member.Delete(ctx, definition); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}
