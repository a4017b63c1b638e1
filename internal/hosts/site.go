package hosts

import (
	"context"
	"fmt"
	"path"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/dial"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// Site is a namespace of the root, together with the one of its name in the host that runs its pods. It serves one pass.
//
// The root stays the record: Client and Live find Kubenest's own kinds, Namespaces and Secrets there, and all else in
// the host. Owners in the root are kept in an annotation there, and read back as references.
type Site struct {
	// Name is that of the host.
	Name   string
	Client client.Client
	Live   client.Reader
	// Dial reaches the pods and Services in the host by their addresses there.
	Dial dial.Func
	// Err is observe.ErrPending, or a condition.Obstacle, if the host cannot be used. Whatever is asked of it then fails so.
	Err error

	// away is nil for the root.
	away *away
}

// RootSite returns the Site of any namespace whose pods run in the root.
func RootSite(cached client.Client, live client.Reader) *Site {
	return &Site{Client: cached, Live: live}
}

// Site never blocks. root is the Site that RootSite gives, and s may be nil if host is Root.
func (s *Set) Site(ctx context.Context, root *Site, host, namespace string) *Site {
	if host == Root {
		return root
	}
	a := &away{name: host, namespace: namespace, root: root}
	a.failure = s.connect(ctx, a)
	site := &Site{Name: host, Err: a.failure, Dial: s.dialer(host, namespace), away: a}
	site.Client, site.Live = router{away: a}.clients()
	return site
}

func (s *Set) connect(ctx context.Context, a *away) (err error) {
	if a.host, err = s.Get(ctx, a.name); err != nil {
		return err
	}
	if !a.host.Member.Cluster.Spec.HostOptions.ControlPlanes {
		return condition.Stalled("NotAHost", "Cluster %s does not run control planes; an admin can allow that in its spec.hostOptions.controlPlanes", a.name)
	}
	var system corev1.Namespace
	if err := a.root.Client.Get(ctx, client.ObjectKey{Name: metav1.NamespaceSystem}, &system); err != nil {
		// No caller must take this for the absence of what it asks for.
		return fmt.Errorf("read the root's namespace %s: %s", metav1.NamespaceSystem, err.Error())
	}
	// The session's copy may be older.
	var cluster v1alpha1.Cluster
	if err := s.clusters.Get(ctx, client.ObjectKey{Name: a.name}, &cluster); client.IgnoreNotFound(err) != nil {
		return err
	}
	a.rootID, a.repository = string(system.UID), cluster.Spec.ImageRepository
	return nil
}

// Describe names a host for people.
func Describe(host string) string {
	if host == Root {
		return "the root"
	}
	return "Cluster " + host
}

// Image returns where the host pulls one of Kubenest's own images from.
func (s *Site) Image(image string) string {
	if s.away == nil || s.Err != nil || image == "" {
		return image
	}
	if repository := s.away.repository; repository != "" {
		return strings.TrimSuffix(repository, "/") + "/" + path.Base(image)
	}
	return image
}

// Namespace returns the one in the host, or nil if that has none. In a member, one that is not lent to this root is an Obstacle.
func (s *Site) Namespace(ctx context.Context, name string) (*corev1.Namespace, error) {
	var reader client.Reader = s.Client
	if s.away != nil {
		reader = s.away
	}
	namespace := &corev1.Namespace{}
	if err := reader.Get(ctx, client.ObjectKey{Name: name}, namespace); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	if a := s.away; a != nil && namespace.Labels[v1alpha1.LabelHostsFor] != a.rootID {
		return nil, condition.Stalled("NamespaceTaken", "Cluster %s has a namespace %s that is not lent to this root. Use another namespace, or its admin can run `kubectl label --overwrite namespace %s %s=%s` there",
			a.name, name, name, v1alpha1.LabelHostsFor, a.rootID)
	}
	return namespace, nil
}

// Prepare makes sure that a member has the namespace, and that it is this root's to use.
func (s *Site) Prepare(ctx context.Context) error {
	a := s.away
	if a == nil {
		return nil
	}
	switch namespace, err := s.Namespace(ctx, a.namespace); {
	case err != nil:
		return err
	case namespace != nil && namespace.DeletionTimestamp != nil:
		return condition.Stalled("NamespaceEnding", "The namespace %s is being deleted in Cluster %s, with all that it holds; it is made again once it is gone", a.namespace, a.name)
	case namespace != nil:
		return nil
	}
	var own corev1.Namespace
	if err := a.root.Client.Get(ctx, client.ObjectKey{Name: a.namespace}, &own); err != nil {
		return err
	}
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: a.namespace, Labels: map[string]string{v1alpha1.LabelHostsFor: a.rootID}}}
	for key, value := range own.Labels {
		if strings.HasPrefix(key, "pod-security.kubernetes.io/") {
			namespace.Labels[key] = value
		}
	}
	switch err := a.create(ctx, namespace); {
	case apierrors.IsAlreadyExists(err):
		// Whose it is shows once the cache has it, which brings the next pass.
		return condition.Waiting("Starting", "Waiting for the namespace %s in Cluster %s", a.namespace, a.name)
	case err != nil:
		return fmt.Errorf("create the namespace %s in Cluster %s: %w", a.namespace, a.name, err)
	}
	return nil
}
