package azure_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"sync"
	"sync/atomic"
	"testing"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubenest-io/kubenest/internal/cloud"
	"github.com/kubenest-io/kubenest/test/cloudsim"
	sim "github.com/kubenest-io/kubenest/test/cloudsim/azure"
)

func TestTheSameNameAndUIDInTwoClustersStayApart(t *testing.T) {
	w := newWorld(t)
	red, blue := w.tenant("red").listening(), w.tenant("red-a").listening()
	web := service("web")
	redAddress := red.serve(web)[0]
	before := w.Snapshot()
	blue.answers(blue.serve(web)...)
	blue.restart().serve(removed(web))
	succeeds(t, blue.Prune(t.Context(), nil))
	equal(t, "account", w.Snapshot(), before)
	red.answers(redAddress)
}

func TestAnyUIDGivesNamesOfItsOwn(t *testing.T) {
	c := newWorld(t).tenant("red")
	before, all := c.Snapshot(), services(5)
	for i, uid := range []types.UID{"../../loadBalancers/blue", "1", "2", "00000000-0000-4000-8000-000000000001", "00000000-0000-4000-8000-000000000002"} {
		all[i].UID = uid
	}
	c.serve(all[:4]...)
	c.refuses(all[4], "the same name in Azure as another's")
	c.serve(removed(all[4]))
	equal(t, "public IPs", len(c.PublicIPs()), 4)
	succeeds(t, c.restart().Prune(t.Context(), sets.New(all[0].UID)))
	equal(t, "writes for the one kept", c.writesOf(func() { c.serve(all[0]) }), nil)
	equal(t, "public IPs", len(c.PublicIPs()), 1)
	succeeds(t, c.Prune(t.Context(), nil))
	equal(t, "account", c.Snapshot(), before)
}

func TestAnotherClustersAddressIsNeverTaken(t *testing.T) {
	w := newWorld(t)
	borrowed, made := w.usersIP(sim.ResourceGroup, "static"), service("made")
	addresses := w.tenant("red", host).serve(made, pinned(service("borrowed"), borrowed), service("private", internal))
	for _, c := range []*cluster{w.tenant("host", host), w.tenant("blue", allowAddresses(append(addresses, "static", "red-"+markOf(made))...))} {
		for _, s := range []cloud.Service{
			pinned(service("web"), addresses[0]), pinned(service("web"), addresses[1]), pinned(service("web", internal), addresses[2]),
			service("web", "pip-name=static"), service("web", "pip-name=red-"+markOf(made)),
			service("web", "additional-public-ips="+addresses[0]), service("web", "additional-public-ips="+addresses[1]),
			service("web", "additional-public-ips="+addresses[2]),
		} {
			c.refuses(s, "belongs to another cluster")
		}
	}
}

func TestABalancerIsNotTakenForItsName(t *testing.T) {
	w := newWorld(t)
	w.usersBalancer("red")
	w.tenant("red-internal").serve(service("web"))
	c := w.tenant("red")
	c.refuses(service("web"), "is not this cluster's")
	c.refuses(service("web", internal), "is not this cluster's")
	equal(t, "writes", c.writesOf(func() { succeeds(t, c.Prune(t.Context(), nil)) }), nil)
}

func TestClustersThatWriteAtOnceLoseNothing(t *testing.T) {
	w := newWorld(t)
	var clusters []*cluster
	for i := range 5 {
		clusters = append(clusters, w.tenant(fmt.Sprint("cluster-", i), pods(fmt.Sprintf("10.%d.0.0/16", i))))
	}
	before := w.Snapshot()
	together := func(do func(*cluster) error) {
		var group sync.WaitGroup
		for _, c := range clusters {
			group.Go(func() { equal(t, "error", do(c), nil) })
		}
		group.Wait()
	}
	together(func(c *cluster) error { return c.try(service("web")).Err })
	together(func(c *cluster) error {
		_, err := c.Route(t.Context(), []cloud.Route{{Node: c.nodes[0], Destination: netip.PrefixFrom(c.config.Cluster.PodCIDRs[0].Addr(), 24)}})
		return err
	})
	equal(t, "security rules and routes", []int{len(w.SecurityRules()), len(w.Routes())}, []int{5, 5})
	together(func(c *cluster) error { return c.Prune(t.Context(), nil) })
	together(func(c *cluster) error { _, err := c.Route(t.Context(), nil); return err })
	equal(t, "account", w.Snapshot(), before)
}

func TestAWriteThatIsOvertakenIsPlannedAgain(t *testing.T) {
	w := newWorld(t)
	red, blue := w.tenant("red"), w.tenant("blue")
	blue.serve(service("first"))
	// Red's write is held on its way, until Blue has written.
	arrived, overtaken := make(chan struct{}), make(chan struct{})
	red.restart(w.intercept(func(r *http.Request) {
		if r.Method == http.MethodPut && r.URL.Path == sim.NetworkID(sim.ResourceGroup, "networkSecurityGroups", sim.SecurityGroup) {
			select {
			case arrived <- struct{}{}:
				<-overtaken
			case <-overtaken:
			}
		}
	}))
	var group sync.WaitGroup
	group.Go(func() { equal(t, "error", red.try(service("web")).Err, nil) })
	<-arrived
	blue.serve(service("second"))
	w.Journal().Reset()
	close(overtaken)
	group.Wait()
	equal(t, "answers", each(w.Journal().Writes(), func(c cloudsim.Call) int { return c.Status }), []int{412, 200})
	equal(t, "security rules", len(w.SecurityRules()), 3)
}

func TestAFrontendWithNoPropertiesIsNobodys(t *testing.T) {
	w := newWorld(t)
	static := w.usersIP(sim.ResourceGroup, "static")
	w.tenant("blue").serve(service("web"))
	all := []cloud.Service{service("made"), pinned(service("borrowed"), static), service("private", internal)}
	c := w.tenant("red", allowAddresses(static))
	addresses := c.serve(all...)
	const frontends = `"frontendIPConfigurations":[`
	var altered atomic.Int32
	c.restart(w.proxy(func(*http.Request) {}, func(answer *http.Response) error {
		defer answer.Body.Close()
		body, err := io.ReadAll(answer.Body)
		altered.Add(int32(bytes.Count(body, []byte(frontends))))
		answer.Body = io.NopCloser(bytes.NewReader(bytes.ReplaceAll(body, []byte(frontends), []byte(frontends+`{"name":"bare"},{},`))))
		answer.Header.Del("Content-Length")
		return err
	}))
	equal(t, "writes", c.writesOf(func() { equal(t, "addresses", c.serve(all...), addresses) }), nil)
	equal(t, "balancers with such a frontend", altered.Load(), 3)
}
