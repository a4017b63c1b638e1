package alibaba

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"strconv"
)

// AddResourceGroup returns the id of a new resource group.
func (s *Sim) AddResourceGroup() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	id := s.newID("rg")
	s.resourceGroups = append(s.resourceGroups, id)
	return id
}

// AddBalancer creates a balancer as someone else would have, with no call in the journal, and returns it. Empty
// fields get the cloud's defaults; ID, Status and VPCID are not read.
func (s *Sim) AddBalancer(b Balancer) (Balancer, error) {
	tags, err := json.Marshal(b.Tags.list())
	if err != nil {
		return Balancer{}, err
	}
	values := map[string]string{
		"LoadBalancerName": b.Name, "LoadBalancerSpec": b.Spec, "AddressType": b.AddressType, "AddressIPVersion": b.IPVersion,
		"VSwitchId": b.VSwitchID, "MasterZoneId": b.MasterZoneID, "SlaveZoneId": b.SlaveZoneID, "ResourceGroupId": b.ResourceGroupID,
		"InstanceChargeType": b.InstanceChargeType, "InternetChargeType": b.InternetChargeType, "DeleteProtection": b.DeleteProtection,
		"ModificationProtectionStatus": b.ModificationProtectionStatus, "ModificationProtectionReason": b.ModificationProtectionReason,
		"Tags": string(tags),
	}
	if b.AddressType == intranet && b.VSwitchID == "" {
		values["VSwitchId"] = VSwitchID
	}
	if b.Address.IsValid() {
		values["Address"] = b.Address.String()
	}
	if b.Bandwidth != 0 {
		values["Bandwidth"] = strconv.Itoa(b.Bandwidth)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	out, refused := s.createBalancer(newRequest(values))
	if refused != nil {
		return Balancer{}, fmt.Errorf("adding a balancer: %w", refused)
	}
	return s.balancers[madeBy("CreateLoadBalancer", out)].clone(), nil
}

// LockBalancer does what the cloud does to an unpaid balancer: it carries no traffic and cannot be changed or deleted.
func (s *Sim) LockBalancer(id string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.balancers[id] == nil {
		return fmt.Errorf("there is no balancer %q to lock", id)
	}
	s.balancers[id].Status = locked
	s.forward()
	return nil
}

// AddAccessList returns the id of a new access list. It has the IP version of its first range, or else IPv4.
func (s *Sim) AddAccessList(ranges ...netip.Prefix) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	id := s.newID("acl")
	list := &AccessList{ID: id, Name: id, IPVersion: ipv4, ResourceGroupID: ResourceGroupID, Tags: Tags{}}
	if len(ranges) > 0 {
		list.IPVersion = versionOf(ranges[0].Addr())
	}
	list.Entries = each(ranges, func(prefix netip.Prefix) AccessEntry { return AccessEntry{Range: prefix} })
	s.accessLists[id] = list
	return id
}
