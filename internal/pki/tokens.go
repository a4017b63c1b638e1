package pki

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"

	"k8s.io/client-go/util/keyutil"
)

// NewTokenKey makes a key for service-account tokens. It uses RSA, because outside verifiers of service-account tokens often know nothing else.
func NewTokenKey() ([]byte, error) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		return nil, err
	}
	return keyutil.MarshalPrivateKeyToPEM(key)
}

func (r *Roots) parseTokenKeys() error {
	for _, file := range []string{TokenKeyFile, next + TokenKeyFile} {
		if content, found := r.files[file]; found || file == TokenKeyFile {
			key, _ := keyutil.ParsePrivateKeyPEM(content) // Its error could quote the key.
			signer, ok := key.(crypto.Signer)
			if !ok {
				return fmt.Errorf("%s is not a private key", file)
			}
			r.tokenKeys = append(r.tokenKeys, signer.Public())
		}
	}
	if content, found := r.files[previous+TokenVerifiersFile]; found {
		keys, err := keyutil.ParsePublicKeysPEM(content)
		if err != nil {
			return fmt.Errorf("%s is not a public key", previous+TokenVerifiersFile)
		}
		r.tokenKeys = append(r.tokenKeys, keys[0])
	}
	return nil
}

func (r *Roots) tokenVerifiers() ([]byte, error) { return encodePublicKeys(r.tokenKeys...) }

func encodePublicKeys(keys ...crypto.PublicKey) ([]byte, error) {
	var encoded []byte
	for _, key := range keys {
		der, err := x509.MarshalPKIXPublicKey(key)
		if err != nil {
			return nil, err
		}
		encoded = append(encoded, pem.EncodeToMemory(&pem.Block{Type: keyutil.PublicKeyBlockType, Bytes: der})...)
	}
	return encoded, nil
}

// TokenKeyIDs returns the keys whose tokens are accepted, as a token's header names them.
func (r *Roots) TokenKeyIDs() []string {
	var ids []string
	for _, key := range r.tokenKeys {
		der, _ := x509.MarshalPKIXPublicKey(key) // It was parsed from that form.
		digest := sha256.Sum256(der)
		ids = append(ids, base64.RawURLEncoding.EncodeToString(digest[:]))
	}
	return ids
}
