package azure_test

import (
	"net/http"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/network/armnetwork/v8"

	"github.com/kubenest-io/kubenest/test/cloudsim/azure"
)

func TestInvalidSecurityRulesAreRefused(t *testing.T) {
	a := newAccount(t)
	sources := func(one string, many ...string) *armnetwork.SecurityRule {
		rule := allow("rule", 101, one, "*", "80")
		for _, source := range many {
			rule.Properties.SourceAddressPrefixes = append(rule.Properties.SourceAddressPrefixes, &source)
		}
		return rule
	}
	for _, c := range []struct {
		code string
		rule *armnetwork.SecurityRule
	}{
		{"SecurityRuleConflict", allow("rule", 100, "*", "*", "80")},
		{"SecurityRuleInvalidPriority", allow("rule", 99, "*", "*", "80")},
		{"SecurityRuleInvalidPriority", allow("rule", 4097, "*", "*", "80")},
		{"InvalidResourceName", allow("fd00::_64", 101, "*", "*", "80")},
		{"SecurityRuleInvalidPortRange", allow("rule", 101, "*", "*", "90-80")},
		{"ResourceCannotContainAddressPrefixesFromDifferentAddressFamilies", allow("rule", 101, "fd00::/64", "10.0.0.1", "80")},
		{"SecurityRuleInvalidAddressPrefix", sources("UnknownTag")},
		{"SecurityRuleInvalidAddressPrefix", sources("10.0.0.1/24")},
		{"SecurityRuleInvalidAddressPrefix", sources("", "Internet")},
		{"SecurityRuleParametersMissing", sources("")},
		{"SecurityRuleParameterCannotHaveBothSingularAndPlural", sources("*", "10.0.0.1")},
		{"OverlappingSubnetsNotPermittedInSecurityRule", sources("", "10.0.0.0/8", "10.1.0.0/16")},
	} {
		t.Run(c.code, func(t *testing.T) {
			refused(t, a.putSecurityRules(allow("first", 100, "*", "*", "1"), c.rule), http.StatusBadRequest, c.code)
		})
	}
}

func TestASecurityRuleCanBeWrittenOnItsOwn(t *testing.T) {
	a := newAccount(t)
	succeeds(t, a.AddSecurityRule("foreign", *allow("", 100, "*", "*", "22").Properties))
	outbound := allow("", 100, "*", "*", "22")
	outbound.Properties.Direction = new(armnetwork.SecurityRuleDirectionOutbound)
	must(finish(a.network.NewSecurityRulesClient().BeginCreateOrUpdate(a.ctx, group, azure.SecurityGroup, "out", *outbound, nil)))(t)
	equal(t, "rules", len(a.SecurityRules()), 2)

	groups := a.network.NewSecurityGroupsClient()
	equal(t, "default rules", len(must(groups.Get(a.ctx, group, azure.SecurityGroup, nil))(t).Properties.DefaultSecurityRules), 6)
	refused(t, failure(groups.BeginDelete(a.ctx, group, azure.SecurityGroup, nil)), http.StatusBadRequest, "InUseNetworkSecurityGroupCannotBeDeleted")
}
