package alibaba_test

import (
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubenest-io/kubenest/test/cloudsim"
)

func TestSourceRangesShutOthersOut(t *testing.T) {
	c, s := newWorld(t, withTraffic).host("blue", 1), newService("web")
	c.answerAt(c.nodes[0].Addresses[0], nodePort, "node")
	s.Spec.LoadBalancerSourceRanges = []string{" " + c.network.Outsider(1).String() + "/32 ", "2001:db8::/32"}
	c.sync(s)
	c.answers("tcp", s, "node")
	equal(t, c.ask(2, "tcp", s), "")
	c.rests(s)

	c.edit(`AddAccessControlListEntry AclId=%s AclEntrys=[{"entry":"%s/32"}]`, c.AccessLists()[0].ID, c.network.Outsider(2))
	c.Forget()
	c.sync(s)
	equal(t, c.ask(2, "tcp", s), "")

	s.Spec.LoadBalancerSourceRanges = append(s.Spec.LoadBalancerSourceRanges, "0.0.0.0/0")
	c.sync(s)
	c.eventually("the other client to be admitted", func() bool { return c.ask(2, "tcp", s) == "node" })
	equal(t, c.AccessLists(), nil)

	s.Spec.LoadBalancerSourceRanges = nil
	annotate(s, corev1.AnnotationLoadBalancerSourceRangesKey+"="+c.network.Outsider(1).String()+"/32,")
	c.sync(s)
	c.answers("tcp", s, "node")
	equal(t, c.ask(2, "tcp", s), "")
}

func TestSourceRangesAreNeverOpenInBetween(t *testing.T) {
	c, s := newWorld(t).host("blue", 1), newService("web")
	var open atomic.Bool
	c.Faults().AfterWrite(func(cloudsim.Call) {
		lists := c.AccessLists()
		for _, l := range c.Listeners(c.Balancers()[0].ID) {
			open.CompareAndSwap(false, l.AccessListStatus != "on" || l.AccessListType != "white" || len(lists[0].Entries) == 0)
		}
	})
	for _, want := range [][]string{ranges(0, 1), ranges(1, 1), ranges(0, 300), ranges(300, 300), ranges(590, 20)} {
		s.Spec.LoadBalancerSourceRanges = want
		addPort(s, corev1.ProtocolTCP, webPort+int32(len(s.Spec.Ports)), nodePort)
		c.sync(s)
		var got []string
		for _, entry := range c.AccessLists()[0].Entries {
			got = append(got, entry.Range.String())
		}
		equal(t, got, want)
		c.rests(s)
	}
	equal(t, open.Load(), false)
}
