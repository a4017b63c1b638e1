package cloud

import (
	"fmt"
	"strings"

	"github.com/kubenest-io/kubenest/internal/textfile"
)

// Credentials are the keys and values of an account's Secret.
type Credentials map[string][]byte

// Get returns a value without the byte order mark, spaces and line ends that an editor or echo may have left.
func (c Credentials) Get(key string) string { return textfile.Value(c[key]) }

// Require names the keys that have no value.
func (c Credentials) Require(keys ...string) error {
	var missing []string
	for _, key := range keys {
		if c.Get(key) == "" {
			missing = append(missing, key)
		}
	}
	if len(missing) > 0 {
		return fmt.Errorf("the credentials have no %s", strings.Join(missing, " and no "))
	}
	return nil
}

// Format keeps the values out of logs.
func (Credentials) Format(out fmt.State, _ rune) { fmt.Fprint(out, "(credentials)") }
