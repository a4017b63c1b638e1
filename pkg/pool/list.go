package pool

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kubenest-io/kubenest/internal/yamlfile"
)

// readList returns the entries, as text, of the list under key in a pool's file. Keys may be in any letter case.
// items says what the entries are, and the file may also have the ignored keys.
func readList(file []byte, key, items string, ignored ...string) ([]string, error) {
	document, err := yamlfile.ToJSON(file)
	if err != nil {
		return nil, err
	}
	expected := fmt.Sprintf("expected %s, a list of %s", key, items)
	var values map[string]json.RawMessage
	if err := json.Unmarshal(document, &values); err != nil {
		return nil, err
	}
	var spelling string
	var list []json.RawMessage
	for _, found := range slices.Sorted(maps.Keys(values)) {
		switch same := func(other string) bool { return strings.EqualFold(found, other) }; {
		case slices.ContainsFunc(ignored, same):
			continue
		case !same(key):
			return nil, fmt.Errorf("%s, and found %.40q", expected, found)
		case spelling != "":
			return nil, fmt.Errorf("%q and %q are the same key; keep one", spelling, found)
		case json.Unmarshal(values[found], &list) != nil:
			return nil, fmt.Errorf("%s, and found %.40s", expected, values[found])
		}
		spelling = found
	}
	entries := make([]string, len(list))
	for i, entry := range list {
		entries[i] = strings.Trim(string(entry), `"`)
	}
	return entries, nil
}
