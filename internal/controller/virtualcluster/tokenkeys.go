package virtualcluster

import (
	"context"

	"github.com/kubenest-io/kubenest/internal/pki"
)

// tokenKeys has the next tenant's RSA key ready, which takes longer to make than all its other keys together.
type tokenKeys <-chan []byte

func stockTokenKeys(ctx context.Context) tokenKeys {
	stock := make(chan []byte)
	go func() {
		for key, err := pki.NewTokenKey(); err == nil; key, err = pki.NewTokenKey() {
			select {
			case stock <- key:
			case <-ctx.Done():
				return
			}
		}
	}()
	return stock
}

func (stock tokenKeys) take() ([]byte, error) {
	select {
	case key := <-stock:
		return key, nil
	default:
		return pki.NewTokenKey()
	}
}
