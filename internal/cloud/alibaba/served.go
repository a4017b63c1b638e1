package alibaba

import (
	"context"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
)

func (d *driver) Served(ctx context.Context, services sets.Set[types.UID]) (sets.Set[types.UID], error) {
	p := d.newPass(nil)
	if err := p.survey(ctx); err != nil {
		return nil, err
	}
	served := sets.New[types.UID]()
	for uid := range services {
		if key := keyOf(uid); len(p.own[key]) > 0 || len(p.borrowed[key]) > 0 {
			served.Insert(uid)
		}
	}
	return served, nil
}
