package cloudcontroller

import (
	"fmt"
	"regexp"
	"strings"
	"sync/atomic"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/kubenest-io/kubenest/internal/cloud"
	"github.com/kubenest-io/kubenest/internal/cloudrights"
)

var rejections = regexp.MustCompile(`kubenest_cloud_config_loads_total{result="rejected"} \d+`)

func testReload(w *world) {
	w.join("n1")
	w.publishText("format: 2")
	stale := w.Credentials()
	next := w.RotateCredentials()
	url, _ := w.start()
	page := func(path string) func() string { return func() string { return w.fetch(url + path) } }
	w.until("503 key cloud-config of ConfigMap kube-public/cloud: line 1: format is 2", page("/readyz"))
	w.until("200 ok", page("/healthz"))

	w.publish()
	w.until("200 ok", page("/readyz"))
	first := w.expose("first")
	w.told(first, "SyncLoadBalancerFailed")
	w.mount(next)
	w.answers(first, "n1")

	counted := rejections.FindString(w.fetch(url + "/metrics"))
	w.publishText("format: 1\nmachine: []")
	w.until("true", func() string { return fmt.Sprint(rejections.FindString(w.fetch(url+"/metrics")) != counted) })
	w.answers(w.expose("second"), "n1")
	w.until("200 ok", page("/readyz"))

	w.document.Cluster.Allowance.InternalOnly = true
	w.publish()
	w.told(first, "only internal load balancers")
	events := w.events(nil)
	for key := range next {
		if strings.Contains(strings.ToLower(key), "secret") && (strings.Contains(events, string(stale[key])) || strings.Contains(events, string(next[key]))) {
			w.Errorf("an event shows %s", key)
		}
	}
}

func testLease(w *world) {
	lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: cloudrights.Lease}}
	w.join("n1")
	_, stopFirst := w.start()
	w.answers(w.expose("first"), "n1")

	var standbyPrunes atomic.Int64
	w.options.Open = func(config cloud.Config) (cloud.Driver, error) {
		driver, err := w.open(config)
		return watchedDriver{driver, &standbyPrunes}, err
	}
	url, stopSecond := w.start()
	w.until("200 ok", func() string { return w.fetch(url + "/readyz") })
	w.answers(w.expose("second"), "n1")
	if standbyPrunes.Load() > 0 {
		w.Error("the replica that stands by has worked")
	}
	stopFirst()
	w.answers(w.expose("third"), "n1")
	w.holds(3, 1)
	stopSecond()
	if !w.read(lease) || ptr.Deref(lease.Spec.HolderIdentity, "") != "" {
		w.Errorf("the lease is not released: %v", lease.Spec)
	}
}
