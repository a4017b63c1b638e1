package nodes

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/record"

	"github.com/kubenest-io/kubenest/internal/cloud"
	"github.com/kubenest-io/kubenest/internal/cloudconfig"
	"github.com/kubenest-io/kubenest/internal/cloudcontroller/live"
	"github.com/kubenest-io/kubenest/internal/cloudcontroller/notice"
)

var dualStack = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: "10.0.0.1"}, {Type: corev1.NodeInternalIP, Address: "fd00::1"}}

// countingDriver has every instance but "gone", "foreign" and "refused", and notes the size of each call.
type countingDriver struct {
	cloud.Driver
	calls []int
	hang  bool
}

func (d *countingDriver) Instances(ctx context.Context, machines []cloud.Machine) (map[string]cloud.Instance, error) {
	d.calls = append(d.calls, len(machines))
	if d.hang {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	var err error
	instances := map[string]cloud.Instance{}
	for _, machine := range machines {
		switch machine.ProviderID {
		case "gone", "":
		case "foreign":
			err = errors.New("not of this cloud")
		case "refused":
			return nil, cloud.Refuse("not of this account")
		default:
			instances[machine.Name] = cloud.Instance{ProviderID: machine.ProviderID, Addresses: dualStack}
		}
	}
	return instances, err
}

func hostWith(nodes ...*corev1.Node) (provider, *countingDriver) {
	driver := &countingDriver{}
	config := live.New(func(cloud.Config) (cloud.Driver, error) { return driver, nil })
	config.SetDocument(cloudconfig.Document{})
	config.SetCredentials(nil)
	return provider{&Controller{
		config: config, board: notice.NewBoard(&record.FakeRecorder{}),
		lookup: &lookup{nodes: func() []*corev1.Node { return nodes }, maxAge: 15 * time.Second, timeout: time.Minute},
	}}, driver
}

func node(name, providerID string, ready corev1.ConditionStatus) *corev1.Node {
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.NodeSpec{ProviderID: providerID},
		Status: corev1.NodeStatus{Addresses: dualStack[:1], Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: ready}}},
	}
}

func TestManyNodesAreOneCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		nodes := []*corev1.Node{node("silent", "i-silent", corev1.ConditionUnknown)}
		for i := range 199 {
			nodes = append(nodes, node(fmt.Sprint("n", i), fmt.Sprint("i-", i), corev1.ConditionTrue))
		}
		p, driver := hostWith(nodes...)
		for _, node := range nodes {
			if metadata, err := p.InstanceMetadata(t.Context(), node); err != nil || metadata.ProviderID != node.Spec.ProviderID {
				t.Fatalf("%s: got %v, %v", node.Name, metadata, err)
			}
		}
		time.Sleep(time.Minute)
		if exists, err := p.InstanceExists(t.Context(), nodes[0]); !exists || err != nil {
			t.Errorf("got %t, %v", exists, err)
		}

		p.lookup.forget()
		driver.hang = true
		for _, node := range nodes {
			if _, err := p.InstanceMetadata(t.Context(), node); !errors.Is(err, context.DeadlineExceeded) {
				t.Fatalf("%s: got %v from a cloud that hangs", node.Name, err)
			}
		}
		if want := []int{200, 1, 200}; !slices.Equal(driver.calls, want) {
			t.Errorf("the calls were for %v machines, want %v", driver.calls, want)
		}
	})
}

func TestOnlyASilentNodeThatWasAnInstanceIsGivenUp(t *testing.T) {
	for node, want := range map[*corev1.Node]bool{
		node("silent", "gone", corev1.ConditionUnknown):  false,
		node("reporting", "gone", corev1.ConditionFalse): true,
		node("bare-metal", "", corev1.ConditionUnknown):  true,
	} {
		p, _ := hostWith(node)
		if got, err := p.InstanceExists(t.Context(), node); got != want || err != nil {
			t.Errorf("%s: got %t, %v", node.Name, got, err)
		}
	}
}

func TestAddressesAreGivenOnlyWhenTheyDiffer(t *testing.T) {
	hostName, stale := corev1.NodeAddress{Type: corev1.NodeHostName, Address: "n"}, corev1.NodeAddress{Type: corev1.NodeExternalIP, Address: "203.0.113.1"}
	for _, test := range []struct{ have, want []corev1.NodeAddress }{
		{append(dualStack[:2:2], hostName), nil},
		{append(dualStack[:2:2], stale), dualStack},
		{dualStack[:1], dualStack},
	} {
		n := node("n", "i-1", corev1.ConditionTrue)
		n.Status.Addresses = test.have
		p, _ := hostWith(n)
		if metadata, err := p.InstanceMetadata(t.Context(), n); err != nil || !slices.Equal(metadata.NodeAddresses, test.want) {
			t.Errorf("with %v got %v, %v", test.have, metadata, err)
		}
	}
}

func TestOneNodesErrorIsNotAnothers(t *testing.T) {
	for _, id := range []string{"foreign", "refused"} {
		bad, gone, good := node("bad", id, corev1.ConditionUnknown), node("gone", "gone", corev1.ConditionUnknown), node("good", "i-1", corev1.ConditionUnknown)
		p, _ := hostWith(bad, gone, good)
		if _, err := p.InstanceExists(t.Context(), bad); err == nil {
			t.Errorf("a %s Node gives no error", id)
		}
		for _, other := range []*corev1.Node{gone, good} {
			if exists, err := p.InstanceExists(t.Context(), other); exists != (other == good) || err != nil {
				t.Errorf("beside a %s Node, %s gives %t, %v", id, other.Name, exists, err)
			}
		}
	}
}
