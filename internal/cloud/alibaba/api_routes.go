package alibaba

import (
	"context"
	"crypto/rand"
	"net/netip"

	"github.com/aliyun/alibaba-cloud-sdk-go/sdk/requests"
	"github.com/aliyun/alibaba-cloud-sdk-go/services/vpc"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

const (
	hopInstance       = "Instance"
	routeTablePerPage = 50
)

// routeEntry is a custom entry of a route table.
type routeEntry struct {
	destination netip.Prefix
	// instance is empty unless the entry leads to exactly one instance.
	instance, description string
	settled               bool
}

func (a *api) routeTables(ctx context.Context, vpcID v1alpha1.AlibabaID) ([]string, error) {
	return numberedPages(func(page requests.Integer) (ids []string, total int, err error) {
		request, response := vpc.CreateDescribeRouteTableListRequest(), vpc.CreateDescribeRouteTableListResponse()
		request.VpcId, request.PageNumber, request.PageSize = string(vpcID), page, requests.NewInteger(routeTablePerPage)
		err = a.call(ctx, request, response)
		for _, table := range response.RouterTableList.RouterTableListType {
			ids = append(ids, table.RouteTableId)
		}
		return ids, response.TotalCount, err
	})
}

// routeEntries returns all of them if destination is zero.
func (a *api) routeEntries(ctx context.Context, table string, destination netip.Prefix) ([]routeEntry, error) {
	return chainedPages(func(token string) (entries []routeEntry, next string, err error) {
		request, response := vpc.CreateDescribeRouteEntryListRequest(), vpc.CreateDescribeRouteEntryListResponse()
		request.RouteTableId, request.RouteEntryType, request.NextToken, request.MaxResult = table, "Custom", token, requests.NewInteger(pageSize)
		if destination.IsValid() {
			request.DestinationCidrBlock = destination.String()
		}
		err = a.call(ctx, request, response)
		for _, found := range response.RouteEntrys.RouteEntry {
			// A destination can also be a list of prefixes, which is never ours.
			prefix, _ := netip.ParsePrefix(found.DestinationCidrBlock)
			entry := routeEntry{destination: prefix, description: found.Description, settled: found.Status == "Available"}
			if hops := found.NextHops.NextHop; len(hops) == 1 && hops[0].NextHopType == hopInstance {
				entry.instance = hops[0].NextHopId
			}
			entries = append(entries, entry)
		}
		return entries, response.NextToken, err
	})
}

func (a *api) createRoute(ctx context.Context, table string, entry routeEntry) error {
	request := vpc.CreateCreateRouteEntryRequest()
	request.RouteTableId, request.DestinationCidrBlock, request.Description = table, entry.destination.String(), entry.description
	// The token serves the repeats of this one call. Across calls the destination, which is unique, does.
	request.NextHopType, request.NextHopId, request.ClientToken = hopInstance, entry.instance, rand.Text()
	return a.write(ctx, request)
}

func (a *api) deleteRoute(ctx context.Context, table string, entry routeEntry) error {
	request := vpc.CreateDeleteRouteEntryRequest()
	request.RouteTableId, request.DestinationCidrBlock, request.NextHopId = table, entry.destination.String(), entry.instance
	return unlessGone(a.write(ctx, request))
}
