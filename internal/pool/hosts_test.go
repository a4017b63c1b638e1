package pool

import (
	"errors"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

func TestPlace(t *testing.T) {
	const gi = 1 << 30
	for name, c := range map[string]struct {
		hosts []Host
		want  string
	}{
		"none":                          {},
		"most free":                     {[]Host{{Name: "a", Memory: 9 * gi, Tenants: []int64{6 * gi}}, {Name: "b", Memory: 4 * gi}}, "b"},
		"equals by name":                {[]Host{{Name: "b", Memory: gi}, {Name: "a", Memory: gi}}, "a"},
		"a tenant without pods counts":  {[]Host{{Name: "a", Memory: 4 * gi, Tenants: []int64{0}}, {Name: "b", Memory: 4 * gi}}, "b"},
		"refused":                       {[]Host{{Name: "a", Memory: 9 * gi, Refusal: errors.New("no")}, {Name: "b"}}, "b"},
		"full":                          {[]Host{{Name: "a", Memory: 9 * gi, Limit: new(int32(1)), Tenants: []int64{0}}, {Name: "b"}}, "b"},
		"a limit of zero":               {[]Host{{Name: "a", Limit: new(int32(0))}}, ""},
		"the scheduler judges the last": {[]Host{{Name: "a", Memory: gi, Tenants: []int64{5 * gi}}}, "a"},
	} {
		if got, found := Place(c.hosts); got != c.want || found != (c.want != "") {
			t.Errorf("%s: got %q, %v; want %q", name, got, found, c.want)
		}
	}
}

func TestSelects(t *testing.T) {
	for _, c := range []struct {
		choice     v1alpha1.HostChoice
		root, east bool
	}{
		{v1alpha1.HostChoice{}, true, false},
		{v1alpha1.HostChoice{Name: "east"}, false, true},
		{v1alpha1.HostChoice{Selector: &metav1.LabelSelector{}}, true, true},
		{v1alpha1.HostChoice{Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"zone": "b"}}}, false, true},
	} {
		root, _ := Selects(c.choice, v1alpha1.RootCluster, nil)
		east, err := Selects(c.choice, "east", map[string]string{"zone": "b"})
		if root != c.root || east != c.east || err != nil {
			t.Errorf("%+v: got %v and %v, %v", c.choice, root, east, err)
		}
	}
}
