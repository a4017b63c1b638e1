//go:build lab

package e2e

import (
	"fmt"
	"net"
	"regexp"
	"strings"
	"testing"
	"time"
)

const rootCluster = "clusters.kosmos.io/kosmos-control-cluster"

// linkStory has the root and the member, each with a Deployment and a dual-stack Service of its own name.
type linkStory struct {
	member
	sides map[string]cluster
}

func newLinkStory(t *testing.T) linkStory {
	t.Helper()
	s := linkStory{member: openMember(t)}
	s.name, s.sides = "east", map[string]cluster{"root": host, "member": s.cluster}
	t.Cleanup(func() {
		host.kubectl(t, "patch", rootCluster, "--type=merge", "-p", "spec: {clusterLinkOptions: null}")
	})
	for name, c := range s.sides {
		t.Cleanup(func() { c.kubectl(t, "delete", "deployment,service", name, "--ignore-not-found", "--wait=false") })
		c.serve(t, "default", name, map[string]string{"root": "n3", "member": "n2"}[name])
		c.kubectl(t, "patch", "service", name, "-p", "spec: {ipFamilyPolicy: RequireDualStack}")
		c.kubectl(t, "exec", "deployment/"+name, "--", "sh", "-c", "head -c 1000000 /dev/zero > /tmp/www/large")
	}
	return s
}

func (s linkStory) linked(t *testing.T) {
	t.Helper()
	host.prints(t, "Linked with east", "get", rootCluster, "-o", `jsonpath={.status.conditions[?(@.type=="LinkReady")].message}`)
	host.await(t, "condition=LinkReady", rootCluster, "clusters.kosmos.io/east")
}

// urls are those of a side's pod and Service, in both families.
func (s linkStory) urls(t *testing.T, side string) (urls []string) {
	t.Helper()
	for port, addresses := range map[string]string{
		"8080": s.sides[side].kubectl(t, "get", "pods", "-l", "app="+side, "-o", "jsonpath={.items[*].status.podIPs[*].ip}"),
		"80":   s.sides[side].kubectl(t, "get", "service", side, "-o", "jsonpath={.spec.clusterIPs[*]}"),
	} {
		for address := range strings.FieldsSeq(addresses) {
			urls = append(urls, "http://"+net.JoinHostPort(address, port))
		}
	}
	if len(urls) != 4 {
		t.Fatalf("the %s has the addresses %v", side, urls)
	}
	return urls
}

// allReach gets a large file each way. global turns a side's address into the one that the other knows.
func (s linkStory) allReach(t *testing.T, global map[string]*strings.Replacer) {
	t.Helper()
	for from, to := range map[string]string{"root": "member", "member": "root"} {
		for _, url := range s.urls(t, to) {
			if global != nil {
				url = global[to].Replace(url)
			}
			s.sides[from].prints(t, "hello from "+to+"\n1000000", "exec", "deployment/"+from, "--", "sh", "-c", `timeout 5 wget -q -O- "$0" && timeout 5 wget -q -O- "$0/large" | wc -c`, url)
		}
	}
}

func (s linkStory) check(protocol string, flags ...string) (string, error) {
	return try("", "kosmosctl", append([]string{"check", "--protocol", protocol, "--pod-wait-time=90"}, flags...)...)
}

// checks tries all three nodes of the root with both of the member's, in both families.
func (s linkStory) checks(t *testing.T, protocol string, flags ...string) {
	t.Helper()
	if table := must(s.check(protocol, flags...))(t); strings.Count(table, "✓") != 12 {
		t.Errorf("the check prints:\n%s", table)
	}
}

func wantTunnels(t *testing.T, want bool, machines ...string) {
	t.Helper()
	for _, machine := range machines {
		soon(t, fmt.Sprint("the tunnels of ", machine, " are ", want), func() error {
			all, err := tryOn(machine, "sh", "-c", "ip link; ip rule; ip -6 rule; ip route show table all; nft list tables")
			found := regexp.MustCompile(`vx-(bridge|local)|\b487[67]\b|clusterlink`).FindAllString(all, -1)
			return expect(err == nil && len(found) > 0 == want, "it has %v (%v)", found, err)
		})
	}
}

