package controlplane

import (
	"maps"
	"slices"
	"strings"

	coreac "k8s.io/client-go/applyconfigurations/core/v1"

	"github.com/kubenest-io/kubenest/internal/checksum"
	"github.com/kubenest-io/kubenest/internal/pki"
	"github.com/kubenest-io/kubenest/internal/podspec"
)

const (
	keyringDir = "/etc/kubernetes/pki"
	// signerPrefix is part of a file's path, and not of its name in the Secret.
	signerPrefix = "signing-"
)

// keyring notes the files that a container's flags name. The container gets those and no others, and is
// replaced only when one of them changes.
type keyring struct {
	plane  Plane
	volume string
	// used holds the files by Secret.
	used map[string]pki.Files
}

func (p Plane) keyring(volume string) *keyring {
	return &keyring{plane: p, volume: volume, used: map[string]pki.Files{}}
}

// control returns the path of a file of the Secret with the control plane's certificates.
func (k *keyring) control(file string) string {
	return k.use(k.plane.CertSecret(), k.plane.Credentials.Control, file)
}

// etcd returns the path of a file of the Secret with etcd's certificates.
func (k *keyring) etcd(file string) string {
	return k.use(k.plane.EtcdCertSecret(), k.plane.Credentials.Etcd, file)
}

// root returns the path of a file of the Secret with the roots.
func (k *keyring) root(file string) string {
	return k.use(k.plane.RootSecret(), k.plane.Credentials.Roots, file)
}

// signer returns the path of the one certificate that goes with a CA's key. It comes from the same Secret as that,
// so the two change together, while the file of the same name among the certificates may hold several.
func (k *keyring) signer(ca pki.Name) string {
	return k.use(k.plane.RootSecret(), pki.Files{signerPrefix + ca.Cert(): k.plane.Credentials.Roots[ca.Cert()]}, signerPrefix+ca.Cert())
}

func (k *keyring) use(secret string, files pki.Files, file string) string {
	if k.used[secret] == nil {
		k.used[secret] = pki.Files{}
	}
	k.used[secret][file] = files[file]
	return keyringDir + "/" + file
}

func (k *keyring) mount() *coreac.VolumeMountApplyConfiguration {
	return podspec.Mount(k.volume, keyringDir)
}

// asVolume must come after the last file is named, as must checksum.
func (k *keyring) asVolume() *coreac.VolumeApplyConfiguration {
	projection := coreac.ProjectedVolumeSource().WithDefaultMode(0o440)
	for _, secret := range slices.Sorted(maps.Keys(k.used)) {
		source := coreac.SecretProjection().WithName(secret)
		for _, file := range slices.Sorted(maps.Keys(k.used[secret])) {
			source.WithItems(coreac.KeyToPath().WithKey(strings.TrimPrefix(file, signerPrefix)).WithPath(file))
		}
		projection.WithSources(coreac.VolumeProjection().WithSecret(source))
	}
	return coreac.Volume().WithName(k.volume).WithProjected(projection)
}

func (k *keyring) checksum() string {
	all := pki.Files{}
	for _, files := range k.used {
		maps.Copy(all, files)
	}
	return checksum.OfFiles(all)
}
