package azure

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubenest-io/kubenest/internal/cloud"
)

func (d *driver) Balance(ctx context.Context, services []cloud.Service, nodes []cloud.Node, report func(types.UID, cloud.Outcome)) {
	var failure error
	defer d.api.meter.operation("balance")(&failure)
	p := &pass{driver: d, members: d.membersAmong(nodes)}
	p.done = func(j *job) {
		outcome := p.outcomeOf(j)
		failure = cmp.Or(failure, outcome.Err)
		if !j.unasked {
			report(j.uid, outcome)
		}
	}
	taken := map[mark]types.UID{}
	for _, service := range services {
		j := &job{uid: service.UID, mark: markOf(service.UID), title: cut(service.Namespace+"/"+service.Name, maxTagValueLength)}
		holder, inBatch := taken[j.mark]
		if inBatch && holder == j.uid {
			continue
		}
		if served, found := d.served[j.mark]; inBatch || found && served.uid != j.uid {
			if !service.Remove {
				j.err = cloud.Refuse("the Service's UID gives the same name in Azure as another's; create the Service anew")
			}
			p.done(j)
			continue
		}
		taken[j.mark] = j.uid
		if !service.Remove {
			j.wish, j.warnings, j.err = d.parse(service.Service)
		}
		if j.err == nil && j.wish != nil && d.borrows(j.wish) && !reflect.DeepEqual(j.wish, d.served[j.mark].wish) {
			d.inventoryStale.Store(true)
		}
		p.jobs = append(p.jobs, j)
	}
	p.run(ctx)
}

func (d *driver) Prune(ctx context.Context, keep sets.Set[types.UID]) (err error) {
	defer d.api.meter.operation("prune")(&err)
	if err := d.loadInventory(ctx); err != nil {
		return err
	}
	strays := d.marks()
	for uid := range keep {
		strays.Delete(markOf(uid))
	}
	var failures []error
	p := &pass{driver: d, done: func(j *job) { failures = append(failures, j.err) }}
	for _, m := range sets.List(strays) {
		p.jobs = append(p.jobs, &job{mark: m})
	}
	p.run(ctx)
	return joinDistinct(append(failures, p.trouble...))
}

// joinDistinct names a failure once, however many Services it has hit.
func joinDistinct(failures []error) error {
	failures = slices.DeleteFunc(failures, func(err error) bool { return err == nil })
	slices.SortFunc(failures, func(a, b error) int { return cmp.Compare(a.Error(), b.Error()) })
	return errors.Join(slices.CompactFunc(failures, func(a, b error) bool { return a.Error() == b.Error() })...)
}

func (p *pass) outcomeOf(j *job) cloud.Outcome {
	outcome := cloud.Outcome{Err: cmp.Or(j.err, j.lag), Changed: j.changed, Warnings: j.warnings}
	if j.err != nil || j.wish == nil {
		return outcome
	}
	outcome.Ingress, outcome.Err = j.ingress(), cmp.Or(outcome.Err, p.unsecured)
	for _, front := range j.fronts {
		if len(p.members[front.family]) == 0 {
			outcome.Warnings = append(outcome.Warnings, cloud.Warning{
				Reason: cloud.ReasonNoBackends, Message: fmt.Sprintf("no node with an %s address can take the Service's traffic", front.family),
			})
		}
	}
	return outcome
}
