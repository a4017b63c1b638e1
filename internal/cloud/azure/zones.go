package azure

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/resources/armresources/v3"
)

const zonesLifetime = 30 * time.Minute

type zoneList struct {
	mutex  sync.Mutex
	zones  []*string
	readAt time.Time
}

// availabilityZones returns the zones that a new address spans. They cannot be changed later, so nothing is made
// before they have been read once. After that a failed refresh leaves the old list in use.
func (d *driver) availabilityZones(ctx context.Context) ([]*string, error) {
	if d.account.Cloud == azureStack || d.account.EdgeZone != "" {
		return nil, nil
	}
	d.zones.mutex.Lock()
	defer d.zones.mutex.Unlock()
	if time.Since(d.zones.readAt) > zonesLifetime {
		got, err := call(ctx, d.api, "providers_get", func(ctx context.Context, c *clients) (armresources.ProvidersClientGetResponse, error) {
			return c.providers.Get(ctx, "Microsoft.Compute", nil)
		})
		if err == nil {
			d.zones.zones, d.zones.readAt = zonesIn(got.Provider, d.account.Location), time.Now()
		} else if d.zones.readAt.IsZero() {
			return nil, err
		}
	}
	return d.zones.zones, nil
}

func zonesIn(provider armresources.Provider, location string) []*string {
	machines := find(provider.ResourceTypes, func(t *armresources.ProviderResourceType) bool { return lower(t.ResourceType) == "virtualmachines" })
	mapping := find(valueOf(machines).ZoneMappings, func(m *armresources.ZoneMapping) bool { return locationIn(m.Location) == location })
	return slices.SortedFunc(slices.Values(valueOf(mapping).Zones), func(a, b *string) int { return strings.Compare(*a, *b) })
}

// locationIn reads "West Europe" as westeurope.
func locationIn(field *string) string { return strings.ReplaceAll(lower(field), " ", "") }
