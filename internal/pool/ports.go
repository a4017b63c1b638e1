package pool

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/internal/yamlfile"
)

// The pool of host ports is under this key of this ConfigMap, in the operator's namespace.
const (
	PortsConfigMap = "kosmos-hostports"
	PortsKey       = "config.yaml"
)

// Control planes do not run as root, and konnectivity refuses ports above this range.
const minPort, maxPort = 1024, 49151

// DefaultPorts is the pool without a ConfigMap. It serves 200 tenants, below the node ports and the kernel's
// ephemeral ports.
func DefaultPorts() []int32 { return span(20000, 20999) }

// ParsePorts reads a pool: portsPool lists ports, and ranges such as 20000-20999.
func ParsePorts(file []byte) ([]int32, error) {
	var pool struct {
		Entries []yamlfile.Scalar `json:"portsPool"`
		// Unused is in the file that Kosmos ships, and means nothing there either.
		Unused any `json:"clusterPorts"`
	}
	lines, err := yamlfile.Decode(file, &pool)
	if err != nil {
		return nil, err
	}
	if len(pool.Entries) == 0 {
		return nil, errors.New("portsPool lists no port")
	}
	var ports []int32
	var seen [maxPort + 1]bool
	for i, entry := range pool.Entries {
		first, last, err := parseSpan(string(entry))
		if err != nil {
			return nil, lines.Locate(fmt.Errorf("portsPool[%d]: %w", i, err))
		}
		for port := first; port <= last; port++ {
			if !seen[port] {
				ports, seen[port] = append(ports, port), true
			}
		}
	}
	return ports, nil
}

func parseSpan(text string) (first, last int32, err error) {
	from, to, isRange := strings.Cut(text, "-")
	if !isRange {
		to = from
	}
	low, lowErr := strconv.Atoi(strings.TrimSpace(from))
	high, highErr := strconv.Atoi(strings.TrimSpace(to))
	if lowErr != nil || highErr != nil || low < minPort || high > maxPort || low > high {
		return 0, 0, fmt.Errorf("%.40q is neither a port from %d to %d nor a range of them", text, minPort, maxPort)
	}
	return int32(low), int32(high), nil
}

func span(first, last int32) []int32 {
	var ports []int32
	for port := first; port <= last; port++ {
		ports = append(ports, port)
	}
	return ports
}

// Errors of AssignPorts.
var (
	ErrPortTaken     = errors.New("the port is taken")
	ErrPoolExhausted = errors.New("too few free ports")
)

// AssignPorts fills the ports that current lacks from pool, passing over those that are taken.
// fixed is the API server's port if the user chose one, and otherwise 0.
func AssignPorts(current tenant.Ports, fixed int32, pool []int32, taken func(port int32) bool) (tenant.Ports, error) {
	ports := current
	slots := []*int32{&ports.APIServer, &ports.TunnelAgent, &ports.TunnelServer, &ports.TunnelHealth, &ports.TunnelAdmin}
	if fixed != 0 && fixed != current.APIServer {
		if taken(fixed) {
			return current, ErrPortTaken
		}
		for _, slot := range slots {
			if *slot == fixed {
				*slot = 0
			}
		}
		ports.APIServer = fixed
	}
	own := sets.New(fixed)
	for _, port := range current.Map() {
		own.Insert(port)
	}
	for _, slot := range slots {
		for *slot == 0 {
			if len(pool) == 0 {
				return current, ErrPoolExhausted
			}
			if port := pool[0]; !own.Has(port) && !taken(port) {
				*slot = port
			}
			pool = pool[1:]
		}
	}
	return ports, nil
}
