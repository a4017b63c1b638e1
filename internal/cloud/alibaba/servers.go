package alibaba

import (
	"context"
	"maps"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubenest-io/kubenest/internal/cloud"
)

// servers remembers the ids by which the cloud knows nodes and pods, and that it knows some by none.
type servers struct {
	scope
	api       *api
	forgotten atomic.Bool

	mu         sync.Mutex
	instances  map[placed]string
	interfaces map[placed]networkInterface
	// unusable has the instances that the cloud has refused as backends.
	unusable sets.Set[string]
}

// placed is an address on a node. On another node it is another instance's or interface's.
type placed struct {
	node    string
	address netip.Addr
}

// directory has the ids of backends.
type directory struct {
	// instances are by the name of the node.
	instances  map[string]string
	interfaces map[netip.Addr]networkInterface
	unusable   sets.Set[string]
}

func (d directory) machines() sets.Set[string] {
	return sets.New(slices.Collect(maps.Values(d.instances))...)
}

func (s *servers) forget() { s.forgotten.Store(true) }

func (s *servers) lock() (unlock func()) {
	s.mu.Lock()
	if s.forgotten.Swap(false) || s.instances == nil {
		s.instances, s.interfaces = map[placed]string{}, map[placed]networkInterface{}
	}
	return s.mu.Unlock
}

// instanceIDs returns those that the nodes have, by name. Only a node without a provider id costs a call.
func (s *servers) instanceIDs(ctx context.Context, nodes []cloud.Node) (map[string]string, error) {
	defer s.lock()()
	ids := map[string]string{}
	var byAddress, unknown []placed
	var addresses []netip.Addr
	for _, node := range nodes {
		id, address, _ := s.identify(node.Machine)
		if id != "" {
			ids[node.Name] = id
		} else if at := (placed{node.Name, address}); address.IsValid() {
			byAddress = append(byAddress, at)
			if _, known := s.instances[at]; !known {
				unknown, addresses = append(unknown, at), append(addresses, address)
			}
		}
	}
	found, err := s.api.instancesAt(ctx, s.account.VPCID, addresses)
	if err != nil {
		return nil, err
	}
	for _, at := range unknown {
		if s.instances[at] = ""; found[at.address] != nil {
			s.instances[at] = found[at.address].InstanceId
		}
	}
	for _, at := range byAddress {
		if id := s.instances[at]; id != "" {
			ids[at.node] = id
		}
	}
	return ids, nil
}

// resolve looks up what is not yet known of the wishes' backends.
func (s *servers) resolve(ctx context.Context, nodes []cloud.Node, wishes ...*wish) (directory, error) {
	var pods []placed
	for _, w := range wishes {
		chosen := w.chooseBackends(nodes).pods
		if len(chosen) > maxPods {
			return directory{}, cloud.Refuse("the Service has %d pods to lead to, and at most %d can be; set %s to ecs", len(chosen), maxPods, annotationBackendType)
		}
		for _, pod := range chosen {
			pods = append(pods, placed{pod.Node, pod.Address})
		}
	}
	return s.lookUp(ctx, nodes, pods)
}

func (s *servers) lookUp(ctx context.Context, nodes []cloud.Node, pods []placed) (directory, error) {
	instances, err := s.instanceIDs(ctx, nodes)
	if err != nil {
		return directory{}, err
	}
	defer s.lock()()
	unknown := sets.New[netip.Addr]()
	for _, at := range pods {
		if _, known := s.interfaces[at]; !known && at.address.IsValid() {
			unknown.Insert(at.address)
		}
	}
	found, err := s.api.interfacesAt(ctx, s.account.VPCID, unknown.UnsortedList())
	if err != nil {
		return directory{}, err
	}
	d := directory{instances: instances, interfaces: map[netip.Addr]networkInterface{}, unusable: s.unusable.Clone()}
	for _, at := range pods {
		if unknown.Has(at.address) {
			s.interfaces[at] = found[at.address]
		}
		if card := s.interfaces[at]; card.id != "" && !d.unusable.Has(card.instance) {
			d.interfaces[at.address] = card
		}
	}
	return d, nil
}

// sift is resolve after the cloud has refused a backend without saying which.
func (s *servers) sift(ctx context.Context, nodes []cloud.Node, w *wish) (directory, error) {
	s.forget()
	instances, err := s.instanceIDs(ctx, nodes)
	if err != nil {
		return directory{}, err
	}
	if err := s.findUnusable(ctx, slices.Collect(maps.Values(instances))); err != nil {
		return directory{}, err
	}
	return s.resolve(ctx, nodes, w)
}

// recheckUnusable lets in the instances that run again. It calls only while a ready node is on one that did not.
func (s *servers) recheckUnusable(ctx context.Context, nodes []cloud.Node) {
	unlock := s.lock()
	unusable := s.unusable.Clone()
	unlock()
	if len(unusable) == 0 {
		return
	}
	instances, err := s.instanceIDs(ctx, slices.DeleteFunc(slices.Clone(nodes), func(node cloud.Node) bool { return !node.Ready }))
	if err == nil {
		// After an error they stay out for one more pass.
		_ = s.findUnusable(ctx, slices.DeleteFunc(slices.Collect(maps.Values(instances)), func(id string) bool { return !unusable.Has(id) }))
	}
}

func (s *servers) findUnusable(ctx context.Context, ids []string) error {
	found, err := s.api.instances(ctx, ids)
	if err != nil {
		return err
	}
	defer s.lock()()
	s.unusable = sets.New(slices.DeleteFunc(ids, func(id string) bool {
		return found[id] != nil && found[id].Status == "Running" && found[id].VpcAttributes.VpcId == string(s.account.VPCID)
	})...)
	return nil
}