func linkStatus(t *testing.T, cluster, field string) string {
	t.Helper()
	return host.kubectl(t, "get", cluster, "-o", "jsonpath={.status.clusterLinkStatus."+field+"}")
}

func TestLongMemberLink(t *testing.T) {
	s := newLinkStory(t)
	wantIn(t, kosmosctl(t, "analysis", "cluster", "--kubeconfig", s.kubeconfig), "10.220.0.0/16, fd00:10:220::/56", "10.221.0.0/16", "nftables", "IPv4 and IPv6", "to: kosmos-control-cluster")
	installModule(t, "all", "clusterTree.multiClusterService=true")
	s.member = joinMember(t, "east", "--enable-all")
	s.linked(t)

	step(t, "through gateways, pods reach pods and Services", func(t *testing.T) {
		s.allReach(t, nil)
		s.checks(t, "udp", "--dst-kubeconfig", s.kubeconfig)
		s.checks(t, "tcp", "--src-kubeconfig", s.kubeconfig, "--host-network")
	})
	step(t, "a root Service answers from a pod on a leaf, also by its multi-cluster name", s.servesFromLeaf)
	step(t, "restarting the agents and the manager drops no packet and writes nothing", s.restartsQuietly)
	step(t, "check names the hop that fails", func(t *testing.T) {
		on(t, "m2", "nft", "add table inet wall { chain input { type filter hook input priority -10; udp dport 4876 drop; }; }")
		defer on(t, "m2", "nft", "delete table inet wall")
		_, err := s.check("tcp", "--dst-kubeconfig", s.kubeconfig, "--src-node=n1", "--dst-node=m1")
		wantRefusal(t, err, "1 of 2 ways fail", "the hop kosmos-control-cluster/"+linkStatus(t, rootCluster, "gateway")+" → east/n2 gets no answer", "UDP port 4876")
	})
	step(t, "drift is repaired", func(t *testing.T) {
		on(t, "m2", "sh", "-ec", "ip link del vx-bridge; nft delete table inet kubenest-clusterlink; ip -6 route flush table 4876")
		s.allReach(t, nil)
	})
	step(t, "traffic resumes after the loss of a gateway", s.failsOver)
	step(t, "directly, pods reach pods and Services", func(t *testing.T) {
		kosmosctl(t, "install", "--module", "clusterlink", "--network-type", "p2p")
		kosmosctl(t, s.command("join", "--network-type", "p2p")...)
		s.linked(t)
		wantIn(t, on(t, "n1", "ip", "link"), "vx-bridge-6")
		s.allReach(t, nil)
		s.checks(t, "udp", "--src-kubeconfig", s.kubeconfig)
	})
	step(t, "a machine loses its tunnels while a tenant has it", func(t *testing.T) {
		space := newSpace(t, "link")
		space.apply(t, "guest", "promotePolicies: [{nodeCount: 1}]")
		space.ready(t, "guest")
		wantTunnels(t, false, "n2")
		s.allReach(t, nil)
		kosmosctl(t, "delete", "vc", "guest", "-n", space.name)
		wantTunnels(t, true, "n2")
	})
	step(t, "enable: false and unjoin remove every trace", s.leaves)
}

