package login

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clientauthv1 "k8s.io/client-go/pkg/apis/clientauthentication/v1"
	"k8s.io/client-go/util/homedir"

	"github.com/kubenest-io/kubenest/internal/pki"
)

// renewBefore keeps a request from setting out with a certificate that ends on the way.
const renewBefore = 2 * time.Minute

// ExecCredential returns the credential as a plugin hands it to kubectl.
func (c Credential) ExecCredential() ([]byte, error) {
	return json.Marshal(clientauthv1.ExecCredential{
		TypeMeta: metav1.TypeMeta{APIVersion: clientauthv1.SchemeGroupVersion.String(), Kind: "ExecCredential"},
		Status: &clientauthv1.ExecCredentialStatus{
			ClientCertificateData: string(c.Cert), ClientKeyData: string(c.Key), ExpirationTimestamp: new(metav1.NewTime(c.Expiry.Add(-renewBefore))),
		},
	})
}

// Cache is the path of a file that holds one ExecCredential.
type Cache string

// CacheFor returns the Cache, beside kubectl's own, of a request to the tenant whose CA has this hash.
func CacheFor(caHash string, request Request) (Cache, error) {
	dir := os.Getenv("KUBECACHEDIR")
	if dir == "" && homedir.HomeDir() == "" {
		return "", errors.New("there is no place to cache the credential: set HOME or KUBECACHEDIR")
	}
	dir = cmp.Or(dir, filepath.Join(homedir.HomeDir(), ".kube", "cache"))
	key := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %s", caHash, request.User, request.Groups, request.TTL))
	return Cache(filepath.Join(dir, "kosmosctl", fmt.Sprintf("%x.json", key))), nil
}

// Load returns the credential if there is a sound one that is not due.
func (c Cache) Load(now time.Time) (Credential, bool) {
	var stored clientauthv1.ExecCredential
	content, err := os.ReadFile(string(c))
	if err != nil || json.Unmarshal(content, &stored) != nil || stored.GroupVersionKind().GroupVersion() != clientauthv1.SchemeGroupVersion || stored.Status == nil {
		return Credential{}, false
	}
	credential, err := parse(pki.Pair{Cert: []byte(stored.Status.ClientCertificateData), Key: []byte(stored.Status.ClientKeyData)})
	return credential, err == nil && now.Add(renewBefore).Before(credential.Expiry)
}

// Store replaces the file in one step, as several clients may start at once. Only its owner can read it.
func (c Cache) Store(credential Credential) error {
	content, err := credential.ExecCredential()
	if err != nil {
		return err
	}
	dir := filepath.Dir(string(c))
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	draft, err := os.CreateTemp(dir, "draft-")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = draft.Write(content)
	if err := errors.Join(err, draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), string(c))
}
