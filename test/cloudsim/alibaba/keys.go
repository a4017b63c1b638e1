package alibaba

import (
	"crypto/hmac"
	"crypto/rand"
	"net/http"
	"time"
)

const maxClockSkew = 15 * time.Minute

// accessKey is the account's one valid key.
type accessKey struct {
	id, secret string
	// token is set for a temporary key.
	token  string
	nonces map[string]bool
}

func newAccessKey() accessKey {
	return accessKey{id: "LTAI" + rand.Text()[:20], secret: rand.Text(), nonces: map[string]bool{}}
}

func (k *accessKey) credentials() map[string][]byte {
	credentials := map[string][]byte{"accessKeyID": []byte(k.id), "accessKeySecret": []byte(k.secret)}
	if k.token != "" {
		credentials["securityToken"] = []byte(k.token)
	}
	return credentials
}

func (k *accessKey) verify(c claim) *apiError {
	signedAt, err := time.Parse("2006-01-02T15:04:05Z", c.time)
	switch {
	case c.keyID != k.id:
		return refusal(http.StatusNotFound, "InvalidAccessKeyId.NotFound", "Specified access key is not found.")
	case c.token == "" && k.token != "":
		return badRequest("MissingSecurityToken", "SecurityToken is mandatory for this action.")
	case c.token != k.token:
		return badRequest("InvalidSecurityToken.MismatchWithAccessKey", "Specified SecurityToken mismatch with the AccessKey.")
	case err != nil:
		return badRequest("InvalidTimeStamp.Format", "Specified time stamp or date value is not well formatted.")
	case time.Since(signedAt).Abs() > maxClockSkew:
		return badRequest("InvalidTimeStamp.Expired", "Specified time stamp or date value is expired.")
	case !hmac.Equal([]byte(c.proof), []byte(c.sign(k.secret))):
		return badRequest("SignatureDoesNotMatch", "Specified signature is not matched with our calculation.")
	case c.nonce == "":
		return missing("SignatureNonce")
	case k.nonces[c.nonce]:
		return badRequest("SignatureNonceUsed", "Specified signature nonce was used already.")
	}
	k.nonces[c.nonce] = true
	return nil
}

// Credentials returns the valid key, as the account's Secret holds it.
func (s *Sim) Credentials() map[string][]byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.key.credentials()
}

// RotateCredentials replaces the key with a lasting one.
func (s *Sim) RotateCredentials() map[string][]byte { return s.replaceKey(newAccessKey()) }

// RotateToTemporaryCredentials replaces the key with one that works only with its security token.
func (s *Sim) RotateToTemporaryCredentials() map[string][]byte {
	key := newAccessKey()
	key.id, key.token = "STS."+rand.Text(), "CAIS+"+rand.Text()+"/=="
	return s.replaceKey(key)
}

func (s *Sim) replaceKey(key accessKey) map[string][]byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.key = key
	return key.credentials()
}
