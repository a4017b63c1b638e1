//go:build linux

package machine

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/kubenest-io/kubenest/test/lab/internal/network"
)

const masqueradeTable = `table %[1]s lab {
	chain postrouting {
		type nat hook postrouting priority srcnat;
		%[1]s saddr %[2]s %[1]s daddr %[3]s masquerade
	}
}
`

// masquerade has pods use their machine's address towards all that has no route back to them.
// For the host's pods that is only the member's machines.
func masquerade(root string, number int, layout network.Layout) error {
	cluster := layout.ClusterOf(number)
	var rules string
	for _, stack := range cluster.Stacks {
		family := "ip6"
		if stack.Pods.Addr().Is4() {
			family = "ip"
		}
		strangers := "!= " + stack.Pods.String()
		if !cluster.Member {
			var addresses []string
			for _, stranger := range layout.Clusters()[1].Numbers {
				addresses = append(addresses, stack.Address(stranger).String())
			}
			strangers = "{ " + strings.Join(addresses, ", ") + " }"
		}
		rules += fmt.Sprintf(masqueradeTable, family, stack.Pods, strangers)
	}
	const unit = "lab-masquerade.service"
	return errors.Join(
		os.WriteFile(filepath.Join(root, "etc/lab-masquerade.nft"), []byte(rules), 0o644),
		os.Symlink("/usr/lib/systemd/system/"+unit, filepath.Join(root, "etc/systemd/system/multi-user.target.wants", unit)),
	)
}
