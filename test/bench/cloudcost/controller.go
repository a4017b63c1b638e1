package cloudcost

import (
	"context"
	"fmt"
	"net"
	"time"

	"k8s.io/client-go/rest"

	"github.com/kubenest-io/kubenest/internal/cloud"
	"github.com/kubenest-io/kubenest/internal/cloudconfig"
	"github.com/kubenest-io/kubenest/internal/cloudcontroller"
	"github.com/kubenest-io/kubenest/internal/cloudcontroller/source"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
	"github.com/kubenest-io/kubenest/test/cloudsim"
	"github.com/kubenest-io/kubenest/test/cloudsim/alibaba"
	"github.com/kubenest-io/kubenest/test/cloudsim/azure"
)

// plenty is above every quota that is in the way.
const plenty = 1000

// Clouds are those that can be measured.
var Clouds = []string{"alibaba", "azure"}

type simulator interface {
	cloudsim.Cloud
	Network() cloudsim.Network
}

func simulate(name string) (simulator, error) {
	options := cloudsim.Options{NoTraffic: true}
	switch name {
	case "alibaba":
		sim, err := alibaba.New(options)
		if err == nil {
			sim.SetQuotas(func(q *alibaba.Quotas) {
				q.Balancers, q.BackendsPerBalancer, q.AttachmentsPerServer = plenty, plenty, plenty
			})
		}
		return sim, err
	case "azure":
		return azure.New(options)
	}
	return nil, fmt.Errorf("there is no cloud %q, only %q", name, Clouds)
}

// runController serves a tenant until ctx ends.
func runController(ctx context.Context, apiServer *rest.Config, sim simulator, machines []cloud.Machine, watcher *watcher) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	configure := func(_ context.Context, sink source.Sink) error {
		sink.SetCredentials(sim.Credentials())
		sink.SetDocument(cloudconfig.Document{
			Format: cloudconfig.Format, Account: sim.Settings(), Machines: machines,
			Cluster: cloud.Cluster{ID: "bench", Allowance: &v1alpha1.CloudAllowance{MaxServices: new(int32(plenty))}},
		})
		return nil
	}
	return cloudcontroller.Run(ctx, cloudcontroller.Options{
		Cluster: apiServer, Sources: []source.Source{configure}, Open: watcher.open, Listener: listener,
		Resync: time.Hour, ResyncNow: watcher.resyncs, NodeMonitorPeriod: time.Hour, Timeout: patience,
	})
}
