//go:build lab

package e2e

import (
	"slices"
	"testing"

	"helm.sh/helm/v4/pkg/chart/common"
	chartutil "helm.sh/helm/v4/pkg/chart/common/util"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"helm.sh/helm/v4/pkg/engine"

	"github.com/kubenest-io/kubenest/test/lab"
)

func TestLongCloudControllerServesTheHost(t *testing.T) {
	for _, name := range cloudNames {
		t.Run(name, func(t *testing.T) {
			a := newAccount(t, name)
			s := newSpace(t, "own-"+name)
			runHostCloudController(t, name)
			s.apply(t, "t", "cloud: {account: "+name+"}")
			host.serve(t, s.name, "web", "n2")
			address := host.balanced(t, s.name, "web", "")

			// The tenant's balancer is the operator's, and neither disturbs the other.
			s.through(t, "t", a.ranges.Public)
			s.kubectl(t, "delete", "vc", "t", "--timeout="+patience.String())
			wantHello(t, address, "web")
			s.kubectl(t, "delete", "service", "web", "--timeout="+patience.String())
			a.wantUntouched(t)
		})
	}
}

// runHostCloudController applies what `helm upgrade --set hostCloudController.account=...` would add.
func runHostCloudController(t *testing.T, account string) {
	t.Helper()
	install := must(theLab.InstallArgs())(t)
	chart := must(loader.Load("deploy/chart"))(t)
	values := must(chartutil.ToRenderValues(chart, map[string]any{
		"image":               map[string]any{"registry": lab.ImageRegistry, "tag": install[slices.Index(install, "--version")+1]},
		"hostCloudController": map[string]any{"account": account, "clusterID": "host", "credentialsSecret": account + "-credentials"},
	}, common.ReleaseOptions{Name: chart.Name(), Namespace: operatorNamespace}, nil))(t)
	objects := must(engine.Engine{}.RenderWithContext(t.Context(), chart, values))(t)[chart.Name()+"/templates/host-cloud-controller.yaml"]
	must(host.try(objects, "apply", "-f", "-"))(t)
	t.Cleanup(func() { must(host.try(objects, "delete", "--cascade=foreground", "-f", "-"))(t) })
	host.await(t, "condition=Available", "-n", operatorNamespace, "deployment/kubenest-host-cloud-controller")
}
