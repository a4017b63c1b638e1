//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"time"

	"github.com/vishvananda/netlink"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
	"github.com/kubenest-io/kubenest/test/linknet"
)

// transferSize takes about a second.
const transferSize = 1 << 30

func measureLink(ctx context.Context, results figures) error {
	if os.Getenv(ownNetworkVariable) == "" {
		return inOwnNetwork(ctx, "link", results)
	}
	if err := makeLocal("127.0.0.0/8"); err != nil && !errors.Is(err, os.ErrExist) {
		return err
	}
	if err := measureThroughput(ctx, results); err != nil {
		return err
	}
	return measureRewrites(ctx, results)
}

// measureThroughput has four clusters of one node. The link joins two, and the others are joined by hand.
func measureThroughput(ctx context.Context, results figures) (err error) {
	world, err := linknet.New()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, world.Close()) }()
	var nodes [4]*linknet.Node
	for i := range nodes {
		cluster, err := world.Add(fmt.Sprint("c", i), i+1, 1, v1alpha1.ClusterLinkOptions{NetworkType: v1alpha1.NetworkP2P})
		if err != nil {
			return err
		}
		nodes[i] = cluster.Machines[0]
	}
	world.Clusters = world.Clusters[:2]
	if _, err := world.Link(); err != nil {
		return err
	}
	if err := errors.Join(linkByHand(nodes[2], nodes[3]), linkByHand(nodes[3], nodes[2])); err != nil {
		return err
	}
	times := figures{}
	if err := compare(ctx, times, "link", "hand", transfer(nodes[0], nodes[1]), transfer(nodes[2], nodes[3])); err != nil {
		return err
	}
	const gigabits = transferSize * 8 / 1e9
	results["link_gbits"], results["link_by_hand_gbits"], results["link_throughput_ratio"] = gigabits/times["link_seconds"], gigabits/times["hand_seconds"], 1/times["link_ratio"]
	return nil
}

// linkByHand is `ip link add type vxlan`, an address and a route.
func linkByHand(here, there *linknet.Node) error {
	inTunnel := func(node *linknet.Node) netip.Addr {
		return netip.AddrFrom4([4]byte{192, 0, 2, node.Addresses[0].As4()[3]})
	}
	device := &netlink.Vxlan{LinkAttrs: netlink.NewLinkAttrs(), VxlanId: 1, Port: 4789, Learning: true, UDPCSum: true, SrcAddr: here.Addresses[0].AsSlice(), Group: there.Addresses[0].AsSlice()}
	device.Name, device.MTU = "vxlan0", 1450
	return errors.Join(here.Netlink.LinkAdd(device), here.Configure(device.Name, netip.PrefixFrom(inTunnel(here), 24)),
		here.Route(netip.PrefixFrom(there.Pod.Addresses[0], 24).Masked(), inTunnel(there)))
}

// transfer sends one TCP stream from pod to pod.
func transfer(from, to *linknet.Node) trial {
	return func(ctx context.Context) (time.Duration, error) {
		var listener net.Listener
		var sending net.Conn
		if err := to.Pod.Do(func() (err error) {
			listener, err = new(net.ListenConfig).Listen(ctx, "tcp", netip.AddrPortFrom(to.Pod.Addresses[0], 0).String())
			return err
		}); err != nil {
			return 0, err
		}
		defer listener.Close()
		if err := from.Pod.Do(func() (err error) {
			sending, err = (&net.Dialer{Timeout: 10 * time.Second}).DialContext(ctx, "tcp", listener.Addr().String())
			return err
		}); err != nil {
			return 0, err
		}
		defer sending.Close()
		receiving, err := listener.Accept()
		if err != nil {
			return 0, err
		}
		defer receiving.Close()
		start := time.Now()
		go func() {
			for block := make([]byte, 1<<20); ; {
				if _, err := sending.Write(block); err != nil {
					return
				}
			}
		}()
		err = receiving.SetDeadline(start.Add(time.Minute))
		for block, left := make([]byte, 1<<20), transferSize; left > 0 && err == nil; left -= len(block) {
			_, err = io.ReadFull(receiving, block)
		}
		return time.Since(start), err
	}
}
