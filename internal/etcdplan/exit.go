package etcdplan

import (
	"encoding/json"
	"strings"

	"github.com/kubenest-io/kubenest/internal/condition"
)

// LastWords returns the cause of an exit from the end of etcd's log, without the stack that follows it.
func LastWords(log string) string {
	words := "see its log"
	for line := range strings.Lines(log) {
		var entry struct{ Level, Msg, Error string }
		if json.Unmarshal([]byte(line), &entry) == nil && (entry.Level == "fatal" || entry.Level == "panic") {
			words = strings.TrimSuffix(entry.Msg+": "+entry.Error, ": ")
		} else if cause, found := strings.CutPrefix(line, "panic: "); found {
			words = strings.TrimSpace(cause)
		}
	}
	return condition.Clip(words, 120)
}
