package alibaba_test

import (
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"

	sdkerrors "github.com/aliyun/alibaba-cloud-sdk-go/sdk/errors"
	"github.com/aliyun/alibaba-cloud-sdk-go/services/slb"

	"github.com/kubenest-io/kubenest/test/cloudsim"
)

func TestOnlyTheCurrentKeyIsAccepted(t *testing.T) {
	t.Parallel()
	a := newAccount(t)
	a.do("DescribeLoadBalancers")
	key := a.RotateCredentials()
	a.refuses("404 InvalidAccessKeyId.NotFound", "CreateLoadBalancer")
	a.signIn(key)
	a.do("DescribeLoadBalancers")
	key["accessKeySecret"] = []byte("wrong")
	a.signIn(key)
	a.refuses("400 SignatureDoesNotMatch", "CreateLoadBalancer")

	key = a.RotateToTemporaryCredentials()
	a.signIn(key)
	a.do("DescribeLoadBalancers")
	for token, want := range map[string]string{"": "400 MissingSecurityToken", "other": "400 InvalidSecurityToken.MismatchWithAccessKey"} {
		key["securityToken"] = []byte(token)
		a.signIn(key)
		a.refuses(want, "CreateLoadBalancer")
	}
}

func TestSignatureCoversAwkwardText(t *testing.T) {
	t.Parallel()
	a := newAccount(t)
	const value = "a b+c*d~e/f&g=h%i 标签"
	request := slb.CreateCreateLoadBalancerRequest()
	request.Tag = &[]slb.CreateLoadBalancerTag{{Key: "k", Value: value}}
	must(a.slb.CreateLoadBalancer(request))
	equal(t, a.Balancers()[0].Tags["k"], value)
}

func TestReplayedAndAlteredCallsAreRefused(t *testing.T) {
	t.Parallel()
	for want, before := range map[string]func(http.RoundTripper, *http.Request){
		"400 SignatureNonceUsed":    func(to http.RoundTripper, r *http.Request) { _ = must(to.RoundTrip(r.Clone(r.Context()))).Body.Close() }, //nolint:bodyclose // It is closed.
		"400 SignatureDoesNotMatch": func(_ http.RoundTripper, r *http.Request) { r.URL.RawQuery += "&PageSize=5" },
		"400 InvalidTimeStamp.Expired": func(_ http.RoundTripper, r *http.Request) {
			r.URL.RawQuery = strings.Replace(r.URL.RawQuery, "Timestamp=2", "Timestamp=1", 1)
		},
	} {
		a := newAccount(t)
		transport := a.HTTPClient().Transport
		a.slb.SetTransport(roundTripper(func(r *http.Request) (*http.Response, error) {
			before(transport, r)
			return transport.RoundTrip(r)
		}))
		a.refuses(want, "DescribeLoadBalancers")
	}
}

func TestUnknownThingsAreRefused(t *testing.T) {
	t.Parallel()
	a := newAccount(t)
	for line, want := range map[string]string{
		"MakeCoffee": "404 InvalidAction.NotFound",
		"DescribeLoadBalancers Version=" + vpcVersion:            "404 InvalidAction.NotFound",
		"DescribeLoadBalancers Version=2020-01-01":               "400 InvalidVersion",
		"DescribeLoadBalancers RegionId=cn-beijing":              "404 InvalidRegionId.NotFound",
		"CreateLoadBalancer Colour=red":                          "400 UnsupportedParameter",
		"CreateLoadBalancer Tag.0.Key=k":                         "400 UnsupportedParameter",
		"DeleteLoadBalancer":                                     "400 MissingParameter",
		"DeleteLoadBalancer LoadBalancerId=lb-x":                 "404 InvalidLoadBalancerId.NotFound",
		"DescribeLoadBalancerAttribute LoadBalancerId=lb-x":      "404 InvalidLoadBalancerId.NotFound",
		"DescribeVServerGroupAttribute VServerGroupId=rsp-x":     "404 InvalidParameter",
		"DescribeAccessControlListAttribute AclId=acl-x":         "400 AclNotExist",
		"DescribeRouteEntryList RouteTableId=vtb-x":              "404 InvalidRouteTableId.NotFound",
		"DescribeVpcAttribute VpcId=vpc-x":                       "404 InvalidVpcId.NotFound",
		"CreateLoadBalancer VSwitchId=vsw-x":                     "404 InvalidVSwitchId.NotFound",
		"CreateLoadBalancer ResourceGroupId=rg-x":                "404 InvalidResourceGroupId.NotFound",
		"UntagResources ResourceType=instance ResourceId.1=lb-x": "404 InvalidResourceId.NotFound",
	} {
		a.refuses(want, "%s", line)
	}
}

