package ports

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"

	"github.com/kubenest-io/kubenest/internal/agentapi"
	"github.com/kubenest-io/kubenest/node-agent/internal/durable"
)

const (
	// reservedPorts belongs to the network namespace, and covers IPv6 as well.
	reservedPorts = "/proc/sys/net/ipv4/ip_local_reserved_ports"
	bootID        = "/proc/sys/kernel/random/boot_id"
	recordVersion = 1
)

// additions are the reserved ports that are not the owner's. After a reboot there are none.
type additions struct {
	Boot  string `json:"boot"`
	Ports string `json:"ports"`
}

// Reserve keeps outgoing connections off wanted, and gives up what it reserved before and is no longer wanted.
// The file at record tells those from the ports that the machine's owner reserves.
func Reserve(record string, wanted []uint16) error {
	recorded, err := durable.Load[additions](record, recordVersion)
	if errors.Is(err, fs.ErrNotExist) && len(wanted) == 0 {
		return nil
	} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	boot, err := os.ReadFile(bootID)
	if err != nil {
		return err
	}
	if recorded.Boot != string(boot) {
		recorded = additions{Boot: string(boot)}
	}
	added, addedErr := agentapi.ParsePorts(recorded.Ports)
	present, presentErr := readReserved()
	if err := errors.Join(addedErr, presentErr); err != nil {
		return fmt.Errorf("read the reserved ports: %w", err)
	}
	remember := func(ports []uint16) error {
		text := agentapi.FormatPorts(ports)
		if text == recorded.Ports {
			return nil
		}
		recorded.Ports = text
		return durable.Save(record, recordVersion, recorded)
	}

	owners := without(present, added)
	adding := without(wanted, owners)
	// Whenever the agent is cut off, the record covers all that it has added.
	if err := remember(slices.Concat(added, adding)); err != nil {
		return err
	}
	if next := agentapi.FormatPorts(slices.Concat(owners, adding)); next != agentapi.FormatPorts(present) {
		if err := os.WriteFile(reservedPorts, []byte(next+"\n"), 0o644); err != nil {
			return fmt.Errorf("reserve ports: %w", err)
		}
	}
	return remember(adding)
}

func readReserved() ([]uint16, error) {
	file, err := os.Open(reservedPorts)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	// The kernel answers only the first read, and silently cuts off what does not fit.
	const longest = 256 << 10
	text := make([]byte, longest)
	size, err := file.Read(text)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	return agentapi.ParsePorts(string(text[:size]))
}

// without returns ports less those in sorted.
func without(ports, sorted []uint16) []uint16 {
	return slices.DeleteFunc(slices.Clone(ports), func(port uint16) bool {
		_, found := slices.BinarySearch(sorted, port)
		return found
	})
}
