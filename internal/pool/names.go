package pool

import (
	"strings"

	"github.com/kubenest-io/kubenest/internal/checksum"
)

// maxName is what fits the label kubernetes.io/hostname, which repeats the name in a tenant.
const maxName = 63

// Names returns the names that the GlobalNode of a Node may have, the best first. home is empty for the root. A Cluster's
// name has no dot, so only the root's Nodes can take a member's first choice.
func Names(home, node string) []string {
	plain := strings.TrimSuffix(node+"."+home, ".")
	digest := "-" + checksum.Of([]byte(home), []byte(node))[:12]
	hashed := strings.TrimRight(plain[:min(len(plain), maxName-len(digest))], ".-") + digest
	if home != "" && len(plain) > maxName {
		return []string{hashed}
	}
	return []string{plain, hashed}
}
