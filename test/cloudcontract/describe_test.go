package cloudcontract

import (
	"encoding/json"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/network/armnetwork/v8"

	"github.com/kubenest-io/kubenest/test/cloudsim/alibaba"
	"github.com/kubenest-io/kubenest/test/cloudsim/azure"
)

var (
	// shared matches what all clusters of an account write to.
	shared = regexp.MustCompile(`(?i)^` + alibaba.RouteTableID + `$|/(` + azure.SecurityGroup + `|` + azure.RouteTable + `)$`)

	loopbackAddress = regexp.MustCompile(`127\.\d+\.\d+\.\d+`)
	loopbackBlock   = regexp.MustCompile(`(127\.|fd00:127:)\d+`)
)

// describe returns the account's state as sorted lines, without what differs between two good runs: the ids and
// addresses that the cloud chose, and the numbers of priorities. A duplicate is a repeated line.
func (s *story) describe() []string {
	owners := map[string]string{}
	for name, address := range addresses(s.all()) {
		owners[address] = "(address of " + name + ")"
	}
	var lines []string
	switch sim := s.account.sim.(type) {
	case *alibaba.Sim:
		lines = describeAlibaba(sim)
	case *azure.Sim:
		lines = describeAzure(sim)
	default:
		s.t.Fatalf("describe has no case for %T", sim)
	}
	for i, line := range lines {
		line = loopbackAddress.ReplaceAllStringFunc(line, func(address string) string {
			if owner := owners[address]; owner != "" {
				return owner
			}
			return address
		})
		lines[i] = loopbackBlock.ReplaceAllString(line, "${1}x")
	}
	slices.Sort(lines)
	return lines
}

// describeAlibaba puts names in the place of ids, so that it shows what refers to what.
func describeAlibaba(sim *alibaba.Sim) []string {
	var names []string
	for _, balancer := range sim.Balancers() {
		names = append(names, balancer.ID, balancer.Name)
		for _, group := range sim.Groups(balancer.ID) {
			names = append(names, group.ID, group.Name)
		}
	}
	for _, list := range sim.AccessLists() {
		names = append(names, list.ID, list.Name)
	}
	for _, route := range sim.Routes() {
		names = append(names, route.ID, route.Destination.String())
	}
	return strings.Split(strings.NewReplacer(names...).Replace(sim.Snapshot()), "\n")
}

func describeAzure(sim *azure.Sim) []string {
	var state any
	if err := json.Unmarshal([]byte(sim.Snapshot()), &state); err != nil {
		panic(err)
	}
	lines := flatten("", state)
	// All that matters of priorities is that no denial comes before an admission to the same target.
	rules := sim.SecurityRules()
	for _, deny := range rules {
		for _, allow := range rules {
			if *deny.Properties.Access == "Deny" && *allow.Properties.Access == "Allow" &&
				*deny.Properties.Priority < *allow.Properties.Priority && reflect.DeepEqual(target(deny.Properties), target(allow.Properties)) {
				lines = append(lines, *deny.Name+" hides "+*allow.Name)
			}
		}
	}
	return lines
}

func target(rule *armnetwork.SecurityRulePropertiesFormat) armnetwork.SecurityRulePropertiesFormat {
	return armnetwork.SecurityRulePropertiesFormat{
		Protocol: rule.Protocol, DestinationPortRange: rule.DestinationPortRange,
		DestinationAddressPrefix: rule.DestinationAddressPrefix, DestinationAddressPrefixes: rule.DestinationAddressPrefixes,
	}
}

// flatten returns a line for each value in decoded JSON. A resource's lines start with its id.
func flatten(path string, node any) (lines []string) {
	switch node := node.(type) {
	case map[string]any:
		if id, named := node["id"].(string); named && node["name"] != nil {
			_, path, _ = strings.Cut(id, "/providers/")
		}
		for name, field := range node {
			if name != "priority" {
				lines = append(lines, flatten(path+" "+name, field)...)
			}
		}
	case []any:
		for _, item := range node {
			lines = append(lines, flatten(path, item)...)
		}
	default:
		lines = []string{fmt.Sprint(path, " = ", node)}
	}
	return lines
}