func TestFaultsAreWordedAsTheCloudWould(t *testing.T) {
	t.Parallel()
	a := newAccount(t)
	for want, fault := range map[string]cloudsim.Fault{
		"400 Throttling.User":           {Kind: cloudsim.Throttle},
		"503 ServiceUnavailable":        {Kind: cloudsim.Transient},
		"449 SystemBusy":                {Kind: cloudsim.Transient, Code: "SystemBusy"},
		"400 ServiceIsConfiguring":      {Kind: cloudsim.Transient, Code: "ServiceIsConfiguring"},
		"409 BackendServer.configuring": {Kind: cloudsim.Transient, Code: "BackendServer.configuring"},
		"403 Forbidden.RAM":             {Kind: cloudsim.Fail},
	} {
		fault.Times = 1
		a.Faults().Add(fault)
		a.refuses(want, "CreateLoadBalancer")
	}
	a.next(cloudsim.Throttle, 3*time.Second)
	_, err := a.slb.CreateLoadBalancer(slb.CreateCreateLoadBalancerRequest())
	refusal, ok := errors.AsType[*sdkerrors.ServerError](err)
	if !ok || refusal.RequestId() == "" || refusal.HostId() != a.slb.Domain || refusal.Message() == "" {
		t.Fatalf("the error body lacks a field: %v", err)
	}
	equal(t, refusal.RespHeaders["X-Ratelimit-User"], []string{"Remain:0,TimeLeft:3000"})
}

func TestClientTokenMakesALostReplyHarmless(t *testing.T) {
	t.Parallel()
	a := newAccount(t)
	a.next(cloudsim.LoseReply, 0)
	if _, err := a.try("CreateLoadBalancer ClientToken=one"); err == nil {
		t.Fatal("the reply was not lost")
	}
	first := a.Balancers()[0].ID
	equal(t, a.balancer("ClientToken=one"), first)
	equal(t, len(a.Balancers()), 1)
	a.refuses("400 LX_REQUEST_TOKEN_CONFLICT", "CreateLoadBalancer ClientToken=one LoadBalancerName=other")
	a.refuses("400 InvalidParameter", "CreateLoadBalancer ClientToken=%s", strings.Repeat("t", 65))

	a.do("DeleteLoadBalancer LoadBalancerId=%s", first)
	equal(t, a.balancer("ClientToken=one"), first)
	equal(t, len(a.Balancers()), 0)
}

func TestJournalTellsWritesFromReads(t *testing.T) {
	t.Parallel()
	a := newAccount(t)
	id := a.balancer()
	a.do("DescribeLoadBalancers")
	a.do("ListTagResources ResourceType=instance ResourceId.1=%s", id)
	a.refuses("400 MissingParameter", "SetLoadBalancerName LoadBalancerId=%s", id)
	var writes []string
	for _, call := range a.Journal().Writes() {
		writes = append(writes, call.String())
	}
	equal(t, writes, []string{"CreateLoadBalancer " + id + " 200", "SetLoadBalancerName " + id + " 400 MissingParameter"})
	equal(t, len(a.Journal().Calls()), 4)
}

func TestSnapshotShowsEveryChangeAndItsUndoing(t *testing.T) {
	t.Parallel()
	a := newAccount(t)
	server, _ := a.machine("m")
	lb := "LoadBalancerId=" + a.balancer()
	group := "VServerGroupId=" + a.group(a.Balancers()[0].ID)
	list := "AclId=" + a.AddAccessList()
	for _, c := range []struct{ change, undo, parameters string }{
		{"AddTags", "RemoveTags", lb + ` Tags=[{"TagKey":"k","TagValue":"v"}]`},
		{"CreateLoadBalancerTCPListener Bandwidth=-1 " + group, "DeleteLoadBalancerListener", lb + " ListenerPort=8080"},
		{"AddVServerGroupBackendServers", "RemoveVServerGroupBackendServers", group + " BackendServers=" + array(member(server, 80, 1))},
		{"AddAccessControlListEntry", "RemoveAccessControlListEntry", list + ` AclEntrys=[{"entry":"10.0.0.0/8"}]`},
		{"CreateRouteEntry", "DeleteRouteEntry", "RouteTableId=vtb-default DestinationCidrBlock=10.1.0.0/24 NextHopId=" + server},
	} {
		before := a.Snapshot()
		if a.do("%s %s", c.change, c.parameters); a.Snapshot() == before {
			t.Errorf("%s does not show", c.change)
		}
		a.do("%s %s", c.undo, c.parameters)
		equal(t, a.Snapshot(), before)
	}
}
