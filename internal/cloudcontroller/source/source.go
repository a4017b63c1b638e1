// Package source watches the places that the configuration and the credentials come from.
package source

import (
	"context"
	"fmt"

	"github.com/kubenest-io/kubenest/internal/cloud"
	"github.com/kubenest-io/kubenest/internal/cloudconfig"
)

// Sink is told what a Source finds.
type Sink interface {
	SetDocument(cloudconfig.Document)
	SetCredentials(cloud.Credentials)
	Reject(error)
}

// Source feeds a Sink until ctx ends. It returns an error only if it cannot start.
type Source func(ctx context.Context, sink Sink) error

func parse(origin string, content []byte) (cloudconfig.Document, error) {
	document, err := cloudconfig.Parse(content)
	if err != nil {
		err = fmt.Errorf("%s: %w", origin, err)
	}
	return document, err
}
