package cloudcontract

import (
	"context"
	"maps"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubenest-io/kubenest/internal/cloud"
	"github.com/kubenest-io/kubenest/internal/clouds"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
	"github.com/kubenest-io/kubenest/test/cloudsim"
)

func testCheck(t *testing.T, a *account) {
	const wrongSecret = "not-the-secret"
	wrong := maps.Clone(a.credentials)
	wrong["accessKeySecret"], wrong["clientSecret"] = []byte(wrongSecret), []byte(wrongSecret)

	var credentials cloud.Credentials
	open := func(settings v1alpha1.CloudSettings) cloud.Driver {
		driver, err := clouds.Open(cloud.Config{Settings: settings, Cluster: cloud.Cluster{ID: a.run}, Credentials: func() cloud.Credentials { return credentials }})
		must(t, err)
		return driver
	}
	a.writesNothing(t, func() {
		// It is one driver throughout, since new credentials take effect at once.
		driver := open(a.settings)
		for name, bad := range map[string]cloud.Credentials{"no credentials": {}, "a wrong secret": wrong} {
			credentials = bad
			if err := driver.Check(a.ctx); err == nil || strings.Contains(err.Error(), wrongSecret) {
				t.Errorf("with %s, got %v, want an error that shows no secret", name, err)
			}
			credentials = a.credentials
			must(t, a.try(a.ctx, driver.Check))
		}

		elsewhere := a.settings.DeepCopy()
		if elsewhere.Alibaba != nil {
			elsewhere.Alibaba.VPCID = "vpc-missing"
		} else {
			elsewhere.Azure.VirtualNetwork.Name = "vpc-missing"
		}
		if err := open(*elsewhere).Check(a.ctx); err == nil || !strings.Contains(err.Error(), "vpc-missing") {
			t.Errorf("with a network that does not exist, got %v, want an error that names it", err)
		}
	})
}

func (c *cluster) instances(machines ...cloud.Machine) (found map[string]cloud.Instance) {
	c.t.Helper()
	must(c.t, c.account.try(c.account.ctx, func(ctx context.Context) (err error) {
		found, err = c.driver.Instances(ctx, machines)
		return err
	}))
	return found
}

func testInstances(t *testing.T, a *account) {
	c := a.cluster(t, first)
	found := c.instances(append(slices.Clone(a.machines), cloud.Machine{Name: "none", Addresses: []netip.Addr{netip.MustParsePrefix(nobody).Addr().Next()}})...)
	if len(found) != len(a.machines) {
		t.Fatalf("found %v, want the %d machines that exist", found, len(a.machines))
	}
	var byID []cloud.Machine
	for _, machine := range a.machines {
		instance, private := found[machine.Name], corev1.NodeAddress{Type: corev1.NodeInternalIP, Address: machine.Addresses[0].String()}
		if instance.ProviderID == "" || instance.Type == "" || instance.Region == "" || instance.ShutDown || !slices.Contains(instance.Addresses, private) {
			t.Errorf("%s is %+v, want a running instance with an id, a type, a region and %s", machine.Name, instance, private.Address)
		}
		byID = append(byID, cloud.Machine{Name: machine.Name, ProviderID: instance.ProviderID})
	}
	c.restart()
	if again := c.instances(byID...); !reflect.DeepEqual(again, found) {
		t.Errorf("found %+v by provider id, and %+v by address", again, found)
	}
	if a.sim == nil {
		return
	}

	stopped, released := a.machines[0], a.machines[1]
	a.sim.StopMachine(stopped.Name)
	a.sim.RemoveMachine(released.Name)
	now := c.instances(byID...)
	if _, exists := now[released.Name]; exists || !now[stopped.Name].ShutDown {
		t.Errorf("found %+v, want %s shut down and %s left out", now, stopped.Name, released.Name)
	}
	for zone, machine := range a.machines {
		a.sim.AddMachine(cloudsim.Machine{Name: machine.Name, Addresses: machine.Addresses, Zone: zone})
	}
}

func testRoutes(t *testing.T, a *account) {
	c, neighbour := a.cluster(t, first), a.cluster(t, second)
	theirs := neighbour.routeTo(0, a.machines[1])
	neighbour.route(theirs)
	for _, routes := range [][]cloud.Route{
		{c.routeTo(0, a.machines[0]), c.routeTo(1, a.machines[1])},
		{c.routeTo(1, a.machines[0])},
		nil,
	} {
		c.route(routes...)
		a.hasRoutes(t, append(routes, theirs))
		c.restart()
		a.writesNothing(t, func() {
			c.prune()
			c.route(routes...)
		})
	}

	good := c.routeTo(0, a.machines[0])
	outside := cloud.Route{Node: nodesOn(a.machines[1])[0], Destination: neighbour.routeTo(1, a.machines[1]).Destination}
	c.route(good)
	failed, err := c.driver.Route(context.WithoutCancel(a.ctx), []cloud.Route{good, outside})
	if err != nil || failed[good.Node.Name] != nil || failed[outside.Node.Name] == nil {
		t.Errorf("got %v and %v, want a failure of %s alone, whose range is another cluster's", failed, err, outside.Node.Name)
	}
	a.hasRoutes(t, []cloud.Route{good, theirs})
}

// hasRoutes looks at what a simulator's network would do with packets.
func (a *account) hasRoutes(t *testing.T, routes []cloud.Route) {
	t.Helper()
	if a.sim == nil {
		return
	}
	var want []cloudsim.Route
	for _, route := range routes {
		want = append(want, cloudsim.Route{Destination: route.Destination, NextHop: route.Node.Addresses[0]})
	}
	got := a.sim.Network().(*cloudsim.Loopback).Routes()
	for _, list := range [][]cloudsim.Route{got, want} {
		slices.SortFunc(list, func(x, y cloudsim.Route) int { return x.Destination.Compare(y.Destination) })
	}
	if !slices.Equal(got, want) {
		t.Errorf("the network has the routes %v, want %v", got, want)
	}
}
