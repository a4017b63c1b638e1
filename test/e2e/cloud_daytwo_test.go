//go:build lab

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
	"github.com/kubenest-io/kubenest/test/cloudsim"
	"github.com/kubenest-io/kubenest/test/cloudsim/alibaba"
)

func TestLongCloudTenantOnDayTwo(t *testing.T) {
	for _, name := range cloudNames {
		t.Run(name, func(t *testing.T) { tellDayTwoInCloud(t, newAccount(t, name)) })
	}
}

func tellDayTwoInCloud(t *testing.T, a *account) {
	s := newSpace(t, "day-two-"+a.name)
	inCloud := "cloud: {account: " + a.name + "}"
	var c cluster
	var address string

	step(t, "a cluster waits until the account admits it", func(t *testing.T) {
		a.allow(t, s, "clusters: [other]")
		s.apply(t, "t", inCloud+", promotePolicies: [{nodeCount: 2}]")
		wantIn(t, s.reaches(t, "t", v1alpha1.ConditionStalled, "CloudNotAllowed"), "spec.allow")
		if pods := s.podsOf(t, "t"); len(pods) > 0 || len(a.Journal().Writes()) > 0 {
			t.Errorf("it has %d pods, and the cloud got %v", len(pods), a.Journal().Writes())
		}
		a.allow(t, s, "podCIDRs: [10.128.0.0/12], internalOnly: true")
		wantIn(t, s.reaches(t, "t", v1alpha1.ConditionExposureReady, "LoadBalancerRefused"), "spec.exposure.loadBalancer.internal")
		s.patch(t, "t", "exposure: {loadBalancer: {internal: true}}")
		c = s.through(t, "t", a.ranges.Private)
		s.apply(t, "twin", inCloud+", network: {podCIDRs: [10.128.0.0/20]}")
		s.reaches(t, "twin", v1alpha1.ConditionStalled, "PodRangeTaken")
		s.kubectl(t, "delete", "vc", "twin")
	})
	step(t, "pods reach each other by the cloud's routes alone", func(t *testing.T) {
		c.serve(t, "default", "web", "n2")
		c.serve(t, "default", "far", "n3")
		c.fetch(t, "web", "http://far", "far")
		wantIn(t, on(t, "n2", "ip", "route", "get", c.kubectl(t, "get", "pods", "-l", "app=far", "-o", "jsonpath={.items[0].status.podIP}")), "via 198.18.0.1 ")
	})
	step(t, "a refused Service gets its address when the admin allows it", func(t *testing.T) {
		c.kubectl(t, "patch", "service", "web", "-p", "spec: {type: LoadBalancer}")
		c.wantEvent(t, "web", "only internal load balancers")
		a.allow(t, s, "podCIDRs: [10.128.0.0/12]")
		address = c.balanced(t, "default", "web", "externalTrafficPolicy: Local")
	})
	step(t, "the API server's balancer cannot be taken, even where it is listed", func(t *testing.T) {
		own := s.get(t, "t").Status.LoadBalancerAddresses[0]
		listed, metadata := "addresses: ["+own+"]", "annotations: {service.beta.kubernetes.io/azure-load-balancer-internal: 'true'}}, spec: {loadBalancerIP: "+own+", "
		if sim, ok := a.Cloud.(*alibaba.Sim); ok {
			const prefix = "service.beta.kubernetes.io/alibaba-cloud-loadbalancer-"
			id := sim.Balancers()[0].ID
			listed, metadata = "loadBalancers: ["+id+"]", fmt.Sprintf("annotations: {%sid: %s, %[1]sforce-override-listeners: 'true'}}, spec: {", prefix, id)
		}
		a.allow(t, s, "podCIDRs: [10.128.0.0/12], "+listed)
		must(c.try("---\n{apiVersion: v1, kind: Service, metadata: {name: thief, "+metadata+"type: LoadBalancer, selector: {app: web}, ports: [{port: 443}]}}", "apply", "-f", "-"))(t)
		c.wantEvent(t, "thief", "SyncLoadBalancerFailed")
		if ingress := c.kubectl(t, "get", "service", "thief", "-o", "jsonpath={.status.loadBalancer.ingress}"); ingress != "" {
			t.Errorf("it got %s", ingress)
		}
		c.kubectl(t, "delete", "service", "thief", "--timeout="+patience.String())
	})
	step(t, "new credentials restart nothing", func(t *testing.T) {
		before := s.cloudControllers(t)[0]
		a.RotateCredentials()
		_, secret := cloudsim.Account(a, a.name, operatorNamespace)
		check(t, host.Update(t.Context(), secret))
		c.balanced(t, "default", "far", "")
		if after := s.cloudControllers(t)[0]; after.UID != before.UID || after.Status.ContainerStatuses[0].RestartCount > 0 {
			t.Errorf("the controller was %s, and is %s with %+v", before.Name, after.Name, after.Status.ContainerStatuses)
		}
		s.ready(t, "t")
	})
	step(t, "nothing is written at rest or across restarts", func(t *testing.T) {
		a.Journal().Reset()
		host.kubectl(t, "delete", "pod", "-n", operatorNamespace, s.cloudControllers(t)[0].Name)
		host.await(t, "condition=Ready", "-n", operatorNamespace, "pod/"+s.cloudControllers(t)[0].Name)
		s.ready(t, "t")
		wantNothingWrittenAtRest(t, s, c)
		if calls, writes := a.Journal().Calls(), a.Journal().Writes(); len(calls) == 0 || len(writes) > 0 {
			t.Errorf("the cloud got %d calls, with the writes %v", len(calls), writes)
		}
	})
	for _, entry := range []string{"podCIDRs: [10.128.0.0/12]", "clusters: [other]"} {
		step(t, "a machine that goes back leaves the balancers and the routes, with "+entry, func(t *testing.T) {
			s.patch(t, "t", "promotePolicies: [{nodeCount: 2}]")
			s.ready(t, "t")
			podRange := c.kubectl(t, "get", "node", "n3", "-o", "jsonpath={.spec.podCIDR}")
			a.wantMention(t, podRange, true)
			a.wantMention(t, a.asBackend("n3"), true)
			a.allow(t, s, entry)
			s.patch(t, "t", onN2)
			a.wantMention(t, podRange, false)
			a.wantMention(t, a.asBackend("n3"), false)
			wantHello(t, address, "web")
			a.allow(t, s, "podCIDRs: [10.128.0.0/12]")
			s.ready(t, "t")
		})
	}
	step(t, "a pause does not keep what the admin takes away", func(t *testing.T) {
		s.patch(t, "t", "paused: true")
		s.reaches(t, "t", v1alpha1.ConditionStalled, "Paused")
		a.allow(t, s, "clusters: [other]")
		eventually(t, "the controller ends", func() error { return expect(len(s.cloudControllers(t)) == 0, "it runs") })
		wantHello(t, address, "web")
		a.allow(t, s, "podCIDRs: [10.128.0.0/12]")
		s.patch(t, "t", "paused: false")
	})
	step(t, "asleep, it keeps its balancers, and they lead to no machine", func(t *testing.T) {
		endpoint := s.get(t, "t").Status.Endpoint
		kosmosctl(t, "sleep", "t", "-n", s.name)
		eventually(t, "the controller ends", func() error { return expect(len(s.cloudControllers(t)) == 0, "it runs") })
		a.wantMention(t, a.asBackend("n2"), false)
		kosmosctl(t, "wake", "t", "-n", s.name)
		wantHello(t, address, "web")
		if woken := s.get(t, "t").Status.Endpoint; woken != endpoint {
			t.Errorf("it moved from %s to %s", endpoint, woken)
		}
	})
	step(t, "the API server moves to a public balancer", func(t *testing.T) {
		private := s.get(t, "t").Status.LoadBalancerAddresses[0]
		s.patch(t, "t", "exposure: null")
		c = s.through(t, "t", a.ranges.Public)
		c.wantN2At(t, strings.TrimPrefix(c.config.Host, "https://"))
		a.wantMention(t, private, false)
	})
	step(t, "another exposure ends the API server's balancer, and no other", func(t *testing.T) {
		mark := tenant.CloudOf(s.get(t, "t")).APIServerID()
		a.wantMention(t, mark, true)
		s.patch(t, "t", "kubeInKubeConfig: {apiServerServiceType: nodePort}")
		c = s.ready(t, "t")
		a.wantMention(t, mark, false)
		c.fetch(t, "web", "http://"+address, "web")
	})
	step(t, "a deletion outlasts a cloud that is down, the operator, and an impatient person", func(t *testing.T) {
		a.Faults().Add(cloudsim.Fault{Kind: cloudsim.Fail})
		defer a.Faults().Clear()
		host.kubectl(t, "delete", "cloudaccount", a.name, "--wait=false")
		s.kubectl(t, "delete", "vc", "t", "--wait=false")
		eventually(t, "the cluster says what holds it", func() error {
			reason := s.get(t, "t").Status.Reason
			return expect(strings.Contains(reason, "Cannot remove its load balancers"), "it says %q", reason)
		})
		wantHome(t, "n2")
		s.kubectl(t, "patch", "vc", "t", "--type=merge", "-p", "metadata: {finalizers: null}")
		// That leaves etcd's claim behind as well.
		s.kubectl(t, "delete", "persistentvolumeclaims", "--all")
		operatorKiller(t)()
		wantIn(t, host.kubectl(t, "get", "cloudaccount", a.name, "-o", "jsonpath={.status.marks}"), `"state":"Leaving"`, `"name":"t"`)
		a.Faults().Clear()
		host.await(t, "delete", "cloudaccount/"+a.name)
		a.wantUntouched(t)
	})
}
