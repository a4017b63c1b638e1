package azure_test

import (
	"slices"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/network/armnetwork/v8"
	"k8s.io/utils/ptr"

	"github.com/kubenest-io/kubenest/internal/cloud"
	"github.com/kubenest-io/kubenest/internal/cloud/azure"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
	"github.com/kubenest-io/kubenest/test/cloudsim"
	sim "github.com/kubenest-io/kubenest/test/cloudsim/azure"
)

func TestZones(t *testing.T) {
	for name, test := range map[string]struct {
		behavior sim.Behavior
		edgeZone v1alpha1.AzureName
		want     []string
	}{
		"region":      {want: []string{"1", "2", "3"}},
		"no zones":    {behavior: sim.Behavior{NoZones: true}},
		"edge zone":   {edgeZone: "losangeles"},
		"Azure Stack": {behavior: sim.Behavior{AzureStack: true}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.SetBehavior(test.behavior)
			c := w.tenant("red", func(config *cloud.Config) { config.Settings.Azure.EdgeZone = test.edgeZone })
			succeeds(t, c.Check(t.Context()))
			equal(t, "instances", len(must(c.Instances(t.Context(), []cloud.Machine{c.nodes[0].Machine}))(t)), 1)
			c.serve(service("public"), service("private", internal))
			ip, private := w.PublicIPs()[0], w.LoadBalancers()[1]
			equal(t, "zones of the public IP", texts(ip.Zones), test.want)
			equal(t, "zones of the private frontend", texts(private.Properties.FrontendIPConfigurations[0].Zones), test.want)
			for _, location := range []*armnetwork.ExtendedLocation{ip.ExtendedLocation, private.ExtendedLocation} {
				equal(t, "edge zone", ptr.Deref(ptr.Deref(location, armnetwork.ExtendedLocation{}).Name, ""), string(test.edgeZone))
			}
			equal(t, "old API version", slices.Contains(w.APIVersions(), "2018-11-01"), test.behavior.AzureStack)
		})
	}
}

func TestZonesAreReadAgainAfterHalfAnHour(t *testing.T) {
	c := newWorld(t).tenant("red")
	zonesAfter := func(age time.Duration) []string {
		azure.AgeZones(c.Driver, age)
		c.Forget()
		web := service("web")
		c.serve(web)
		defer c.serve(removed(web))
		return texts(c.PublicIPs()[0].Zones)
	}
	c.SetBehavior(sim.Behavior{NoZones: true})
	succeeds(t, c.Check(t.Context()))
	c.SetBehavior(sim.Behavior{})
	equal(t, "zones after 25 minutes", zonesAfter(25*time.Minute), nil)
	equal(t, "zones after 31 minutes", zonesAfter(6*time.Minute), []string{"1", "2", "3"})
	c.Faults().Add(cloudsim.Fault{Kind: cloudsim.Fail, Match: cloudsim.Actions("GET providers")})
	equal(t, "zones when they cannot be read", zonesAfter(31*time.Minute), []string{"1", "2", "3"})
}
