package azure_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/network/armnetwork/v8"

	"github.com/kubenest-io/kubenest/internal/cloud"
	"github.com/kubenest-io/kubenest/test/cloudsim"
	sim "github.com/kubenest-io/kubenest/test/cloudsim/azure"
)

// story has Services come, move between the balancers, and go.
func story() [][]cloud.Service {
	web, closed := service("web", "dns-label-name=web"), from(service("closed", internal, denyRest), "10.0.0.0/8")
	return [][]cloud.Service{{web, closed}, {annotated(web, internal), closed}, {removed(web), removed(closed)}}
}

// census counts what exists, and what is not in working order.
func (w *world) census() string {
	var frontends, rules, unsettled int
	for _, b := range w.LoadBalancers() {
		frontends, rules = frontends+len(b.Properties.FrontendIPConfigurations), rules+len(b.Properties.LoadBalancingRules)
	}
	for _, state := range []string{"Failed", "Updating", "Deleting"} {
		unsettled += strings.Count(w.Snapshot(), `"`+state+`"`)
	}
	return fmt.Sprintf("%d public IPs, %d frontends, %d rules, %d security rules, %d unsettled", len(w.PublicIPs()), frontends, rules, len(w.SecurityRules()), unsettled)
}

func TestAFreshDriverConvergesWhateverBefellAnyWrite(t *testing.T) {
	const writes = 12
	want := []string{
		"1 public IPs, 2 frontends, 2 rules, 3 security rules, 0 unsettled",
		"0 public IPs, 2 frontends, 2 rules, 2 security rules, 0 unsettled",
		"0 public IPs, 0 frontends, 0 rules, 0 security rules, 0 unsettled",
	}
	for _, kind := range []cloudsim.FaultKind{"Kill", cloudsim.LoseReply, cloudsim.Fail, cloudsim.FailAsync} {
		t.Run(string(kind), func(t *testing.T) {
			c := newWorld(t).tenant("red")
			before := c.Snapshot()
			for nth := range int32(writes) {
				var seen atomic.Int32
				isNth := func(call cloudsim.Call) bool { return call.Write && seen.Add(1) == nth+1 }
				for i, step := range story() {
					ctx, kill := context.WithCancel(t.Context())
					if kind == "Kill" {
						c.Faults().AfterWrite(func(call cloudsim.Call) {
							if isNth(call) {
								kill()
							}
						})
					} else {
						c.Faults().Add(cloudsim.Fault{Kind: kind, Match: isNth})
					}
					earlier := seen.Load()
					c.balance(ctx, step...)
					kill()
					c.Faults().Clear()
					if earlier <= nth && nth < seen.Load() {
						c.restart().serve(step...)
					}
					equal(t, fmt.Sprintf("after step %d, with write %d disturbed", i, nth+1), c.census(), want[i])
				}
				equal(t, "the write was reached", seen.Load() > nth, true)
				equal(t, "account", c.Snapshot(), before)
			}
		})
	}
}

func TestALostReplyNeedsNoSecondCall(t *testing.T) {
	c := newWorld(t).tenant("red").listening()
	c.SetBehavior(sim.Behavior{IgnoreIfNoneMatch: true})
	for _, action := range []string{putIP, putBalancer, putGroup} {
		c.Faults().Add(cloudsim.Fault{Kind: cloudsim.LoseReply, Match: cloudsim.Actions(action), Times: 1})
	}
	c.answers(c.serve(service("web"))...)
	equal(t, "what exists", c.census(), "1 public IPs, 1 frontends, 1 rules, 1 security rules, 0 unsettled")
}

func TestAnOperationThatNeverEndsIsSuperseded(t *testing.T) {
	c := newWorld(t).tenant("red").listening()
	ctx, kill := context.WithCancel(t.Context())
	c.Faults().Add(cloudsim.Fault{Kind: cloudsim.SlowAsync, Match: cloudsim.Actions(putBalancer), Delay: time.Hour, Times: 1})
	c.Faults().AfterWrite(func(call cloudsim.Call) {
		if call.Action == putBalancer {
			kill()
		}
	})
	web := service("web")
	fails(t, c.balance(ctx, web)[0].Err, "canceled")
	c.answers(c.restart().serve(web)...)
}

