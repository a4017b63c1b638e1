package agent

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kubenest-io/kubenest/internal/agentapi"
	stored "github.com/kubenest-io/kubenest/internal/fixture"
	"github.com/kubenest-io/kubenest/node-agent/internal/durable"
)

func TestOpensAJournalOfEachFormat(t *testing.T) {
	for format, holds := range map[int]func(Journal) bool{
		1: func(j Journal) bool {
			return j.Epoch == 2 && j.Phase == agentapi.Joining && j.network().NodeCIDRs[0].String() == "10.236.1.0/24"
		},
		2: func(j Journal) bool {
			return j.Phase == agentapi.Settled && j.Kubelets.Running.Version == "v1.33.4" && j.Kubelets.Swapping
		},
		3: func(j Journal) bool { return j.Tenant.NodeName == "n2.east" && j.Home.Kubelet.NodeName == "n2" },
	} {
		path := fmt.Sprintf("testdata/format-%d/journal.json", format)
		journal, err := ReadJournal(path)
		if err != nil || !holds(journal) {
			t.Fatalf("%s gives %+v, %v", path, journal, err)
		}
		stored.Keeps(t, stored.Bytes(t, path), map[string]any{"version": journal.version(), "data": journal})
	}
}

// Every other file of the agent is refused by the same code.
func TestRefusesAJournalOfANewerFormat(t *testing.T) {
	path := filepath.Join(t.TempDir(), "journal.json")
	if err := durable.Save(path, journalVersion+1, "of another shape"); err != nil {
		t.Fatal(err)
	}
	if _, err := ReadJournal(path); err == nil || !strings.Contains(err.Error(), fmt.Sprint(path, " has format version ", journalVersion+1)) {
		t.Errorf("got %v", err)
	}
}
