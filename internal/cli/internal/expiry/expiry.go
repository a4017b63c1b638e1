// Package expiry reports when a tenant's certificates end, and which of its pods may know only an earlier CA.
package expiry

import (
	"cmp"
	"context"
	"crypto/x509"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/pager"
	certutil "k8s.io/client-go/util/cert"

	"github.com/kubenest-io/kubenest/internal/pki"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// Report is what kosmosctl prints. Its fields are kept as those of the API are.
type Report struct {
	Certificates []Certificate            `json:"certificates"`
	Authorities  []Certificate            `json:"authorities"`
	Machines     []Machine                `json:"machines"`
	Keys         []v1alpha1.KeyStatus     `json:"keys"`
	Rotation     *v1alpha1.RotationStatus `json:"rotation,omitempty"`
	// PodsBeforeCA have a container that started before the present CA took over.
	PodsBeforeCA []Pod `json:"podsBeforeCA"`
	// Unread says what is missing from the report, and why.
	Unread []string `json:"unread,omitempty"`
}

// Certificate is a leaf or a CA.
type Certificate struct {
	Name       string      `json:"name"`
	Subject    string      `json:"subject"`
	Issuer     string      `json:"issuer"`
	ExpiryTime metav1.Time `json:"expiryTime"`
}

// Machine has no ExpiryTime until its kubelet has been given certificates.
type Machine struct {
	Name       string       `json:"name"`
	ExpiryTime *metav1.Time `json:"expiryTime,omitempty"`
}

// Pod is one of the tenant's.
type Pod struct {
	Namespace string      `json:"namespace"`
	Name      string      `json:"name"`
	StartTime metav1.Time `json:"startTime"`
}

// New returns a Report whose lists are empty, and not null.
func New(status v1alpha1.CertificatesStatus) *Report {
	return &Report{
		Certificates: []Certificate{}, Authorities: []Certificate{}, Machines: []Machine{}, PodsBeforeCA: []Pod{},
		Keys: append([]v1alpha1.KeyStatus{}, status.Keys...), Rotation: status.Rotation,
	}
}

func describe(name string, cert *x509.Certificate) Certificate {
	return Certificate{Name: name, Subject: cert.Subject.CommonName, Issuer: cert.Issuer.CommonName, ExpiryTime: metav1.NewTime(cert.NotAfter)}
}

// AddFiles adds the content of a Secret.
func (r *Report) AddFiles(files pki.Files) {
	leaves := files.Leaves()
	for _, file := range slices.Sorted(maps.Keys(files)) {
		name, isCertificate := strings.CutSuffix(file, ".crt")
		if leaf := leaves[pki.Name(name)]; isCertificate && leaf != nil {
			r.Certificates = append(r.Certificates, describe(name, leaf))
		} else if isCertificate {
			authorities, err := certutil.ParseCertsPEM(files[file])
			if err != nil {
				r.Unread = append(r.Unread, file+" is not a certificate")
			}
			for _, authority := range authorities {
				if entry := describe(name, authority); !slices.Contains(r.Authorities, entry) {
					r.Authorities = append(r.Authorities, entry)
				}
			}
		}
	}
}

// AddPods adds the pods that are given the cluster's CA, and may have read it before since.
func (r *Report) AddPods(ctx context.Context, tenant kubernetes.Interface, since time.Time) error {
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return tenant.CoreV1().Pods(metav1.NamespaceAll).List(ctx, options)
	})
	err := pages.EachListItem(ctx, metav1.ListOptions{}, func(item runtime.Object) error {
		pod := item.(*corev1.Pod)
		if started := runningSince(pod); !started.IsZero() && started.Before(since) && slices.ContainsFunc(pod.Spec.Volumes, holdsCA) {
			r.PodsBeforeCA = append(r.PodsBeforeCA, Pod{Namespace: pod.Namespace, Name: pod.Name, StartTime: metav1.NewTime(started)})
		}
		return nil
	})
	slices.SortFunc(r.PodsBeforeCA, func(a, b Pod) int { return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name)) })
	return err
}

// runningSince returns when the oldest of a pod's running containers started, or zero.
func runningSince(pod *corev1.Pod) (first time.Time) {
	for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if running := container.State.Running; running != nil && (first.IsZero() || running.StartedAt.Time.Before(first)) {
			first = running.StartedAt.Time
		}
	}
	return first
}

func holdsCA(volume corev1.Volume) bool {
	const published = "kube-root-ca.crt"
	return volume.ConfigMap != nil && volume.ConfigMap.Name == published || volume.Projected != nil &&
		slices.ContainsFunc(volume.Projected.Sources, func(source corev1.VolumeProjection) bool {
			return source.ConfigMap != nil && source.ConfigMap.Name == published
		})
}
