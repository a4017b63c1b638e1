//go:build linux && lab

package cloudnet

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/vishvananda/netlink"

	"github.com/kubenest-io/kubenest/test/cloudsim"
	"github.com/kubenest-io/kubenest/test/lab/internal/network"
)

var protocols = []cloudsim.Protocol{cloudsim.TCP, cloudsim.UDP}

func TestBothCloudsServeTheGatewayAndMachinesAtOnce(t *testing.T) {
	n1, n2 := machine(t, 1), machine(t, 2)
	for _, stack := range stacks {
		n1.serve("n1", netip.AddrPortFrom(stack.Address(1), 30080))
	}
	for cloud := range plans {
		n, plane := open(t, cloud)
		for _, stack := range stacks {
			backend := netip.AddrPortFrom(stack.Address(1), 30080)
			for _, frontend := range frontends(t, n, stack) {
				for _, protocol := range protocols {
					plane.Update([]cloudsim.Listener{{Protocol: protocol, Frontend: frontend, Backends: []cloudsim.Backend{{Address: backend, Weight: 1}}}})
					must(t, plane.Err())
					for _, client := range []host{gateway(t), n2} {
						client.want(fmt.Sprint("n1 saw ", n.plan.sourceFor(backend.Addr())), protocol, frontend)
					}
				}
			}
			// The frontends have not become the source of the gateway's own connections.
			gateway(t).want(fmt.Sprint("n1 saw ", stack.Gateway.Addr()), cloudsim.TCP, backend)
		}
	}
}

func TestFloatingFlowsReachEachMachineAddressedToTheFrontend(t *testing.T) {
	machines := []host{machine(t, 1), machine(t, 2)}
	n, plane := open(t, "azure")
	for _, stack := range stacks {
		for _, frontend := range frontends(t, n, stack) {
			var backends []cloudsim.Backend
			for i, m := range machines {
				m.accept(frontend.Addr())
				m.serve(fmt.Sprint("n", i+1), frontend)
				backends = append(backends, cloudsim.Backend{Address: netip.AddrPortFrom(stack.Address(i+1), 80), Weight: 1})
			}
			for _, protocol := range protocols {
				plane.Update([]cloudsim.Listener{{Protocol: protocol, Frontend: frontend, Backends: backends, Floating: true}})
				for _, name := range []string{"n1", "n2", "n1"} {
					gateway(t).want(fmt.Sprint(name, " saw ", n.plan.sourceFor(frontend.Addr())), protocol, frontend)
				}
			}
		}
	}
}

func TestAFloatingFlowThatNoMachineServesIsNotBalancedAgain(t *testing.T) {
	machine(t, 1)
	n, plane := open(t, "azure")
	frontend, admitted := frontends(t, n, network.V4)[1], make(chan netip.AddrPort, 2)
	plane.Update([]cloudsim.Listener{{
		Protocol: cloudsim.TCP, Frontend: frontend, Floating: true,
		Backends: []cloudsim.Backend{{Address: netip.AddrPortFrom(network.V4.Address(1), 80), Weight: 1}},
		Admit:    func(client, _ netip.AddrPort) bool { admitted <- client; return len(admitted) == 1 },
	}})
	if answer, err := gateway(t).ask(cloudsim.TCP, frontend); err == nil || errors.Is(err, os.ErrDeadlineExceeded) || len(admitted) != 1 {
		t.Errorf("got %q, %v after %d flows; want one flow that is closed", answer, err, len(admitted))
	}
}

func TestHealthChecksComeFromTheCloudsOwnAddress(t *testing.T) {
	backend := netip.AddrPortFrom(network.V4.Address(1), 30080)
	machine(t, 1).serve("n1", backend)
	for cloud, source := range map[string]string{"alibaba": "100.64.0.1", "azure": "168.63.129.16"} {
		n, _ := open(t, cloud)
		for _, protocol := range protocols {
			if answer, err := exchange(n.Probe(t.Context(), protocol, backend)); answer != "n1 saw "+source {
				t.Errorf("%s over %s: got %q, %v", cloud, protocol, answer, err)
			}
		}
	}
}

func TestPodsAreReachedOnlyThroughTheRouteTable(t *testing.T) {
	n1, n2, n3 := machine(t, 1), machine(t, 2), machine(t, 3)
	n, _ := open(t, "alibaba")
	for i, pods := range []netip.Prefix{netip.MustParsePrefix("10.236.2.0/24"), netip.MustParsePrefix("fd00:10:236:2::/64")} {
		stack, pod := stacks[i], netip.AddrPortFrom(pods.Addr().Next(), 80)
		for name, m := range map[string]host{"n2": n2, "n3": n3} {
			m.accept(pod.Addr())
			m.serve(name, pod)
		}
		for _, number := range []int{2, 3} {
			offTheSubnet := cloudsim.Route{Destination: netip.MustParsePrefix("10.236.9.0/24"), NextHop: netip.MustParseAddr("192.0.2.1")}
			err := n.SetRoutes([]cloudsim.Route{offTheSubnet, {Destination: pods, NextHop: stack.Address(number)}})
			if err == nil || !strings.Contains(err.Error(), "192.0.2.1") {
				t.Errorf("a next hop off the subnet gave %v", err)
			}
			n1.want(fmt.Sprintf("n%d saw %s", number, stack.Address(1)), cloudsim.TCP, pod)
		}
		must(t, n.SetRoutes(nil))
		if answer, err := n1.ask(cloudsim.TCP, pod); err == nil {
			t.Errorf("with no route, %s answered %q", pod, answer)
		}
	}
}

