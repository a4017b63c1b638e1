package alibaba

import (
	"cmp"
	"context"
	"encoding/json"

	"github.com/aliyun/alibaba-cloud-sdk-go/sdk/requests"
	"github.com/aliyun/alibaba-cloud-sdk-go/services/slb"
)

const typeECS, typeENI = "ecs", "eni"

type group struct {
	id, name string
	// inRules tells that a forwarding rule leads to the group.
	inRules bool
	members []member
}

// member is a backend in a group, in the form that the API takes.
type member struct {
	target
	Weight      int    `json:"Weight,string"`
	Description string `json:"Description,omitempty"`
}

// target tells the members of a group apart.
type target struct {
	ServerID string `json:"ServerId"`
	Type     string `json:"Type"`
	// ServerIP is empty for an instance.
	ServerIP string `json:"ServerIp,omitempty"`
	Port     int    `json:"Port,string"`
}

// groups returns them without their members.
func (a *api) groups(ctx context.Context, balancerID string) (groups []*group, err error) {
	request, response := slb.CreateDescribeVServerGroupsRequest(), slb.CreateDescribeVServerGroupsResponse()
	request.LoadBalancerId, request.IncludeRule = balancerID, requests.NewBoolean(true)
	err = a.call(ctx, request, response)
	for _, g := range response.VServerGroups.VServerGroup {
		groups = append(groups, &group{id: g.VServerGroupId, name: g.VServerGroupName, inRules: len(g.AssociatedObjects.Rules.Rule) > 0})
	}
	return groups, err
}

func (a *api) members(ctx context.Context, groupID string) (members []member, err error) {
	request, response := slb.CreateDescribeVServerGroupAttributeRequest(), slb.CreateDescribeVServerGroupAttributeResponse()
	request.VServerGroupId = groupID
	err = a.call(ctx, request, response)
	for _, server := range response.BackendServers.BackendServer {
		m := member{target{ServerID: server.ServerId, Type: cmp.Or(server.Type, typeECS), Port: server.Port}, server.Weight, server.Description}
		if m.Type != typeECS {
			m.ServerIP = server.ServerIp
		}
		members = append(members, m)
	}
	return members, err
}

func encodeMembers(members []member) string {
	if len(members) == 0 {
		return ""
	}
	encoded, _ := json.Marshal(members) // Strings and numbers always encode.
	return string(encoded)
}

func (a *api) createGroup(ctx context.Context, balancerID, name string, members []member) (id string, err error) {
	request, response := slb.CreateCreateVServerGroupRequest(), slb.CreateCreateVServerGroupResponse()
	request.LoadBalancerId, request.VServerGroupName, request.BackendServers = balancerID, name, encodeMembers(members)
	err = a.call(ctx, request, response)
	return response.VServerGroupId, err
}

func (a *api) writeMembers(ctx context.Context, groupID string, write memberWrite) error {
	switch {
	case len(write.reweigh) > 0:
		request := slb.CreateSetVServerGroupAttributeRequest()
		request.VServerGroupId, request.BackendServers = groupID, encodeMembers(write.reweigh)
		return a.write(ctx, request)
	case len(write.remove) == 0:
		request := slb.CreateAddVServerGroupBackendServersRequest()
		request.VServerGroupId, request.BackendServers = groupID, encodeMembers(write.add)
		return a.write(ctx, request)
	case len(write.add) == 0:
		request := slb.CreateRemoveVServerGroupBackendServersRequest()
		request.VServerGroupId, request.BackendServers = groupID, encodeMembers(write.remove)
		return a.write(ctx, request)
	}
	request := slb.CreateModifyVServerGroupBackendServersRequest()
	request.VServerGroupId, request.OldBackendServers, request.NewBackendServers = groupID, encodeMembers(write.remove), encodeMembers(write.add)
	return a.write(ctx, request)
}

func (a *api) renameGroup(ctx context.Context, id, name string) error {
	request := slb.CreateSetVServerGroupAttributeRequest()
	request.VServerGroupId, request.VServerGroupName = id, name
	return a.write(ctx, request)
}

func (a *api) deleteGroup(ctx context.Context, id string) error {
	request := slb.CreateDeleteVServerGroupRequest()
	request.VServerGroupId = id
	return unlessGone(a.write(ctx, request))
}
