package sharedstore

import (
	"context"
	"time"

	"github.com/kubenest-io/kubenest/internal/datastore"
	"github.com/kubenest-io/kubenest/internal/observe"
)

// Hold returns a Session that finds a cluster's Seat, and gives it a user for as long as that is usable.
func Hold(etcd *datastore.Shared, tenancy datastore.Tenancy) observe.Session[datastore.Seat] {
	return func(ctx context.Context, report func(datastore.Seat)) error {
		var shown datastore.Seat
		var checked uint64
		for pause := time.Second; ; pause = min(pause+pause/4, checkInterval) {
			users := etcd.UsersRevision()
			seat, err := etcd.Claim(ctx, tenancy)
			switch {
			case err != nil:
			case seat == shown && users == checked:
				// Even to read a user is an entry in etcd's log.
			case seat.Usable():
				err = etcd.Grant(ctx, tenancy, seat.Prefix)
			default:
				err = etcd.Revoke(ctx, tenancy)
			}
			if err != nil {
				return err
			}
			if checked = users; seat != shown {
				shown = seat
				report(seat)
			}
			if !observe.Pause(ctx, pause) {
				return nil
			}
		}
	}
}

// Leave returns a Session that reports once a cluster's user is gone, and its keys unless they are to be kept.
func Leave(etcd *datastore.Shared, tenancy datastore.Tenancy, keep bool) observe.Session[datastore.Seat] {
	return func(ctx context.Context, report func(datastore.Seat)) error {
		if err := etcd.Leave(ctx, tenancy, keep); err != nil {
			return err
		}
		report(datastore.Seat{})
		<-ctx.Done()
		return nil
	}
}
