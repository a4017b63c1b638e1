//go:build linux

// Package kernel gives a node what its NodeConfig says. It knows its own by a device group, two routing tables and one
// nftables table, and touches nothing else. Nothing that it makes outlasts a reboot.
package kernel

import (
	"errors"
	"fmt"

	"github.com/google/nftables"
	mdnetlink "github.com/mdlayher/netlink"
	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netns"
	"golang.org/x/sys/unix"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

const (
	// deviceGroup is set as a device is made, so none is ever without it.
	deviceGroup = 4876
	// routeTable is asked before the main one. inboundTable is asked before that, for what came from another cluster.
	routeTable, inboundTable = 4876, 4877
	// protocol marks routes and routing rules.
	protocol = 108
	// Table is the name of the nftables table.
	Table = "kubenest-clusterlink"
)

// Network is a network namespace.
type Network struct {
	netlink   *netlink.Handle
	namespace netns.NsHandle
	// changes describes what the running Apply has done.
	changes []string
}

// Open takes netns.None() for the caller's own.
func Open(namespace netns.NsHandle) (*Network, error) {
	handle, err := netlink.NewHandleAt(namespace, unix.NETLINK_ROUTE)
	if err != nil {
		return nil, fmt.Errorf("open netlink: %w", err)
	}
	return &Network{netlink: handle, namespace: namespace}, nil
}

// Close leaves the node as it is.
func (n *Network) Close() { n.netlink.Close() }

func (n *Network) nftables() (*nftables.Conn, error) {
	// One transaction carries every peer, and each of its messages is acknowledged.
	const buffer = 4 << 20
	options := []nftables.ConnOption{nftables.WithSockOptions(func(conn *mdnetlink.Conn) error {
		return errors.Join(conn.SetReadBuffer(buffer), conn.SetWriteBuffer(buffer))
	})}
	if n.namespace.IsOpen() {
		options = append(options, nftables.WithNetNSFd(int(n.namespace)))
	}
	return nftables.New(options...)
}

// Apply changes only what differs, and says what that was. After a failure it goes on with the rest.
func (n *Network) Apply(spec v1alpha1.NodeConfigSpec) (changes []string, err error) {
	n.changes = nil
	// A tunnel is never without its filter.
	if len(spec.Devices) > 0 {
		if err := n.keepFilter(spec); err != nil {
			return n.changes, err
		}
	}
	links, err := n.keepDevices(spec.Devices)
	err = errors.Join(err, n.keepNeighbours(links, spec), n.keepRoutes(links, spec.Routes), n.keepRoutingRules(spec.Routes))
	if len(spec.Devices) == 0 && err == nil {
		err = n.keepFilter(v1alpha1.NodeConfigSpec{})
	}
	return n.changes, err
}

// Traces names what an empty spec would remove. Routes and neighbours go with their devices.
func (n *Network) Traces() (traces []string, _ error) {
	links, linksErr := n.ownLinks()
	for name := range links {
		traces = append(traces, "link "+name)
	}
	rules, rulesErr := n.ownRoutingRules()
	for _, rule := range rules {
		traces = append(traces, fmt.Sprint("routing rule for the table ", rule.Table))
	}
	table, tableErr := n.ownTable()
	if table != nil {
		traces = append(traces, "nftables table "+Table)
	}
	return traces, errors.Join(linksErr, rulesErr, tableErr)
}

// did records the outcome of a change, which is told as a verb and its object.
func (n *Network) did(err error, format string, args ...any) error {
	change := fmt.Sprintf(format, args...)
	if err != nil {
		return fmt.Errorf("%s: %w", change, err)
	}
	n.changes = append(n.changes, change)
	return nil
}

// steady repeats a listing that a change has interrupted, as is usual on a node whose pods come and go.
func steady[T any](list func() ([]T, error)) (items []T, err error) {
	for range 10 {
		if items, err = list(); !errors.Is(err, netlink.ErrDumpInterrupted) {
			break
		}
	}
	return items, err
}
