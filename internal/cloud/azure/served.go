package azure

import (
	"context"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
)

func (d *driver) Served(ctx context.Context, services sets.Set[types.UID]) (sets.Set[types.UID], error) {
	if err := d.loadInventory(ctx); err != nil {
		return nil, err
	}
	marks, served := d.marks(), sets.New[types.UID]()
	for uid := range services {
		if marks.Has(markOf(uid)) {
			served.Insert(uid)
		}
	}
	return served, nil
}
