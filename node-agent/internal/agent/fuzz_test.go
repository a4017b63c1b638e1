package agent

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// An agent must be able to go on from any journal that it accepts, and to read again what it then writes.
func FuzzReadJournal(f *testing.F) {
	f.Add(`{"version":1,"data":{"epoch":0,"cluster":"home","phase":"Settled"}}`)
	f.Add(`{"version":3,"data":{"epoch":2,"cluster":"u","phase":"Joining","home":{},"credentials":{},"tenant":{"nodeName":"a.b","network":{"nodeCIDRs":["10.0.0.0/24"]}}}}`)
	f.Add(`{"version":2,"data":{"cluster":"u","phase":"Leaving","home":{},"tenant":{},"routes":[{"to":"10.0.1.0/24","via":"192.0.2.1"}]}}`)
	f.Add(`{"version":4,"data":null}`)
	path := filepath.Join(f.TempDir(), "journal.json")
	read := func(t *testing.T, content string) (Journal, error) {
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		return ReadJournal(path)
	}
	f.Fuzz(func(t *testing.T, content string) {
		journal, err := read(t, content)
		if err != nil {
			if !strings.Contains(err.Error(), path) {
				t.Fatalf("the error does not name the file: %v", err)
			}
			return
		}
		for _, next := range []Journal{journal, journal.settled()} {
			data, err := json.Marshal(next)
			if err == nil {
				_, err = read(t, fmt.Sprintf(`{"version":%d,"data":%s}`, next.version(), data))
			}
			if err != nil {
				t.Fatalf("%s cannot be read back: %v", data, err)
			}
		}
	})
}