func TestASupersededOperationIsRepeated(t *testing.T) {
	c := newWorld(t).tenant("red").listening()
	c.Faults().Add(cloudsim.Fault{Kind: cloudsim.SlowAsync, Match: cloudsim.Actions(putGroup), Delay: time.Hour, Times: 1})
	done := make(chan cloud.Outcome, 1)
	go func() { done <- c.try(service("web")) }()
	c.eventually("the rule under way", func() bool { return len(c.SecurityRules()) == 1 })
	c.editSecurityRules(func([]*armnetwork.SecurityRule) []*armnetwork.SecurityRule { return nil })
	outcome := <-done
	succeeds(t, outcome.Err)
	c.answers(outcome.Ingress[0].IP)
}

func TestMembersThatAWriteOfTheBalancerLosesAreWrittenToThePool(t *testing.T) {
	w := newWorld(t)
	c := w.tenant("red", w.intercept(func(r *http.Request) {
		if body, err := io.ReadAll(r.Body); err == nil {
			if strings.HasSuffix(r.URL.Path, "/loadBalancers/red") {
				body = bytes.ReplaceAll(body, []byte("loadBalancerBackendAddresses"), []byte("somethingThatAzurePassesOver"))
			}
			r.Body = io.NopCloser(bytes.NewReader(body))
		}
	})).listening()
	equal(t, "writes", c.writesOf(func() { c.answers(c.serve(service("web"))...) }), []string{putIP, putBalancer, putPool, putGroup})
}

func TestNothingIsMadeBeforeTheZonesAreKnown(t *testing.T) {
	c := newWorld(t).tenant("red")
	c.Faults().Add(cloudsim.Fault{Kind: cloudsim.Fail, Match: cloudsim.Actions("GET providers")})
	fails(t, c.Check(t.Context()), "providers_get")
	equal(t, "writes", c.writesOf(func() { fails(t, c.try(service("web")).Err, "providers_get") }), nil)
}

func TestAFailedPublicIPIsWrittenAgain(t *testing.T) {
	c := newWorld(t).tenant("red")
	web := service("web")
	c.serve(web)
	c.Faults().Add(cloudsim.Fault{Kind: cloudsim.FailAsync, Times: 1})
	fails(t, c.editPublicIP(func(*armnetwork.PublicIPAddress) {}), "InternalServerError")
	web = onPort(web, 1)
	fails(t, c.try(web).Err, "ReferencedResourceNotProvisioned")
	equal(t, "writes", c.writesOf(func() { c.serve(web) }), []string{putIP, putBalancer, putGroup})
}

func TestAServiceThatAzureRejectsBlocksNoOther(t *testing.T) {
	c := newWorld(t).tenant("red").listening()
	all := services(8)
	all[5] = annotated(all[5], "allowed-service-tags=NoSuchTag")
	for i, outcome := range c.balance(t.Context(), all...) {
		if i == 5 {
			fails(t, outcome.Err, "security_groups_create_or_update: SecurityRuleInvalidAddressPrefix: ")
			continue
		}
		succeeds(t, outcome.Err)
		c.answers(outcome.Ingress[0].IP)
	}
	groupWrites := slices.DeleteFunc(c.Journal().Writes(), func(call cloudsim.Call) bool { return call.Action != putGroup })
	equal(t, "writes to the security group", len(groupWrites), 7)
}

func TestAServicePastTheQuotaLeaksNoAddress(t *testing.T) {
	c := newWorld(t).tenant("red")
	c.SetQuotas(func(q *sim.Quotas) { q.Frontends = 2 })
	all := services(3)
	late := slices.IndexFunc(c.balance(t.Context(), all...), func(o cloud.Outcome) bool { return o.Err != nil })
	equal(t, "what exists", c.census(), "3 public IPs, 2 frontends, 2 rules, 2 security rules, 0 unsettled")
	c.restart().serve(removed(all[late]))
	equal(t, "what exists", c.census(), "2 public IPs, 2 frontends, 2 rules, 2 security rules, 0 unsettled")
}