// wiring lists the gateway's interfaces, addresses and routes, but for those that the kernel adds in its own time.
func wiring(t *testing.T) (parts []string) {
	links, linkErr := netlink.LinkList()
	addresses, addressErr := netlink.AddrList(nil, netlink.FAMILY_ALL)
	routes, routeErr := netlink.RouteList(nil, netlink.FAMILY_ALL)
	must(t, errors.Join(linkErr, addressErr, routeErr))
	for _, link := range links {
		parts = append(parts, link.Attrs().Name)
	}
	for _, address := range addresses {
		parts = append(parts, address.IPNet.String())
	}
	for _, route := range routes {
		parts = append(parts, fmt.Sprint(route.Dst, " via ", route.Gw))
	}
	return slices.DeleteFunc(parts, func(part string) bool { return strings.HasPrefix(part, "fe80:") })
}

func TestNothingIsLeftBehind(t *testing.T) {
	for name, end := range map[string]func(*testing.T, *Network){
		"by Close": func(t *testing.T, n *Network) { must(t, n.Close()) },
		"by the successor of one that was killed": func(t *testing.T, n *Network) {
			n.closed = true
			must(t, errors.Join(n.lock.Close(), n.side.close()))
			successor, _ := open(t, "azure")
			if got := frontends(t, successor, network.V4)[0]; got.String() != "198.18.0.225:80" {
				t.Errorf("the first frontend is %s", got)
			}
			must(t, successor.Close())
		},
	} {
		t.Run(name, func(t *testing.T) {
			other, _ := open(t, "alibaba")
			frontends(t, other, network.V4)
			before := wiring(t)
			n, _ := open(t, "azure")
			var routes []cloudsim.Route
			for _, stack := range stacks {
				frontends(t, n, stack)
				// The lab has a route of its own to this range.
				routes = append(routes, cloudsim.Route{Destination: stack.PodRange(1), NextHop: stack.Address(2)})
			}
			must(t, n.SetRoutes(routes))
			end(t, n)
			if diff := cmp.Diff(before, wiring(t)); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestOnlyFreeAddressesOfTheCloudsRangesAreClaimed(t *testing.T) {
	n, _ := open(t, "azure")
	before, taken := wiring(t), frontends(t, n, network.V6)
	for _, frontend := range taken {
		if err := n.Claim(frontend.Addr()); !errors.Is(err, cloudsim.ErrAddressInUse) {
			t.Errorf("claiming %s again: %v", frontend.Addr(), err)
		}
		must(t, errors.Join(n.Release(frontend.Addr()), n.Release(frontend.Addr())))
	}
	for _, address := range []netip.Addr{network.V4.Address(1), plans["alibaba"].ranges.IPv4.Public.Addr().Next()} {
		if err := n.Claim(address); err == nil || !strings.Contains(err.Error(), "198.18.0.224/28") {
			t.Errorf("claiming %s: %v", address, err)
		}
	}
	if diff := cmp.Diff(before, wiring(t)); diff != "" {
		t.Error(diff)
	}
}

func TestALabWithoutIPv6AllocatesItAndServesNone(t *testing.T) {
	unwired(t).do(func() error {
		must(t, network.Layout{Family: network.IPv4}.CreateBridge())
		n, err := New("azure")
		must(t, err)
		if _, err := n.ListenTCP(t.Context(), frontends(t, n, network.V6)[0]); !errors.Is(err, errors.ErrUnsupported) {
			t.Errorf("listening: %v", err)
		}
		return n.Close()
	})
}

func TestRefusals(t *testing.T) {
	refuses := func(cloud, want string) {
		t.Helper()
		if _, err := New(cloud); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("New(%q) = %v, want %q", cloud, err, want)
		}
	}
	refuses("aws", "choose alibaba or azure")
	open(t, "azure")
	refuses("azure", "already has a simulator")
	unwired(t).do(func() error {
		refuses("azure", "not in a lab's network")
		foreign := &netlink.Bridge{LinkAttrs: netlink.NewLinkAttrs()}
		foreign.Name, foreign.HardwareAddr = "br0", net.HardwareAddr{2, 0, 0, 0, 0, 1}
		must(t, netlink.LinkAdd(foreign))
		refuses("azure", "not in a lab's network")
		return nil
	})
}