func (s linkStory) servesFromLeaf(t *testing.T) {
	kosmosctl(t, "install", "--module", "coredns")
	t.Cleanup(func() {
		host.kubectl(t, "delete", "deployment,service,serviceexport", "afar", "--ignore-not-found", "--cascade=foreground")
	})
	must(host.try(fmt.Sprintf(`
apiVersion: apps/v1
kind: Deployment
metadata: {name: afar}
spec:
  selector: {matchLabels: {app: afar}}
  template:
    metadata: {labels: {app: afar}}
    spec:
      terminationGracePeriodSeconds: 1
      nodeSelector: {kosmos.io/node: "true"}
      tolerations: [{key: kosmos.io/node, operator: Exists}]
      containers:
        - {name: web, image: %s, command: [sh, -c, 'mkdir /tmp/www; echo hello from afar > /tmp/www/index.html; exec httpd -f -p 8080 -h /tmp/www']}
`, busybox), "apply", "-f", "-"))(t)
	host.kubectl(t, "expose", "deployment", "afar", "--port=80", "--target-port=8080")
	host.fetch(t, "root", "http://afar", "afar")

	kosmosctl(t, "export", "service", "afar")
	kosmosctl(t, "import", "service", "afar", "--to-leafcluster", s.name)
	defer s.kubectl(t, "delete", "serviceimport", "afar")
	host.await(t, "condition=DNSReady", "clusters.kosmos.io/east")
	// Otherwise the kubelet and CoreDNS would take two minutes to notice.
	s.kubectl(t, "-n", "kube-system", "rollout", "restart", "deployment/coredns")
	s.fetch(t, "member", "http://afar.default.svc.clusterset.local", "afar")
	_, err := s.try("", "exec", "deployment/member", "--", "nslookup", "member.default.svc.clusterset.local")
	wantRefusal(t, err, "NXDOMAIN")
}

// ping has a root pod ping the member's, 20 times a second, while something is done. It returns how many were lost.
func (s linkStory) ping(t *testing.T, meanwhile func()) (lost int) {
	t.Helper()
	target := s.kubectl(t, "get", "pods", "-l", "app=member", "-o", "jsonpath={.items[0].status.podIP}")
	inPod := func(script string) string {
		return host.kubectl(t, "exec", "deployment/root", "--", "sh", "-c", script, target)
	}
	answered := func() {
		before := inPod("wc -l < /tmp/pings")
		soon(t, "pings are answered", func() error { return expect(inPod("wc -l < /tmp/pings") != before, "none is") })
	}
	inPod(`ping -i 0.05 "$0" > /tmp/pings 2>&1 < /dev/null & echo $! > /tmp/ping.pid`)
	answered()
	meanwhile()
	answered()
	answers := regexp.MustCompile(`seq=(\d+)`).FindAllStringSubmatch(inPod("kill $(cat /tmp/ping.pid); cat /tmp/pings"), -1)
	var last int
	must(fmt.Sscan(answers[len(answers)-1][1], &last))(t)
	return last + 1 - len(answers)
}

func (s linkStory) restartsQuietly(t *testing.T) {
	versions := func() string {
		return host.kubectl(t, "get", "nodeconfigs,clusternodes", "-o", "jsonpath={.items[*].metadata.resourceVersion}")
	}
	before := versions()
	lost := s.ping(t, func() {
		host.kubectl(t, "-n", "kosmos-system", "delete", "pods", "-l", "app in (clusterlink-agent,clusterlink-network-manager)")
		s.kubectl(t, "-n", "kosmos-system", "delete", "pods", "-l", "app=clusterlink-agent")
		host.kubectl(t, "-n", "kosmos-system", "rollout", "status", "deployment/clusterlink-network-manager")
		for _, c := range s.sides {
			c.kubectl(t, "-n", "kosmos-system", "rollout", "status", "daemonset/clusterlink-agent")
		}
		time.Sleep(6 * time.Second) // Time for a pass of each agent.
	})
	if after := versions(); lost > 0 || after != before {
		t.Errorf("%d pings were lost, and the versions went from %s to %s", lost, before, after)
	}
}

func (s linkStory) failsOver(t *testing.T) {
	gateway := linkStatus(t, rootCluster, "gateway")
	if gateway != "n2" {
		t.Fatalf("the gateway is %s, which the story needs", gateway)
	}
	machine := must(theLab.Machine(gateway))(t)
	lost := s.ping(t, func() {
		check(t, machine.Kill(t.Context()))
		host.await(t, "jsonpath={.status.clusterLinkStatus.gateway}=n3", rootCluster)
		// So it is the standby that has noticed, and not Kubernetes.
		wantIn(t, host.kubectl(t, "get", "clusternode", "n2.kosmos-control-cluster", "-o", "jsonpath={.status.ready}"), "true")
	})
	t.Logf("traffic stopped for %.1f s", float64(lost)/20)
	s.allReach(t, nil)
	check(t, machine.Boot(t.Context()))
	wantTunnels(t, true, gateway)
	s.linked(t)
	if now := linkStatus(t, rootCluster, "gateway"); now != "n3" {
		t.Errorf("the gateway has gone on to %s", now)
	}
}

