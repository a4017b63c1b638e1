package cloudaccount_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/kubenest-io/kubenest/internal/apitest"
	"github.com/kubenest-io/kubenest/internal/cloud"
	"github.com/kubenest-io/kubenest/internal/cloudjob"
	"github.com/kubenest-io/kubenest/internal/clouds"
	"github.com/kubenest-io/kubenest/internal/controller/cloudaccount"
	"github.com/kubenest-io/kubenest/internal/index"
	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/internal/tenant/tenanttest"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
	"github.com/kubenest-io/kubenest/test/cloudsim"
	"github.com/kubenest-io/kubenest/test/cloudsim/alibaba"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestAnAccountFromItsFirstCheckToItsDeletion(t *testing.T) {
	ctx, server, sim := t.Context(), apitest.Start(t), alibaba.Start(t, cloudsim.Options{NoTraffic: true})
	host, untouched := server.Client, sim.Snapshot()
	mgr, err := manager.New(server.Config, manager.Options{
		Scheme: host.Scheme(), Metrics: metricsserver.Options{BindAddress: "0"}, Controller: config.Controller{SkipNameValidation: new(true)},
	})
	must(t, err)
	must(t, index.Register(ctx, mgr.GetFieldIndexer()))
	must(t, cloudaccount.Setup(ctx, mgr, &cloudjob.Clouds{Secrets: host, Namespace: "default", Open: clouds.Open}))
	go func() { _ = mgr.Start(ctx) }()

	account, secret := cloudsim.Account(sim, "prod", "default")
	shows := func(want string) {
		t.Helper()
		for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
			var live v1alpha1.CloudAccount
			err := host.Get(ctx, client.ObjectKeyFromObject(account), &live)
			got := fmt.Sprintf("gone=%v %+v", apierrors.IsNotFound(err), live.Status)
			if strings.Contains(got, string(secret.Data["accessKeySecret"])) {
				t.Fatal("the status holds the key")
			}
			if strings.Contains(got, want) {
				return
			}
			if time.Now().After(deadline) {
				t.Fatalf("got %s, want %q", got, want)
			}
		}
	}
	allow := func(entry string) {
		must(t, host.Patch(ctx, account, client.RawPatch(types.MergePatchType, []byte(`{"spec":{"allow":[`+entry+`]}}`))))
	}

	must(t, host.Create(ctx, account))
	shows("the Secret default/prod-credentials, which should hold the account's credentials, does not exist")
	must(t, host.Create(ctx, secret))
	shows("Reason:Ready")
	allow(`{"namespaceSelector":{"matchExpressions":[{"key":"a","operator":"in"}]}}`)
	shows("spec.allow[0].namespaceSelector")
	allow(`{"namespaces":["default"]}`)
	shows("Reason:Ready")

	cluster := tenanttest.Cluster(t, "web", "cloud: {account: prod}")
	pinned := cluster.Status.Pinned
	cluster.Namespace, cluster.UID, pinned.Cloud = "default", "", cluster.Spec.Cloud
	must(t, host.Create(ctx, cluster))
	cluster.Status.Pinned = pinned
	must(t, host.Status().Update(ctx, cluster))
	mark := tenant.CloudOf(cluster)
	shows("Mark:" + mark.ID + " Namespace:default Name:web PodCIDRs:[] State:InUse")

	driver, err := clouds.Open(cloud.Config{Settings: sim.Settings(), Cluster: cloud.Cluster{ID: mark.ID}, Credentials: func() cloud.Credentials { return secret.Data }})
	must(t, err)
	service := &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "front", UID: "1"},
		Spec:       corev1.ServiceSpec{Type: corev1.ServiceTypeLoadBalancer, Ports: []corev1.ServicePort{{Protocol: corev1.ProtocolTCP, Port: 80, NodePort: 30080}}},
	}
	driver.Balance(ctx, []cloud.Service{{Service: service}}, nil, func(_ types.UID, outcome cloud.Outcome) { err = outcome.Err })
	must(t, err)
	controller := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: mark.Controller() + "-abc", Labels: tenant.NamesOf(cluster).LabelsAbroad()},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "c", Image: "i"}}},
	}
	must(t, host.Create(ctx, controller))
	// The controller's cache must have the pod before the cluster goes, as it has one that has run for a while.
	for mgr.GetClient().Get(ctx, client.ObjectKeyFromObject(controller), controller) != nil {
		time.Sleep(20 * time.Millisecond)
	}

	must(t, host.Delete(ctx, account))
	must(t, host.Delete(ctx, cluster))
	shows("Message:Waiting for the cloud controller to end")
	if len(sim.Balancers()) != 1 {
		t.Errorf("while the controller runs, the account has the balancers %v", sim.Balancers())
	}
	must(t, host.Delete(ctx, controller))
	shows("gone=true")
	if now := sim.Snapshot(); now != untouched {
		t.Errorf("the account still holds:\n%s", now)
	}
}
