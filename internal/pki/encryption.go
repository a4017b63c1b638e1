package pki

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	apiserverv1 "k8s.io/apiserver/pkg/apis/apiserver/v1"
)

const (
	encryptionKeyBytes = 32
	// previousKeysFile lists the keys that only read. A restore can bring several.
	previousKeysFile = previous + "encryption-keys.json"
)

func newEncryptionKey() []byte {
	key := make([]byte, encryptionKeyBytes)
	_, _ = rand.Read(key) // It never fails.
	return key
}

// nameOfKey gives a key a name that no other key of any cluster has.
func nameOfKey(key []byte) string {
	digest := sha256.Sum256(key)
	return fmt.Sprintf("key-%x", digest[:8])
}

func (r *Roots) parseEncryptionKeys() error {
	add := func(file, name string) error {
		if len(r.files[file]) != encryptionKeyBytes {
			return fmt.Errorf("%s is not %d bytes long", file, encryptionKeyBytes)
		}
		r.encryptionKeys = append(r.encryptionKeys, apiserverv1.Key{Name: name, Secret: base64.StdEncoding.EncodeToString(r.files[file])})
		return nil
	}
	if err := add(EncryptionKeyFile, r.EncryptionKeyName); err != nil {
		return err
	}
	if key, found := r.files[next+EncryptionKeyFile]; found {
		if err := add(next+EncryptionKeyFile, nameOfKey(key)); err != nil {
			return err
		}
	}
	readers, err := previousKeys(r.files)
	r.encryptionKeys = append(r.encryptionKeys, readers...)
	return err
}

func previousKeys(files Files) ([]apiserverv1.Key, error) {
	var keys []apiserverv1.Key
	damaged := func(key apiserverv1.Key) bool {
		secret, err := base64.StdEncoding.DecodeString(key.Secret)
		return err != nil || len(secret) != encryptionKeyBytes || key.Name == ""
	}
	if content, found := files[previousKeysFile]; found && (json.Unmarshal(content, &keys) != nil || slices.ContainsFunc(keys, damaged)) {
		return nil, fmt.Errorf("%s is not a list of keys", previousKeysFile)
	}
	return keys, nil
}

func addPreviousKeys(files Files, more ...apiserverv1.Key) error {
	keys, err := previousKeys(files)
	if err == nil {
		files[previousKeysFile], err = json.Marshal(append(keys, more...))
	}
	return err
}

// Reads tells that the roots have an encryption key of this name.
func (r *Roots) Reads(keyName string) bool {
	return slices.ContainsFunc(r.encryptionKeys, func(key apiserverv1.Key) bool { return key.Name == keyName })
}

// EncryptedPrefix starts each value in etcd that is encrypted with the key in use.
func (r *Roots) EncryptedPrefix() string { return "k8s:enc:secretbox:v1:" + r.EncryptionKeyName + ":" }

// encryptionConfig uses secretbox, which unlike AES-GCM has no limit on the writes under one key. Keys of format 1
// share a name; the API server tries each that has it.
func (r *Roots) encryptionConfig() ([]byte, error) {
	return json.Marshal(apiserverv1.EncryptionConfiguration{
		TypeMeta: metav1.TypeMeta{APIVersion: "apiserver.config.k8s.io/v1", Kind: "EncryptionConfiguration"},
		Resources: []apiserverv1.ResourceConfiguration{{
			Resources: []string{"secrets"},
			Providers: []apiserverv1.ProviderConfiguration{{Secretbox: &apiserverv1.SecretboxConfiguration{Keys: r.encryptionKeys}}},
		}},
	})
}
