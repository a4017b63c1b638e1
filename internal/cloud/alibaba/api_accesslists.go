package alibaba

import (
	"context"
	"encoding/json"
	"fmt"
	"net/netip"

	"github.com/aliyun/alibaba-cloud-sdk-go/sdk/requests"
	"github.com/aliyun/alibaba-cloud-sdk-go/services/slb"
	"k8s.io/apimachinery/pkg/util/sets"
)

const accessListPageSize = 50

type accessList struct {
	id, name string
	// entries is nil until it has been read.
	entries sets.Set[netip.Prefix]
}

func (a *api) accessLists(ctx context.Context) ([]slb.Acl, error) {
	return numberedPages(func(page requests.Integer) ([]slb.Acl, int, error) {
		request, response := slb.CreateDescribeAccessControlListsRequest(), slb.CreateDescribeAccessControlListsResponse()
		request.PageNumber, request.PageSize = page, requests.NewInteger(accessListPageSize)
		err := a.call(ctx, request, response)
		return response.Acls.Acl, response.TotalCount, err
	})
}

func (a *api) accessListEntries(ctx context.Context, id string) (sets.Set[netip.Prefix], error) {
	entries, err := numberedPages(func(page requests.Integer) ([]slb.AclEntry, int, error) {
		request, response := slb.CreateDescribeAccessControlListAttributeRequest(), slb.CreateDescribeAccessControlListAttributeResponse()
		request.AclId, request.Page, request.PageSize = id, page, requests.NewInteger(accessListPageSize)
		err := a.call(ctx, request, response)
		return response.AclEntrys.AclEntry, response.TotalAclEntry, err
	})
	if err != nil {
		return nil, err
	}
	ranges := sets.New[netip.Prefix]()
	for _, entry := range entries {
		prefix, err := netip.ParsePrefix(entry.AclEntryIP)
		if err != nil {
			return nil, fmt.Errorf("the access list %s has an entry that is no range: %w", id, err)
		}
		ranges.Insert(prefix)
	}
	return ranges, nil
}

func (a *api) createAccessList(ctx context.Context, name, ipVersion string) (id string, err error) {
	request, response := slb.CreateCreateAccessControlListRequest(), slb.CreateCreateAccessControlListResponse()
	request.AclName, request.AddressIPVersion = name, ipVersion
	err = a.call(ctx, request, response)
	return response.AclId, err
}

func (a *api) writeEntries(ctx context.Context, id string, write entryWrite) error {
	entries := make([]struct {
		Entry netip.Prefix `json:"entry"`
	}, len(write.ranges))
	for i, prefix := range write.ranges {
		entries[i].Entry = prefix
	}
	encoded, err := json.Marshal(entries)
	if err != nil {
		return err
	}
	if write.remove {
		request := slb.CreateRemoveAccessControlListEntryRequest()
		request.AclId, request.AclEntrys = id, string(encoded)
		return a.write(ctx, request)
	}
	request := slb.CreateAddAccessControlListEntryRequest()
	request.AclId, request.AclEntrys = id, string(encoded)
	return a.write(ctx, request)
}

func (a *api) renameAccessList(ctx context.Context, id, name string) error {
	request := slb.CreateSetAccessControlListAttributeRequest()
	request.AclId, request.AclName = id, name
	return a.write(ctx, request)
}

func (a *api) deleteAccessList(ctx context.Context, id string) error {
	request := slb.CreateDeleteAccessControlListRequest()
	request.AclId = id
	return unlessGone(a.write(ctx, request))
}
