package alibaba_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/aliyun/alibaba-cloud-sdk-go/sdk"
	"github.com/aliyun/alibaba-cloud-sdk-go/sdk/auth/credentials"
	sdkerrors "github.com/aliyun/alibaba-cloud-sdk-go/sdk/errors"
	"github.com/aliyun/alibaba-cloud-sdk-go/sdk/requests"
	"github.com/aliyun/alibaba-cloud-sdk-go/services/ecs"
	"github.com/aliyun/alibaba-cloud-sdk-go/services/slb"
	"github.com/aliyun/alibaba-cloud-sdk-go/services/vpc"
	"github.com/google/go-cmp/cmp"

	"github.com/kubenest-io/kubenest/test/cloudsim"
	"github.com/kubenest-io/kubenest/test/cloudsim/alibaba"
)

const slbVersion, vpcVersion, ecsVersion = "2014-05-15", "2016-04-28", "2014-05-26"

const speedup = 100

// account is a simulator with the SDK's clients for it.
type account struct {
	*alibaba.Sim
	t        *testing.T
	loopback *cloudsim.Loopback
	slb      *slb.Client
	vpc      *vpc.Client
	ecs      *ecs.Client
}

func newAccount(t *testing.T) *account {
	t.Helper()
	sim := alibaba.Start(t, cloudsim.Options{Speedup: speedup})
	a := &account{Sim: sim, t: t, loopback: sim.Network().(*cloudsim.Loopback)}
	a.signIn(sim.Credentials())
	return a
}

// roundTripper also hides a transport from the SDK, which would give it the environment's proxy.
type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func (a *account) signIn(key map[string][]byte) {
	a.slb, a.vpc, a.ecs = &slb.Client{}, &vpc.Client{}, &ecs.Client{}
	for _, client := range []*sdk.Client{&a.slb.Client, &a.vpc.Client, &a.ecs.Client} {
		credential := credentials.NewStsTokenCredential(string(key["accessKeyID"]), string(key["accessKeySecret"]), string(key["securityToken"]))
		config := sdk.NewConfig().WithScheme("HTTPS").WithAutoRetry(false).WithTimeout(time.Minute)
		if err := client.InitWithOptions(alibaba.Region, config, credential); err != nil {
			a.t.Fatal(err)
		}
		client.Domain = strings.TrimPrefix(a.URL(), "https://")
		client.SetTransport(roundTripper(a.HTTPClient().Transport.RoundTrip))
	}
}

// try makes a call through the SDK. line is an action and its parameters, as "Action Name=value Other=value".
func (a *account) try(line string) ([]byte, error) {
	words := strings.Fields(line)
	request := requests.NewCommonRequest()
	request.Method, request.Scheme, request.Domain, request.ApiName, request.Version = "POST", "https", a.slb.Domain, words[0], slbVersion
	switch {
	case strings.Contains(words[0], "Route"), strings.Contains(words[0], "Vpc"), strings.Contains(words[0], "VSwitch"):
		request.Version = vpcVersion
	case words[0] == "DescribeInstances", words[0] == "DescribeNetworkInterfaces":
		request.Version = ecsVersion
	}
	for _, word := range words[1:] {
		if name, value, _ := strings.Cut(word, "="); name == "Version" {
			request.Version = value
		} else {
			request.QueryParams[name] = value
		}
	}
	response, err := a.slb.ProcessCommonRequest(request)
	if err != nil {
		return nil, err
	}
	return response.GetHttpContentBytes(), nil
}

// read makes a call that must succeed, and decodes its reply into the SDK's type. It allows none of the conversions
// between strings and numbers that the SDK's decoder would hide.
func read[T any](a *account, format string, args ...any) T {
	a.t.Helper()
	var response T
	body, err := a.try(fmt.Sprintf(format, args...))
	if err == nil {
		err = json.Unmarshal(body, &response)
	}
	if err != nil {
		a.t.Fatalf("%s: %v", fmt.Sprintf(format, args...), err)
	}
	return response
}

func (a *account) do(format string, args ...any) {
	a.t.Helper()
	read[struct{}](a, format, args...)
}

// refuses requires a call to fail as "status code", and to change nothing.
func (a *account) refuses(want, format string, args ...any) {
	a.t.Helper()
	before, line := a.Snapshot(), fmt.Sprintf(format, args...)
	if _, err := a.try(line); outcome(err) != want {
		a.t.Errorf("%s: got %s, want %s (%v)", line, outcome(err), want, err)
	}
	equal(a.t, a.Snapshot(), before)
}

func outcome(err error) string {
	if refusal, ok := errors.AsType[*sdkerrors.ServerError](err); ok {
		return fmt.Sprint(refusal.HttpStatus(), " ", refusal.ErrorCode())
	}
	return fmt.Sprint(err)
}

func (a *account) balancer(parameters ...string) string {
	a.t.Helper()
	return read[slb.CreateLoadBalancerResponse](a, "CreateLoadBalancer %s", strings.Join(parameters, " ")).LoadBalancerId
}

func (a *account) group(balancer string, members ...string) string {
	a.t.Helper()
	return read[slb.CreateVServerGroupResponse](a, "CreateVServerGroup LoadBalancerId=%s BackendServers=%s", balancer, array(members...)).VServerGroupId
}

func (a *account) machine(name string) (id string, address netip.Addr) {
	address = a.loopback.NewHost()
	a.AddMachine(cloudsim.Machine{Name: name, Addresses: []netip.Addr{address}})
	return a.InstanceID(name), address
}

func (a *account) next(kind cloudsim.FaultKind, delay time.Duration) {
	a.Faults().Add(cloudsim.Fault{Kind: kind, Times: 1, Delay: delay})
}

func array(items ...string) string { return "[" + strings.Join(items, ",") + "]" }

func member(id string, port, weight int) string {
	return fmt.Sprintf(`{"ServerId":%q,"Port":%d,"Weight":%d}`, id, port, weight)
}

// repeated formats 1 to n.
func repeated(n int, format string) []string {
	items := make([]string, n)
	for i := range items {
		items[i] = fmt.Sprintf(format, i+1)
	}
	return items
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	addresses := cmp.Comparer(func(a, b netip.Addr) bool { return a == b })
	prefixes := cmp.Comparer(func(a, b netip.Prefix) bool { return a == b })
	if diff := cmp.Diff(want, got, addresses, prefixes); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}
