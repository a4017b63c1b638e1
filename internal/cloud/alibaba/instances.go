package alibaba

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/aliyun/alibaba-cloud-sdk-go/services/ecs"
	corev1 "k8s.io/api/core/v1"

	"github.com/kubenest-io/kubenest/internal/cloud"
)

// providerIDPattern takes <region>.<instance>, with or without the scheme and path segments before it.
var providerIDPattern = regexp.MustCompile(`^(?:alicloud://(?:[^/]*/)*)?([-a-z0-9]+)[./](i-[a-z0-9]+)$`)

// identify returns the machine's instance id, or else the address by which to look it up. It has neither if it is none
// of the cluster's machines.
func (s scope) identify(machine cloud.Machine) (id string, address netip.Addr, err error) {
	providerID := strings.ToLower(strings.TrimSpace(machine.ProviderID))
	if providerID == "" {
		if i := slices.IndexFunc(machine.Addresses, netip.Addr.Is4); i >= 0 {
			address = machine.Addresses[i]
		} else if len(machine.Addresses) > 0 {
			err = fmt.Errorf("the machine %s has neither a provider id nor an IPv4 address to find its instance by", machine.Name)
		}
		return "", address, err
	}
	match := providerIDPattern.FindStringSubmatch(providerID)
	// The last segment before the id may be a zone, whose name starts with its region's.
	if match == nil || !strings.HasPrefix(match[1], s.account.Region) {
		return "", address, fmt.Errorf("the provider id %.100q of %s is not of the form %s.<instance id>", machine.ProviderID, machine.Name, s.account.Region)
	}
	return match[2], address, nil
}

// Instances returns what it has found even beside the error of a machine that cannot be looked up. Leaving that one out
// in silence would say that it does not exist.
func (d *driver) Instances(ctx context.Context, machines []cloud.Machine) (map[string]cloud.Instance, error) {
	var ids []string
	var addresses []netip.Addr
	var failures []error
	for _, machine := range machines {
		switch id, address, err := d.identify(machine); {
		case err != nil:
			failures = append(failures, err)
		case id != "":
			ids = append(ids, id)
		case address.IsValid():
			addresses = append(addresses, address)
		}
	}
	byID, err := d.api.instances(ctx, ids)
	if err != nil {
		return nil, err
	}
	byAddress, err := d.api.instancesAt(ctx, d.account.VPCID, addresses)
	if err != nil {
		return nil, err
	}
	instances := map[string]cloud.Instance{}
	for _, machine := range machines {
		id, address, _ := d.identify(machine)
		if found := byID[id]; found != nil {
			instances[machine.Name] = d.describe(found, strings.TrimSpace(machine.ProviderID))
		} else if found := byAddress[address]; found != nil {
			instances[machine.Name] = d.describe(found, d.account.Region+"."+found.InstanceId)
		}
	}
	return instances, errors.Join(failures...)
}

func (s scope) describe(found *ecs.Instance, providerID string) cloud.Instance {
	instance := cloud.Instance{
		ProviderID: providerID, Type: found.InstanceType, Region: s.account.Region, Zone: found.ZoneId,
		ShutDown: found.Status == "Stopped" || found.Status == "Stopping",
	}
	add := func(kind corev1.NodeAddressType, addresses ...string) {
		for _, address := range addresses {
			if entry := (corev1.NodeAddress{Type: kind, Address: address}); address != "" && !slices.Contains(instance.Addresses, entry) {
				instance.Addresses = append(instance.Addresses, entry)
			}
		}
	}
	// Further private addresses are those of pods.
	private := found.VpcAttributes.PrivateIpAddress.IpAddress
	add(corev1.NodeInternalIP, private[:min(len(private), 1)]...)
	for _, card := range found.NetworkInterfaces.NetworkInterface {
		if sets := card.Ipv6Sets.Ipv6Set; card.Type == "Primary" && len(sets) > 0 {
			add(corev1.NodeInternalIP, sets[0].Ipv6Address)
		}
	}
	add(corev1.NodeExternalIP, found.PublicIpAddress.IpAddress...)
	add(corev1.NodeExternalIP, found.EipAddress.IpAddress)
	return instance
}
