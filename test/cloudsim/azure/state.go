package azure

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/compute/armcompute/v9"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/network/armnetwork/v8"
)

// LoadBalancers returns copies of the balancers of all resource groups, by id, as a GET would show them.
func (s *Sim) LoadBalancers() []*armnetwork.LoadBalancer { return s.balancers.copies("") }

// PublicIPs returns copies of the public IPs of all resource groups, by id, as a GET would show them.
func (s *Sim) PublicIPs() []*armnetwork.PublicIPAddress { return s.publicIPs.copies("") }

// SecurityRules returns copies of the rules of the machines' security group, without the default ones.
func (s *Sim) SecurityRules() []*armnetwork.SecurityRule {
	return s.securityGroups.copies(securityGroupID)[0].Properties.SecurityRules
}

// Routes returns copies of the routes of the machines' table.
func (s *Sim) Routes() []*armnetwork.Route {
	return s.routeTables.copies(routeTableID)[0].Properties.Routes
}

func (c *collection[T]) copies(prefix string) []*T {
	c.sim.mu.Lock()
	defer c.sim.mu.Unlock()
	views := c.views(prefix)
	for i, view := range views {
		views[i] = clone(view)
	}
	return views
}

// Snapshot implements cloudsim.Cloud.
func (s *Sim) Snapshot() string {
	s.mu.Lock()
	machines := s.machinesUnder("")
	state := map[string]any{
		"resourceGroups":        slices.Collect(maps.Values(s.groups)),
		"virtualNetwork":        s.virtualNetwork(),
		"virtualMachines":       each(machines, func(m *machine) *armcompute.VirtualMachine { return s.virtualMachine(m, true) }),
		"networkInterfaces":     each(machines, (*machine).networkInterface),
		"loadBalancers":         s.balancers.views(""),
		"publicIPAddresses":     s.publicIPs.views(""),
		"networkSecurityGroups": s.securityGroups.views(""),
		"routeTables":           s.routeTables.views(""),
	}
	plain := clone(&state)
	s.mu.Unlock()
	settle(*plain)
	var text bytes.Buffer
	_ = json.Indent(&text, encode(plain), "", "  ")
	return text.String()
}

// settle takes out of decoded JSON what differs between two equal states: etags, guids, empty tags and the order of lists.
func settle(node any) {
	switch node := node.(type) {
	case map[string]any:
		delete(node, "etag")
		delete(node, "resourceGuid")
		delete(node, "defaultSecurityRules")
		for name, field := range node {
			if name != "tags" {
				settle(field)
			} else if tags, _ := field.(map[string]any); len(tags) == 0 {
				delete(node, name)
			}
		}
	case []any:
		for _, item := range node {
			settle(item)
		}
		slices.SortFunc(node, func(a, b any) int { return bytes.Compare(encode(a), encode(b)) })
	}
}
