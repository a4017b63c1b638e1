package azure

import (
	"strconv"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/network/armnetwork/v8"
)

// serveInterfaces leaves out the interfaces of scale sets, which Azure serves only under their set.
func (s *Sim) serveInterfaces(r *request, names []string) reply {
	return s.serveInterfacesOf(r, names, s.plainMachines(r.scope))
}

func (s *Sim) serveInterfacesOf(r *request, names []string, machines []*machine) reply {
	return readOnly(s, r, names, each(machines, (*machine).networkInterface), func(nic *armnetwork.Interface) *string { return nic.Name })
}

func (m *machine) interfaceID() string {
	if m.ScaleSet != "" {
		return m.id() + "/networkInterfaces/" + m.ScaleSet + "-nic"
	}
	return groupID(m.ResourceGroup) + "/providers/" + networkProvider + "/networkInterfaces/" + m.Name + "-nic"
}

func (m *machine) networkInterface() *armnetwork.Interface {
	id, state := m.interfaceID(), new(armnetwork.ProvisioningStateSucceeded)
	p := &armnetwork.InterfacePropertiesFormat{
		Primary: new(true), EnableIPForwarding: new(true), VirtualMachine: &armnetwork.SubResource{ID: new(m.id())}, ProvisioningState: state,
	}
	for i, addr := range m.Addresses {
		name, version := "ipconfig"+strconv.Itoa(i+1), armnetwork.IPVersionIPv4
		if addr.Is6() {
			version = armnetwork.IPVersionIPv6
		}
		p.IPConfigurations = append(p.IPConfigurations, &armnetwork.InterfaceIPConfiguration{
			ID: new(id + "/ipConfigurations/" + name), Name: &name,
			Properties: &armnetwork.InterfaceIPConfigurationPropertiesFormat{
				Primary: new(i == 0), PrivateIPAddress: new(addr.String()), PrivateIPAddressVersion: &version,
				PrivateIPAllocationMethod: new(armnetwork.IPAllocationMethodDynamic), ProvisioningState: state,
				Subnet: &armnetwork.Subnet{ID: new(virtualNetworkID + "/subnets/" + Subnet)},
			},
		})
	}
	return &armnetwork.Interface{ID: &id, Name: new(lastSegment(id)), Type: new(networkProvider + "/networkInterfaces"), Location: new(Location), Properties: p}
}
