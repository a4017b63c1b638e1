package azure

import (
	"cmp"
	"maps"
	"math"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/resources/armresources/v3"

	"github.com/kubenest-io/kubenest/test/cloudsim"
)

func (s *Sim) serveManagement(w http.ResponseWriter, httpRequest *http.Request) {
	r, err := readRequest(httpRequest)
	if err != nil {
		panic(http.ErrAbortHandler) // The client has gone.
	}
	s.Serve(w, httpRequest, r.call(), s.refuseForFault, func(async cloudsim.Async) reply {
		s.mu.Lock()
		defer s.mu.Unlock()
		r.async = async
		if err := s.login.authenticate(r.header); err != nil {
			answer := err.reply()
			answer.Header.Set("WWW-Authenticate", `Bearer authorization_uri="`+r.origin+"/"+TenantID+`", error="invalid_token"`)
			return answer
		}
		if !r.wellFormed {
			return unknownPath(r)
		}
		if err := s.admitCall(r); err != nil {
			return err.reply()
		}
		return s.route(r)
	})
}

func (s *Sim) refuseForFault(fault cloudsim.Fault) reply {
	switch fault.Kind {
	case cloudsim.Throttle:
		answer := refuse(http.StatusTooManyRequests, cmp.Or(fault.Code, "TooManyRequests"), "The request is being throttled.").reply()
		s.mu.Lock()
		defer s.mu.Unlock()
		wait := cmp.Or(fault.Delay, 10*time.Millisecond)
		if s.behavior.RetryAfterAsDate {
			answer.Header.Set("Retry-After", time.Now().Add(wait+time.Second).UTC().Format(http.TimeFormat))
			return answer
		}
		answer.Header.Set("Retry-After", strconv.Itoa(int(math.Ceil(wait.Seconds()))))
		if wait%time.Second != 0 {
			answer.Header.Set("Retry-After-Ms", strconv.FormatInt(wait.Milliseconds(), 10))
		}
		return answer
	case cloudsim.Transient:
		return refuse(http.StatusServiceUnavailable, cmp.Or(fault.Code, "ServiceUnavailable"), "The service is unavailable. Try again later.").reply()
	default:
		return invalid(cmp.Or(fault.Code, "BadRequest"), "The request was refused.").reply()
	}
}

func (s *Sim) admitCall(r *request) *refusal {
	version := r.query.Get("api-version")
	if version == "" {
		return invalid("MissingApiVersionParameter", "The api-version query parameter is required for all requests.")
	}
	s.versions[version] = true
	current, stack := apiVersions(r)
	_, dateErr := time.Parse(time.DateOnly, version)
	switch {
	case s.behavior.AzureStack && (dateErr != nil || version > stack):
		return invalid("NoRegisteredProviderFound", "API version %q is not supported. The latest is %s.", version, stack)
	case !s.behavior.AzureStack && version != current:
		return invalid("InvalidApiVersionParameter", "API version %q is not supported. Use %s.", version, current)
	case key(r.subscription) != SubscriptionID:
		return refuse(http.StatusNotFound, "SubscriptionNotFound", "The subscription %q could not be found.", r.subscription)
	case r.group == "":
		r.scope = subscriptionPath
	case s.groups[key(r.group)] == "":
		return refuse(http.StatusNotFound, "ResourceGroupNotFound", "Resource group %q could not be found.", r.group)
	default:
		r.scope = groupID(s.groups[key(r.group)])
	}
	return nil
}

// apiVersions gives the version that the SDKs send for a path, and the latest of Azure Stack Hub's hybrid profile.
func apiVersions(r *request) (current, stack string) {
	switch {
	case len(r.names) == 0:
		return "2025-04-01", "2019-10-01"
	case key(r.provider) != key(computeProvider):
		return "2025-03-01", "2018-11-01"
	case slices.ContainsFunc(r.names, func(name string) bool { return key(name) == "networkinterfaces" }):
		return "2018-10-01", "2018-11-01"
	}
	return "2026-04-01", "2020-06-01"
}

// APIVersions lists the versions that calls have asked for.
func (s *Sim) APIVersions() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Sorted(maps.Keys(s.versions))
}

func (s *Sim) route(r *request) reply {
	if len(r.names) == 0 {
		return s.serveScope(r)
	}
	typ, names := key(r.provider+"/"+r.names[0]), r.names[1:]
	if typ == "microsoft.network/locations" && r.group == "" {
		return s.serveOperation(r, names)
	}
	serve, known := map[string]func(*request, []string) reply{
		"microsoft.network/loadbalancers":           s.balancers.serve,
		"microsoft.network/publicipaddresses":       s.publicIPs.serve,
		"microsoft.network/networksecuritygroups":   s.securityGroups.serve,
		"microsoft.network/routetables":             s.routeTables.serve,
		"microsoft.network/virtualnetworks":         s.serveVirtualNetworks,
		"microsoft.network/networkinterfaces":       s.serveInterfaces,
		"microsoft.compute/virtualmachines":         s.serveVirtualMachines,
		"microsoft.compute/virtualmachinescalesets": s.serveScaleSets,
	}[typ]
	if !known || r.group == "" && len(names) > 0 {
		return unknownPath(r)
	}
	return serve(r, names)
}

// serveScope answers for a resource group, and for a provider's listing.
func (s *Sim) serveScope(r *request) reply {
	switch {
	case r.method != http.MethodGet:
		return unknownMethod(r)
	case r.group != "" && r.provider == "":
		return respond(http.StatusOK, armresources.ResourceGroup{
			ID: &r.scope, Name: new(lastSegment(r.scope)), Location: new(Location),
			Properties: &armresources.ResourceGroupProperties{ProvisioningState: new(succeeded)},
		})
	case r.group != "" || key(r.provider) != key(computeProvider):
		return unknownPath(r)
	}
	// As in Azure, the listing has display names, several regions and types, and zones in no order.
	var mappings []*armresources.ZoneMapping
	if !s.behavior.AzureStack {
		here := &armresources.ZoneMapping{Location: new("West Europe"), Zones: []*string{}}
		for _, zone := range slices.Backward(s.zones()) {
			here.Zones = append(here.Zones, &zone)
		}
		mappings = []*armresources.ZoneMapping{{Location: new("East US 2"), Zones: []*string{new("2"), new("1")}}, here}
	}
	locations := []*string{new("East US 2"), new("West Europe")}
	return respond(http.StatusOK, armresources.Provider{
		ID: new(subscriptionPath + "/providers/" + computeProvider), Namespace: new(computeProvider), RegistrationState: new("Registered"),
		ResourceTypes: []*armresources.ProviderResourceType{
			{ResourceType: new("availabilitySets"), Locations: locations},
			{ResourceType: new("virtualMachines"), Locations: locations, ZoneMappings: mappings},
		},
	})
}

func groupID(name string) string { return subscriptionPath + "/resourceGroups/" + name }
