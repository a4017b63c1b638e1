// Package clouds knows which drivers there are.
package clouds

import (
	"errors"

	"github.com/kubenest-io/kubenest/internal/cloud"
	"github.com/kubenest-io/kubenest/internal/cloud/alibaba"
	"github.com/kubenest-io/kubenest/internal/cloud/azure"
)

// Open returns the driver of the cloud that the settings describe. It makes no call.
func Open(config cloud.Config) (cloud.Driver, error) {
	switch settings := config.Settings; {
	case (settings.Alibaba == nil) == (settings.Azure == nil):
		return nil, errors.New("the account must set either alibaba or azure")
	case settings.Alibaba != nil:
		return alibaba.New(config)
	}
	return azure.New(config)
}
