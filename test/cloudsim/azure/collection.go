package azure

import (
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/network/armnetwork/v8"
	"github.com/google/uuid"
)

// collection holds the network resources of one type. What differs between types is in its functions.
type collection[T any] struct {
	sim     *Sim
	segment string
	records map[string]*record[T]

	outline func(*T) outline
	// admit validates a write and fills in its defaults. old is nil for a new resource.
	admit func(next, old *T) *refusal
	// provision, if set, hands out addresses when a write's operation is about to succeed.
	provision func(*T) *refusal
	// link, if set, fills in the references that others have to the resource.
	link func(*T)
	// inUse, if set, refuses a deletion.
	inUse func(id string) *refusal
	// children serve the child types that have a path of their own.
	children childServers
}

type childServers map[string]func(r *request, parentID, name string) reply

type record[T any] struct {
	// shown is the last write that was accepted, and live the last that succeeded. Only live carries traffic.
	shown, live *T
	id, etag    string
	state       armnetwork.ProvisioningState
	running     *operation
}

func (r *record[T]) enter(state armnetwork.ProvisioningState) {
	r.state, r.etag = state, `W/"`+uuid.NewString()+`"`
}

// versions are the models whose references and addresses are still held.
func (r *record[T]) versions() []*T {
	if r.live == nil || r.live == r.shown {
		return []*T{r.shown}
	}
	return []*T{r.shown, r.live}
}

func (c *collection[T]) find(id string) *record[T] { return c.records[key(id)] }

func (c *collection[T]) sorted() []*record[T] {
	var records []*record[T]
	for _, id := range slices.Sorted(maps.Keys(c.records)) {
		records = append(records, c.records[id])
	}
	return records
}

// view is the resource as a GET shows it. It is valid while the lock is held.
func (c *collection[T]) view(rec *record[T]) *T {
	c.outline(rec.shown).stamp(rec.etag, rec.state)
	if c.link != nil {
		c.link(rec.shown)
	}
	return rec.shown
}

// views lists the resources whose ids begin with the prefix.
func (c *collection[T]) views(prefix string) []*T {
	var views []*T
	for _, rec := range c.sorted() {
		if strings.HasPrefix(key(rec.id), key(prefix)) {
			views = append(views, c.view(rec))
		}
	}
	return views
}

// accept makes next the resource that is shown, if it is valid.
func (c *collection[T]) accept(id string, next *T) (*record[T], *refusal) {
	rec := c.find(id)
	if rec == nil {
		rec = &record[T]{id: id}
	}
	if rec.state == armnetwork.ProvisioningStateDeleting {
		return nil, refuse(http.StatusConflict, "AnotherOperationInProgress", "Resource %s is being deleted.", id)
	}
	o := c.outline(next)
	if err := o.identify(rec.id, networkProvider+"/"+c.segment); err != nil {
		return nil, err
	}
	if err := checkLocation(*o.location); err != nil {
		return nil, err
	}
	if err := checkTags(*o.tags); err != nil {
		return nil, err
	}
	if err := c.admit(next, rec.shown); err != nil {
		return nil, err
	}
	*o.location, *o.guid = new(Location), new(uuid.NewString())
	if rec.shown != nil {
		*o.guid = *c.outline(rec.shown).guid
	}
	rec.shown = next
	rec.enter(armnetwork.ProvisioningStateUpdating)
	rec.running.supersede()
	c.records[key(id)] = rec
	return rec, nil
}

// complete puts an accepted write into effect.
func (c *collection[T]) complete(rec *record[T]) *refusal {
	if c.provision != nil {
		if err := c.provision(rec.shown); err != nil {
			return err
		}
	}
	rec.live = rec.shown
	rec.enter(armnetwork.ProvisioningStateSucceeded)
	return nil
}

// seed writes a resource at once, with no operation.
func (c *collection[T]) seed(id string, next *T) error {
	rec, err := c.accept(id, next)
	if err != nil {
		return err.asError()
	}
	if err := c.complete(rec); err != nil {
		rec.enter(armnetwork.ProvisioningStateFailed)
		return err.asError()
	}
	return c.sim.applyState()
}

// replace accepts a write and starts its operation.
func (c *collection[T]) replace(r *request, id string, next *T) (*record[T], *refusal) {
	rec, err := c.accept(id, next)
	if err != nil {
		return nil, err
	}
	c.run(r, rec, func() *refusal { return c.complete(rec) })
	return rec, nil
}

func (c *collection[T]) run(r *request, rec *record[T], work func() *refusal) {
	rec.running = c.sim.startOperation(r, work, func() { rec.enter(armnetwork.ProvisioningStateFailed) })
}

func checkLocation(location *string) *refusal {
	switch key(strings.ReplaceAll(value(location), " ", "")) {
	case Location:
		return nil
	case "":
		return invalid("LocationRequired", "The location property is required for this definition.")
	default:
		return invalid("LocationNotAvailableForResourceType", "Location %q is not available. Use %s.", *location, Location)
	}
}
