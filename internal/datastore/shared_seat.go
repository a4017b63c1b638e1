package datastore

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/kubenest-io/kubenest/internal/tenant"
)

const deedFormat = 1

var errDeedChanged = errors.New("the record of the prefix's owner changed meanwhile")

// Tenancy is what a cluster asks of a shared etcd.
type Tenancy struct {
	tenant.Names
	// UID names its user, so that no certificate fits a later cluster of its name.
	UID string
	// Roots identifies its CA, and so the keys that can read its data.
	Roots string
	// Formed tells that it is known to have had data.
	Formed bool
	// Restoring tells that its data is being replaced, and may be missing.
	Restoring bool
}

// User returns the name of the cluster's etcd user and role.
func (t Tenancy) User() string { return userOf(t.UID) }

func userOf(uid string) string { return "kubenest-" + uid }

// home holds the prefixes of all clusters of this name. Names have no slash, so no home is within another.
func (s *Shared) home(t Tenancy) string { return s.Prefix + t.Namespace + "/" + t.Name + "/" }

// deedKey is in no home, since no namespace starts with an underscore.
func (s *Shared) deedKey(t Tenancy) string { return s.Prefix + "_owners/" + t.Namespace + "/" + t.Name }

// deed records who owns a home. It is out of the tenant's reach, and outlives a cluster whose data is retained.
type deed struct {
	Format int    `json:"format"`
	Owner  string `json:"owner"`
	Roots  string `json:"roots"`
	// Prefix ends with the UID of the cluster that began the data. etcd checks a watch only when it is opened, so one
	// that a deleted tenant keeps open would see the writes of a later tenant under the same prefix.
	Prefix string `json:"prefix"`
	// Witness is the revision at which the data's witness was created, or 0 before there was any. That the witness
	// exists proves nothing: an API server makes it again within moments of losing its keys.
	Witness int64 `json:"witness,omitempty"`
	// After is set while new data is expected. A witness created after this revision then takes the old one's place.
	After int64 `json:"after,omitempty"`
}

func parseDeed(value []byte, home string) (*deed, error) {
	known := &deed{}
	switch err := json.Unmarshal(value, known); {
	case known.Format > deedFormat:
		return nil, fmt.Errorf("has format %d, and this operator reads formats up to %d; install a newer Kubenest", known.Format, deedFormat)
	case err != nil || known.Format != deedFormat || !within(known.Prefix, home):
		return nil, errors.New("is damaged")
	}
	return known, nil
}

// SeatState says what a cluster finds in a shared etcd.
type SeatState string

// The states. Only in the first two does the cluster have a user.
const (
	// SeatEmpty is a prefix that waits for its first data, or for a restore.
	SeatEmpty SeatState = "Empty"
	// SeatFilled is one that holds the cluster's data.
	SeatFilled SeatState = "Filled"
	// SeatLost is one whose data has gone.
	SeatLost SeatState = "Lost"
	// SeatTaken means that another cluster of this name still has a user.
	SeatTaken SeatState = "Taken"
	// SeatLeftover means that an earlier cluster of this name, with other roots, has left keys.
	SeatLeftover SeatState = "Leftover"
)

// Seat is a cluster's place in a shared etcd.
type Seat struct {
	State SeatState
	// Prefix is the cluster's own. For SeatLeftover it is that of the keys in the way.
	Prefix string
	// Holder is the user in the way, for SeatTaken.
	Holder string
}

// Usable tells that the cluster may read and write.
func (s Seat) Usable() bool { return s.State == SeatEmpty || s.State == SeatFilled }

// site is what a home holds.
type site struct {
	home string
	// deed is nil if there is none, and deedRevision then 0.
	deed         *deed
	deedRevision int64
	revision     int64
	// witness is the revision that created an object that every cluster has, under the deed's prefix, or 0.
	witness int64
	// hasKeys is looked at only if the deed is not the cluster's own, and held only if it is another's.
	hasKeys, held bool
}

