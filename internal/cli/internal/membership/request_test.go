package membership

import (
	"fmt"
	"testing"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

func TestOnlyWhatIsAskedForIsLinked(t *testing.T) {
	p2p := func(options *v1alpha1.ClusterLinkOptions) { options.NetworkType = v1alpha1.NetworkP2P }
	for name, test := range map[string]struct {
		joins []Request
		want  string
	}{
		"no flag":                 {[]Request{{}}, "leaf true, linked false, gateway"},
		"the link alone":          {[]Request{{Link: new(true)}}, "leaf false, linked true, gateway"},
		"a flag for the link":     {[]Request{{LinkOptions: p2p}}, "leaf false, linked true, p2p"},
		"that flag for a tenant":  {[]Request{{Tenant: "a/b", LinkOptions: p2p}}, "leaf true, linked false, p2p"},
		"a tenant that is linked": {[]Request{{Tenant: "a/b", Link: new(true)}, {Tenant: "a/b"}}, "leaf false, linked true, gateway"},
		"a link that is off":      {[]Request{{Link: new(true)}, {Link: new(false)}, {LinkOptions: p2p}}, "leaf false, linked false, p2p"},
		"joining again":           {[]Request{{LinkOptions: p2p}, {Tree: new(true)}}, "leaf true, linked true, p2p"},
	} {
		cluster := &v1alpha1.Cluster{}
		for _, request := range test.joins {
			request.apply(cluster, nil)
			cluster.UID = "stored"
		}
		if got := fmt.Sprintf("leaf %t, linked %t, %s", cluster.IsLeaf(), cluster.IsLinked(), cluster.LinkOptions().NetworkType); got != test.want {
			t.Errorf("%s: got %s, want %s", name, got, test.want)
		}
	}
}
