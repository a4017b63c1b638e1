package install

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/kubenest-io/kubenest/internal/agentapi"
	"github.com/kubenest-io/kubenest/node-agent/internal/enrolment"
)

func TestRemovalNeedsTheRightMachineAtHome(t *testing.T) {
	journal := func(data string) string { return `{"version": 1, "data": {` + data + `}}` }
	for name, c := range map[string]struct{ globalNode, journal, want string }{
		"never moved":     {"n2", "", ""},
		"back home":       {"", journal(`"cluster": "home", "phase": "Settled", "epoch": 4`), ""},
		"another machine": {"n3", "", "is the GlobalNode n2"},
		"leaving home":    {"n2", journal(`"cluster": "home", "phase": "Leaving", "home": {}`), "lent or away"},
		"lent":            {"n2", journal(`"cluster": "uid", "phase": "Settled", "home": {}`), "lent or away"},
		"on hold":         {"n2", journal(`"cluster": "none", "phase": "Settled", "home": {}`), "lent or away"},
		"damaged journal": {"n2", "{", "cannot tell"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			r := Removal{GlobalNode: c.globalNode, Store: enrolment.Store{Dir: dir}, JournalPath: filepath.Join(dir, "journal.json")}
			token, err := agentapi.NewToken()
			if err == nil {
				_, err = r.Store.Begin("n2", "", token, time.Now().Add(time.Hour))
			}
			if err == nil && c.journal != "" {
				err = os.WriteFile(r.JournalPath, []byte(c.journal), 0o600)
			}
			if err != nil {
				t.Fatal(err)
			}
			if err := r.check(); (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v, want %q", err, c.want)
			}
		})
	}
}