// decideSeat returns the Seat, and the deed as it should be. That is nil if the home is not the cluster's to write.
func decideSeat(t Tenancy, found site) (Seat, *deed) {
	next := deed{Format: deedFormat, Prefix: found.home + t.UID + "/"}
	switch known := found.deed; {
	case known != nil && known.Owner != t.UID && found.held:
		return Seat{State: SeatTaken, Holder: userOf(known.Owner)}, nil
	case known != nil && (known.Owner == t.UID || known.Roots == t.Roots):
		next = *known
	case t.Formed && !t.Restoring:
		return Seat{State: SeatLost, Prefix: next.Prefix}, nil
	case found.hasKeys && (known != nil || !t.Formed):
		return Seat{State: SeatLeftover, Prefix: found.home}, nil
	default:
		// An API server that outlived the loss of etcd's data may have written here since.
		next.After = found.revision
	}
	next.Owner, next.Roots = t.UID, t.Roots
	switch {
	case t.Restoring:
		next.After = cmp.Or(next.After, found.revision)
	case found.witness != 0 && found.witness == next.Witness, next.After != 0 && found.witness > next.After:
		next.Witness, next.After = found.witness, 0
		return Seat{State: SeatFilled, Prefix: next.Prefix}, &next
	case t.Formed || next.Witness != 0:
		return Seat{State: SeatLost, Prefix: next.Prefix}, &next
	}
	return Seat{State: SeatEmpty, Prefix: next.Prefix}, &next
}

// Claim finds the cluster's Seat, and records that it is the cluster's. It writes nothing if that is so already.
func (s *Shared) Claim(ctx context.Context, t Tenancy) (Seat, error) {
	ctx, cancel := context.WithTimeout(ctx, sharedTimeout)
	defer cancel()
	found, err := s.survey(ctx, t)
	if err != nil {
		return Seat{}, err
	}
	seat, next := decideSeat(t, found)
	if next != nil && (found.deed == nil || *next != *found.deed) {
		err = s.writeDeed(ctx, t, found, *next)
	}
	return seat, err
}

// Leave removes the cluster's user and role, and then its keys unless they are to be kept. It touches no key that
// Claim would not give the cluster.
func (s *Shared) Leave(ctx context.Context, t Tenancy, keep bool) error {
	if err := s.Revoke(ctx, t); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, removalTimeout)
	defer cancel()
	found, err := s.survey(ctx, t)
	if err != nil {
		return err
	}
	_, own := decideSeat(t, found)
	switch {
	case keep && found.deed != nil && found.deed.Owner == t.UID && *own != *found.deed:
		return s.writeDeed(ctx, t, found, *own)
	case keep:
		return nil
	case own != nil:
		return s.change(ctx, t, found, clientv3.OpDelete(own.Prefix, clientv3.WithPrefix()), clientv3.OpDelete(s.deedKey(t)))
	}
	return s.change(ctx, t, found, clientv3.OpDelete(found.home+t.UID+"/", clientv3.WithPrefix()))
}

func (s *Shared) survey(ctx context.Context, t Tenancy) (site, error) {
	answer, err := s.etcd.Get(ctx, s.deedKey(t))
	if err != nil {
		return site{}, err
	}
	found := site{home: s.home(t), revision: answer.Header.Revision}
	if len(answer.Kvs) > 0 {
		known, err := parseDeed(answer.Kvs[0].Value, found.home)
		if err != nil {
			return site{}, fmt.Errorf("the key %s %w", s.deedKey(t), err)
		}
		found.deed, found.deedRevision = known, answer.Kvs[0].ModRevision
		// No API server lets this namespace be deleted.
		if answer, err = s.etcd.Get(ctx, tenant.Store{Prefix: known.Prefix}.Registry()+"/namespaces/kube-system"); err != nil {
			return site{}, err
		}
		if len(answer.Kvs) > 0 {
			found.witness = answer.Kvs[0].CreateRevision
		}
		if known.Owner == t.UID {
			return found, nil
		}
		if found.held, err = s.hasUser(ctx, userOf(known.Owner)); err != nil {
			return site{}, err
		}
	}
	if answer, err = s.etcd.Get(ctx, found.home, clientv3.WithPrefix(), clientv3.WithCountOnly()); err != nil {
		return site{}, err
	}
	found.hasKeys = answer.Count > 0
	return found, nil
}

func (s *Shared) writeDeed(ctx context.Context, t Tenancy, found site, next deed) error {
	text, err := json.Marshal(next)
	if err != nil {
		return err
	}
	return s.change(ctx, t, found, clientv3.OpPut(s.deedKey(t), string(text)))
}

// change acts only if the deed is still as it was found.
func (s *Shared) change(ctx context.Context, t Tenancy, found site, changes ...clientv3.Op) error {
	answer, err := s.etcd.Txn(ctx).If(clientv3.Compare(clientv3.ModRevision(s.deedKey(t)), "=", found.deedRevision)).Then(changes...).Commit()
	if err == nil && !answer.Succeeded {
		return errDeedChanged
	}
	return err
}

func within(prefix, home string) bool {
	return strings.HasPrefix(prefix, home) && strings.HasSuffix(prefix, "/")
}