func TestAServiceServesOnWhenItsPoolCannotBeWritten(t *testing.T) {
	c := newWorld(t).tenant("red")
	web := service("web")
	address := c.serve(web)[0]
	c.Faults().Add(cloudsim.Fault{Kind: cloudsim.Fail, Match: cloudsim.Actions(putPool), Times: 1})
	c.nodes = append(c.nodes, c.node("red-2"))
	outcome := c.try(web)
	fails(t, outcome.Err, "backend_address_pools_create_or_update")
	equal(t, "address", outcome.Ingress[0].IP, address)
	c.serve(web)
	equal(t, "members", len(c.poolMembers()), 2)
}

func TestThrottlingBlocksOneKindOfCall(t *testing.T) {
	for _, asDate := range []bool{false, true} {
		t.Run(fmt.Sprint("as a date: ", asDate), func(t *testing.T) {
			c := newWorld(t).tenant("red")
			c.SetBehavior(sim.Behavior{RetryAfterAsDate: asDate})
			c.Faults().Add(cloudsim.Fault{Kind: cloudsim.Throttle, Match: cloudsim.IsWrite, Delay: 30 * time.Minute, Times: 1})
			for range 2 {
				err := c.try(service("web")).Err
				if throttled, is := errors.AsType[*cloud.ThrottledError](err); !is || throttled.RetryAfter < 20*time.Minute || throttled.RetryAfter > 31*time.Minute {
					t.Errorf("got %#v, want to be told to wait for half an hour", err)
				}
			}
			equal(t, "writes", len(c.Journal().Writes()), 1)
			succeeds(t, c.Check(t.Context()))
		})
	}
}

func TestCallsResumeAfterThrottling(t *testing.T) {
	c := newWorld(t).tenant("red")
	c.Faults().Add(cloudsim.Fault{Kind: cloudsim.Throttle, Times: 1})
	fails(t, c.Check(t.Context()), "throttles the account's reads")
	c.eventually("a check pass", func() bool { return c.Check(t.Context()) == nil })
}

func TestOutsideEditsAreRepairedAfterForget(t *testing.T) {
	c := newWorld(t).tenant("red")
	web := service("web")
	c.serve(web)
	want := c.Snapshot()
	balancer := func(edit func(*armnetwork.LoadBalancerPropertiesFormat)) func() {
		return func() { c.editBalancer(func(b *armnetwork.LoadBalancer) { edit(b.Properties) }) }
	}
	type layout = armnetwork.LoadBalancerPropertiesFormat
	type rules = []*armnetwork.SecurityRule
	for name, edit := range map[string]func(){
		"a rule's port":   balancer(func(l *layout) { l.LoadBalancingRules[0].Properties.FrontendPort = new(int32(servicePort + 1)) }),
		"a probe's port":  balancer(func(l *layout) { l.Probes[0].Properties.Port = new(int32(1)) }),
		"no rules":        balancer(func(l *layout) { l.LoadBalancingRules = nil }),
		"an empty pool":   balancer(func(l *layout) { l.BackendAddressPools[0].Properties.LoadBalancerBackendAddresses = nil }),
		"balancer's tags": func() { c.editBalancer(func(b *armnetwork.LoadBalancer) { b.Tags = nil }) },
		"address's tags":  func() { succeeds(t, c.editPublicIP(func(ip *armnetwork.PublicIPAddress) { ip.Tags = nil })) },
		"no balancer": func() {
			succeeds(t, finish(c.sdk().NewLoadBalancersClient().BeginDelete(t.Context(), sim.ResourceGroup, "red", nil))(c.world))
		},
		"no security rule": func() { c.editSecurityRules(func(rules) rules { return nil }) },
		"a security rule's port": func() {
			c.editSecurityRules(func(all rules) rules { all[0].Properties.DestinationPortRange = new("22"); return all })
		},
	} {
		edit()
		equal(t, name+" made a difference", c.Snapshot() != want, true)
		c.Forget()
		c.serve(web)
		equal(t, "account after "+name, c.Snapshot(), want)
	}
	c.editSecurityRules(func(all rules) rules {
		all[0].Name, all[0].Properties.SourceAddressPrefix = new(strings.ToUpper(*all[0].Name)), new("INTERNET")
		return all
	})
	c.rests(web)
	c.serve(annotated(web, "shared-securityrule=true"))
	c.editSecurityRules(func(rules) rules { return nil })
	c.serve(removed(web))
	equal(t, "what exists", c.census(), "0 public IPs, 0 frontends, 0 rules, 0 security rules, 0 unsettled")
}