func (s linkStory) leaves(t *testing.T) {
	nothingLeft := func() {
		wantTunnels(t, false, "n1", "n2", "n3", "m1", "m2")
		s.prints(t, "", "get", "crd/nodeconfigs.kosmos.io", "clusterrole/clusterlink-agent", "clusterrolebinding/clusterlink-agent", "--ignore-not-found")
		s.prints(t, "", "-n", "kosmos-system", "get", "daemonset,serviceaccount", "clusterlink-agent", "--ignore-not-found")
		host.prints(t, "", "get", "nodeconfigs,clusternodes", "-l", "kosmos.io/cluster=east", "-o", "name")
		if corefile := s.kubectl(t, "-n", "kube-system", "get", "configmap", "coredns", "-o", "yaml"); strings.Contains(corefile, "clusterset") {
			t.Errorf("the zone stays:\n%s", corefile)
		}
	}
	host.kubectl(t, "patch", "clusters.kosmos.io", "east", "--type=merge", "-p", "spec: {clusterLinkOptions: {enable: false}}")
	nothingLeft()
	kosmosctl(t, s.command("join", "--enable-link")...)
	s.allReach(t, nil)
	kosmosctl(t, s.command("unjoin")...)
	nothingLeft()
	kosmosctl(t, "uninstall", "--module", "clusterlink")
	host.prints(t, "", "get", "nodeconfigs,clusternodes", "-o", "name")
	host.prints(t, "", "-n", "kosmos-system", "get", "daemonset/clusterlink-agent", "configmap/clusterlink-dns", "--ignore-not-found")
}

// TestLongSameRanges needs a member that has the host's pod and Service ranges.
func TestLongSameRanges(t *testing.T) {
	s := newLinkStory(t)
	installModule(t, "all", "clusterTree.multiClusterService=true")
	_, err := try("", "kosmosctl", "analysis", "cluster", "--name", "east", "--kubeconfig", s.kubeconfig)
	wantRefusal(t, err, "of east overlaps", "of kosmos-control-cluster")
	_, err = try("", "kosmosctl", s.command("join", "--enable-all")...)
	wantRefusal(t, err, "10.244.0.0/16 of east overlaps 10.244.0.0/16 of kosmos-control-cluster", "globalCIDRsMap")
	wantTunnels(t, false, "n1", "m1")

	const own = "10.244.0.0/16=10.%[1]d.0.0/16,10.96.0.0/12=1%[1]d.96.0.0/12,FD00:10:244:0::/56=fd%[1]d:10:244::/56,fd00:10:96::/112=fd%[1]d:10:96::/112"
	global := map[string]*strings.Replacer{}
	for side, n := range map[string]int{"root": 11, "member": 12} {
		global[side] = strings.NewReplacer("/10.244.", fmt.Sprintf("/10.%d.", n), "/10.", fmt.Sprintf("/1%d.", n), "fd00:", fmt.Sprintf("fd%d:", n))
	}
	for _, mode := range []string{"gateway", "p2p"} {
		step(t, mode, func(t *testing.T) {
			kosmosctl(t, "install", "--module", "clusterlink", "--network-type", mode, "--global-cidr", fmt.Sprintf(own, 11))
			kosmosctl(t, s.command("join", "--network-type", mode, "--global-cidr", fmt.Sprintf(own, 12))...)
			s.linked(t)
			s.allReach(t, global)
			s.checks(t, "udp", "--dst-kubeconfig", s.kubeconfig)
		})
	}
	step(t, "a root Service answers from a pod on a leaf", s.servesFromLeaf)
	kosmosctl(t, s.command("unjoin")...)
}
