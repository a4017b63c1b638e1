package archive

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"filippo.io/age"

	"github.com/kubenest-io/kubenest/internal/backupkey"
	"github.com/kubenest-io/kubenest/internal/backuptask"
)

// labelType is that of a stanza in age's header, which age itself skips. It names the key and holds a checksum of the
// other stanza. Without it, damage to the header would look like a wrong key.
const labelType = "kubenest-key"

func label(fingerprint string, wrapped *age.Stanza) *age.Stanza {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %s %s %x", fingerprint, wrapped.Type, strings.Join(wrapped.Args, " "), wrapped.Body))
	return &age.Stanza{Type: labelType, Args: []string{fingerprint, fmt.Sprintf("%x", sum[:8])}}
}

// labelling is the recipient of new backups.
type labelling struct{ key *age.X25519Identity }

func (l labelling) Wrap(fileKey []byte) ([]*age.Stanza, error) {
	stanzas, err := l.key.Recipient().Wrap(fileKey)
	if err != nil {
		return nil, err
	}
	return append(stanzas, label(backupkey.Fingerprint(l.key), stanzas[0])), nil
}

// opener is the identity that tries each key, and says why none fits.
type opener backupkey.Keys

func (o opener) Unwrap(stanzas []*age.Stanza) ([]byte, error) {
	var tried []string
	for _, key := range o {
		if fileKey, err := key.Unwrap(stanzas); err == nil {
			return fileKey, nil
		}
		tried = append(tried, backupkey.Fingerprint(key))
	}
	at := slices.IndexFunc(stanzas, func(s *age.Stanza) bool { return s.Type == labelType })
	if at < 0 {
		// As after someone has encrypted the file anew with age.
		return nil, backuptask.WrongKey.Errorf("the backup was encrypted for another key; give the key that it was taken with")
	}
	args := stanzas[at].Args
	if len(args) == 0 || !slices.Equal(args, label(args[0], stanzas[0]).Args) {
		return nil, errHeader
	}
	return nil, backuptask.WrongKey.Errorf("the backup was encrypted for key %.16s, not for %.100s; give the key that it was taken with",
		args[0], strings.Join(tried, " or "))
}
