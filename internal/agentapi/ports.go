package agentapi

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// ReservePortsRequest replaces the ports that the machine's kernel must not give to outgoing connections.
type ReservePortsRequest struct {
	// Ports is the result of FormatPorts.
	Ports string `json:"ports"`
}

// FormatPorts writes a set of ports as the kernel does, such as 6443,20000-20999. Equal sets give equal text.
func FormatPorts(ports []uint16) string {
	ports = slices.Compact(slices.Sorted(slices.Values(ports)))
	var spans []string
	for len(ports) > 0 {
		count := 1
		for count < len(ports) && ports[count] == ports[count-1]+1 {
			count++
		}
		span := strconv.Itoa(int(ports[0]))
		if count > 1 {
			span += "-" + strconv.Itoa(int(ports[count-1]))
		}
		spans, ports = append(spans, span), ports[count:]
	}
	return strings.Join(spans, ",")
}

// ParsePorts reads what FormatPorts or the kernel wrote.
func ParsePorts(text string) ([]uint16, error) {
	var ports []uint16
	for span := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' || r == '\n' }) {
		from, to, isRange := strings.Cut(span, "-")
		if !isRange {
			to = from
		}
		first, firstErr := strconv.ParseUint(from, 10, 16)
		last, lastErr := strconv.ParseUint(to, 10, 16)
		if firstErr != nil || lastErr != nil || first > last {
			return nil, fmt.Errorf("%.40q is neither a port nor a range of ports", span)
		}
		if len(ports) > 0 && uint16(first) <= ports[len(ports)-1] {
			return nil, fmt.Errorf("%.40q is out of ascending order", span)
		}
		for port := first; port <= last; port++ {
			ports = append(ports, uint16(port))
		}
	}
	return ports, nil
}
