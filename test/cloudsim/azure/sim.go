// Package azure simulates Azure Resource Manager and its login service for the unmodified SDKs: one subscription in
// one region, whose load balancers forward real traffic.
//
// A call's Action in the journal is its method and the last type in its path, such as "PUT loadBalancers",
// "DELETE backendAddressPools" or "GET operations", with LIST for a GET of a collection. Its Resource is its path.
// Logins are not in the journal and meet no faults.
//
// A write shows at once, as Updating, and carries traffic only when its operation has succeeded. After a failed
// operation the resource shows what was written, as Failed, and traffic flows as before.
//
// Machines, their interfaces and the virtual network are read-only in the API. Inbound NAT rules and outbound rules
// are stored but carry nothing. Where Azure documents a refusal and not its code, the code here is a guess.
package azure

import (
	"cmp"
	"net/http"
	"net/netip"
	"sync"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/network/armnetwork/v8"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
	"github.com/kubenest-io/kubenest/test/cloudsim"
)

// What exists from the start.
const (
	TenantID       = "7e4a47d0-0000-4000-8000-000000000001"
	ClientID       = "c11e47d0-0000-4000-8000-000000000002"
	SubscriptionID = "5ab5c41b-0000-4000-8000-000000000003"
	Location       = "westeurope"
	ResourceGroup  = "kubenest"
	VirtualNetwork = "network"
	Subnet         = "machines"
	SecurityGroup  = "machines-nsg"
	RouteTable     = "machines-routes"
)

const (
	networkProvider  = "Microsoft.Network"
	computeProvider  = "Microsoft.Compute"
	subscriptionPath = "/subscriptions/" + SubscriptionID

	homeNetworkPath  = subscriptionPath + "/resourceGroups/" + ResourceGroup + "/providers/" + networkProvider
	virtualNetworkID = homeNetworkPath + "/virtualNetworks/" + VirtualNetwork
	securityGroupID  = homeNetworkPath + "/networkSecurityGroups/" + SecurityGroup
	routeTableID     = homeNetworkPath + "/routeTables/" + RouteTable
)

// Sim is a simulated subscription.
type Sim struct {
	*cloudsim.Core

	mu       sync.Mutex
	closed   bool
	behavior Behavior
	quotas   Quotas
	login    login
	versions map[string]bool

	groups      map[string]string
	subnets     []*subnet
	serviceTags map[string][]netip.Prefix
	machines    map[string]*machine
	// hosts has every address that a machine ever had, and the machine that has it now.
	hosts     map[netip.Addr]*machine
	nextIndex map[string]int

	balancers      *collection[armnetwork.LoadBalancer]
	publicIPs      *collection[armnetwork.PublicIPAddress]
	securityGroups *collection[armnetwork.SecurityGroup]
	routeTables    *collection[armnetwork.RouteTable]

	claimed     map[netip.Addr]bool
	lastClaimed map[netip.Prefix]netip.Addr

	operations map[string]*operation
	holds      int
	held       []func()
}

var _ cloudsim.Cloud = (*Sim)(nil)

// New starts a subscription. Its operations take 20 ms unless the options say otherwise.
func New(options cloudsim.Options) (*Sim, error) {
	options.AsyncDelay = cmp.Or(options.AsyncDelay, 20*time.Millisecond)
	core, err := cloudsim.NewCore(options)
	if err != nil {
		return nil, err
	}
	s := &Sim{
		Core: core, quotas: defaultQuotas, login: newLogin(), versions: map[string]bool{},
		groups:      map[string]string{ResourceGroup: ResourceGroup},
		subnets:     []*subnet{{name: Subnet, ranges: core.Network().Ranges()}},
		serviceTags: map[string][]netip.Prefix{},
		machines:    map[string]*machine{}, hosts: map[netip.Addr]*machine{}, nextIndex: map[string]int{},
		claimed: map[netip.Addr]bool{}, lastClaimed: map[netip.Prefix]netip.Addr{},
		operations: map[string]*operation{},
	}
	s.balancers, s.publicIPs, s.securityGroups, s.routeTables = newBalancers(s), newPublicIPs(s), newSecurityGroups(s), newRouteTables(s)
	if err := cmp.Or(
		s.securityGroups.seed(securityGroupID, &armnetwork.SecurityGroup{Location: new(Location)}),
		s.routeTables.seed(routeTableID, &armnetwork.RouteTable{Location: new(Location)}),
	); err != nil {
		_ = core.Close()
		return nil, err
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{tenant}/v2.0/.well-known/openid-configuration", s.serveDiscovery)
	mux.HandleFunc("POST /{tenant}/oauth2/v2.0/token", s.serveToken)
	mux.HandleFunc("/", s.serveManagement)
	core.Start(mux)
	return s, nil
}

// Start is New for a test, which closes the subscription when it ends. It takes at most one Options.
func Start(t testing.TB, options ...cloudsim.Options) *Sim {
	t.Helper()
	if len(options) > 1 {
		t.Fatalf("got %d sets of options for one subscription", len(options))
	}
	s, err := New(cmp.Or(options...))
	if err != nil {
		t.Fatalf("starting the simulated Azure: %v", err)
	}
	t.Cleanup(func() {
		if err := s.Close(); err != nil {
			t.Errorf("closing the simulated Azure: %v", err)
		}
	})
	return s
}

// Settings implements cloudsim.Cloud.
func (s *Sim) Settings() v1alpha1.CloudSettings {
	s.mu.Lock()
	defer s.mu.Unlock()
	account := &v1alpha1.AzureAccount{
		SubscriptionID: SubscriptionID, Location: Location, ResourceGroup: ResourceGroup,
		VirtualNetwork: v1alpha1.AzureResource{Name: VirtualNetwork}, Subnet: Subnet,
		SecurityGroup: v1alpha1.AzureResource{Name: SecurityGroup}, RouteTable: v1alpha1.AzureResource{Name: RouteTable},
		Endpoints: v1alpha1.AzureEndpoints{ResourceManager: v1alpha1.CloudEndpoint(s.URL()), Login: v1alpha1.CloudEndpoint(s.URL())},
	}
	if s.behavior.AzureStack {
		account.Cloud = "AzureStackCloud"
	}
	return v1alpha1.CloudSettings{
		Azure: account, CertificateAuthority: s.CABundle(), RateLimit: v1alpha1.CloudRateLimit{CallsPerSecond: 10000, Burst: 10000},
	}
}

// Close implements cloudsim.Cloud.
func (s *Sim) Close() error {
	s.mu.Lock()
	s.closed = true
	s.mu.Unlock()
	return s.Core.Close()
}
