package azure

import (
	"time"

	"github.com/kubenest-io/kubenest/internal/cloud"
)

// AgeZones makes a driver's list of zones older.
func AgeZones(d cloud.Driver, by time.Duration) {
	zones := &d.(*driver).zones
	zones.readAt = zones.readAt.Add(-by)
}
