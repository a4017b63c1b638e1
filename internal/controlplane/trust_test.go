package controlplane

import (
	"crypto/tls"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/kubenest-io/kubenest/internal/pki"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

func TestWhatEachStageOfARotationRolls(t *testing.T) {
	const api, manager = "t1-apiserver", " t1-kube-controller-manager"
	const all = api + " t1-coredns" + manager + " t1-virtualcluster-scheduler"
	// The stages are Trust, Switch, Reissue, Overlap and Retire.
	for target, want := range map[v1alpha1.RotationTarget][]string{
		v1alpha1.RotateCA:                {all, all, "", "", all},
		v1alpha1.RotateEtcdCA:            {api + " t1-etcd", api, "", "", api + " t1-etcd"},
		v1alpha1.RotateServiceAccountKey: {api, api + manager, "", "", api},
		v1alpha1.RotateEncryptionKey:     {api, api, "", "", api},
	} {
		p := newPlane(t, "t1", "")
		roots, err := pki.ParseRoots(p.Credentials.Roots)
		must(t, err)
		step := func(at time.Time) (pki.Files, error) {
			return roots.Begin(pki.Rotation{Targets: []v1alpha1.RotationTarget{target}}, at)
		}
		var got []string
		for range want {
			before := pods(t, p)
			files, err := step(now)
			must(t, err)
			roots, err = pki.ParseRoots(files)
			must(t, err)
			p.Credentials, err = roots.Ensure(p.Tenant, p.Access, p.Credentials.Control, p.Credentials.Etcd, now)
			must(t, err)
			after := pods(t, p)
			got = append(got, strings.Join(slices.DeleteFunc(slices.Sorted(maps.Keys(after)), func(name string) bool { return cmp.Equal(before[name], after[name]) }), " "))
			wantSigner(t, p, roots)
			step = roots.Advance
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", target, diff)
		}
	}
}

// wantSigner checks that the controller manager signs with one CA, and publishes all that are trusted.
func wantSigner(t *testing.T, p Plane, roots *pki.Roots) {
	t.Helper()
	pod := pods(t, p)["t1-kube-controller-manager"].Spec
	files, named := mountedFiles(p, objects(t, p), pod, pod.Containers[0]), map[string][]byte{}
	for _, arg := range pod.Containers[0].Args {
		flag, value, _ := strings.Cut(arg, "=")
		named[flag] = []byte(files[value])
	}
	signer, err := tls.X509KeyPair(named["--cluster-signing-cert-file"], named["--cluster-signing-key-file"])
	if err != nil || len(signer.Certificate) != 1 || !slices.Equal(named["--root-ca-file"], roots.Trusted(pki.ClusterCA)) {
		t.Errorf("at %s it signs with %d certificates (%v), or publishes others than are trusted", roots.Rotation.Stage, len(signer.Certificate), err)
	}
}
