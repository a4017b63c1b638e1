package alibaba

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/aliyun/alibaba-cloud-sdk-go/sdk/requests"
	"github.com/aliyun/alibaba-cloud-sdk-go/services/slb"
)

const balancersPerCall = 10

type listener struct {
	frontend
	description, groupID string
	stopped, starting    bool
	settings             settings
}

// listeners returns those of the balancers, by balancer.
func (a *api) listeners(ctx context.Context, balancerIDs ...string) (map[string][]*listener, error) {
	all := map[string][]*listener{}
	for ids := range slices.Chunk(balancerIDs, balancersPerCall) {
		found, err := chainedPages(func(token string) ([]slb.ListenerInDescribeLoadBalancerListeners, string, error) {
			request, response := slb.CreateDescribeLoadBalancerListenersRequest(), slb.CreateDescribeLoadBalancerListenersResponse()
			request.LoadBalancerId, request.NextToken, request.MaxResults = &ids, token, requests.NewInteger(pageSize)
			err := a.call(ctx, request, response)
			return response.Listeners, response.NextToken, err
		})
		if err != nil {
			return nil, err
		}
		for i := range found {
			l := &found[i]
			all[l.LoadBalancerId] = append(all[l.LoadBalancerId], &listener{
				frontend: frontend{l.ListenerPort, protocol(strings.ToLower(l.ListenerProtocol))}, description: l.Description, groupID: l.VServerGroupId,
				stopped: l.Status == "stopped" || l.Status == "stopping", starting: l.Status == "starting", settings: settingsOf(l),
			})
		}
	}
	return all, nil
}

// createListener leaves it stopped.
func (a *api) createListener(ctx context.Context, balancerID string, l *listener) error {
	var request requests.AcsRequest
	switch l.protocol {
	case protocolTCP:
		request = slb.CreateCreateLoadBalancerTCPListenerRequest()
	case protocolUDP:
		request = slb.CreateCreateLoadBalancerUDPListenerRequest()
	case protocolHTTP:
		request = slb.CreateCreateLoadBalancerHTTPListenerRequest()
	case protocolHTTPS:
		request = slb.CreateCreateLoadBalancerHTTPSListenerRequest()
	}
	parameters := describeListener(request, balancerID, l)
	parameters["Bandwidth"] = "-1"
	if parameters[parameterCheckPort] == backendsPort {
		delete(parameters, parameterCheckPort)
	}
	if interval := parameters[parameterInterval]; interval != "" && !l.protocol.layer7() {
		// These two actions spell it so.
		parameters["healthCheckInterval"] = interval
		delete(parameters, parameterInterval)
	}
	return a.write(ctx, request)
}

// updateListener sends all the settings, since some are valid only together.
func (a *api) updateListener(ctx context.Context, balancerID string, from, to *listener) error {
	var request requests.AcsRequest
	switch to.protocol {
	case protocolTCP:
		request = slb.CreateSetLoadBalancerTCPListenerAttributeRequest()
	case protocolUDP:
		request = slb.CreateSetLoadBalancerUDPListenerAttributeRequest()
	case protocolHTTP:
		request = slb.CreateSetLoadBalancerHTTPListenerAttributeRequest()
	case protocolHTTPS:
		request = slb.CreateSetLoadBalancerHTTPSListenerAttributeRequest()
	}
	parameters := describeListener(request, balancerID, to)
	parameters["VServerGroup"] = on
	if parameters[parameterCheckPort] == backendsPort && from.settings[parameterCheckPort] == backendsPort {
		delete(parameters, parameterCheckPort)
	}
	return a.write(ctx, request)
}

func describeListener(request requests.AcsRequest, balancerID string, l *listener) (parameters map[string]string) {
	parameters = request.GetQueryParams()
	maps.Copy(parameters, l.settings)
	maps.Copy(parameters, settings{
		"LoadBalancerId": balancerID, "ListenerPort": strconv.Itoa(l.number), "Description": l.description, "VServerGroupId": l.groupID,
	})
	return parameters
}

func (a *api) startListener(ctx context.Context, balancerID string, f frontend) error {
	request := slb.CreateStartLoadBalancerListenerRequest()
	request.LoadBalancerId, request.ListenerPort, request.ListenerProtocol = balancerID, requests.NewInteger(f.number), string(f.protocol)
	return a.write(ctx, request)
}

func (a *api) deleteListener(ctx context.Context, balancerID string, f frontend) error {
	request := slb.CreateDeleteLoadBalancerListenerRequest()
	request.LoadBalancerId, request.ListenerPort, request.ListenerProtocol = balancerID, requests.NewInteger(f.number), string(f.protocol)
	return unlessGone(a.write(ctx, request))
}
