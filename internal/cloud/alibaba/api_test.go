package alibaba_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/kubenest-io/kubenest/internal/cloud"
	"github.com/kubenest-io/kubenest/internal/cloud/alibaba"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
	"github.com/kubenest-io/kubenest/test/cloudsim"
)

func TestNewMakesNoCallAndNamesBadSettings(t *testing.T) {
	w := newWorld(t)
	equal(t, w.calls(func() { w.host("blue", 0) }), nil)
	for words, change := range map[string]func(*cloud.Config){
		"no alibaba settings":  func(c *cloud.Config) { c.Settings.Alibaba = nil },
		"cluster id":           func(c *cloud.Config) { c.Cluster.ID = "blue/red" },
		"endpoints.slb":        func(c *cloud.Config) { c.Settings.Alibaba.Endpoints.SLB = "http://127.0.0.1" },
		"certificateAuthority": func(c *cloud.Config) { c.Settings.CertificateAuthority = "text" },
	} {
		config := w.host("blue", 0).config
		change(&config)
		_, err := alibaba.New(config)
		fails(t, err, words)
	}
}

func TestCheckOnlyReadsAndNamesWhatIsMissing(t *testing.T) {
	w := newWorld(t)
	equal(t, w.host("blue", 0).Check(t.Context()), nil)
	for words, change := range map[string]func(*cloud.Config){
		"no VPC vpc-other":     func(c *cloud.Config) { c.Settings.Alibaba.VPCID = "vpc-other" },
		"no vSwitch vsw-other": func(c *cloud.Config) { c.Settings.Alibaba.VSwitchID = "vsw-other" },
		"no route table":       func(c *cloud.Config) { c.Settings.Alibaba.RouteTableIDs = []v1alpha1.AlibabaID{"vtb-other"} },
		"have no accessKeyID":  func(c *cloud.Config) { c.Credentials = func() cloud.Credentials { return nil } },
	} {
		fails(t, w.host("blue", 0, change).Check(t.Context()), words)
	}
	equal(t, w.Journal().Writes(), nil)
}

func TestNewCredentialsWorkAtOnceAndNeverShow(t *testing.T) {
	w := newWorld(t)
	keys := cloud.Credentials(w.Credentials())
	c := w.host("blue", 0, func(config *cloud.Config) { config.Credentials = func() cloud.Credentials { return keys } })
	discreet := func(words string) {
		t.Helper()
		err := c.Check(t.Context())
		fails(t, err, words)
		for _, secret := range []string{keys.Get("accessKeyID"), keys.Get("accessKeySecret"), keys.Get("securityToken"), "Signature=", "%2F", "\n"} {
			if secret != "" && strings.Contains(fmt.Sprintf("%+v", err), secret) {
				t.Errorf("%q is in %v", secret, err)
			}
		}
	}
	fresh := w.RotateToTemporaryCredentials()
	discreet("DescribeVpcs: InvalidAccessKeyId")
	keys = fresh
	keys["accessKeySecret"] = append(keys["accessKeySecret"], '\n')
	equal(t, c.Check(t.Context()), nil)
	w.Faults().Add(cloudsim.Fault{Kind: cloudsim.LoseReply})
	discreet("DescribeVpcs: ")
	w.Faults().Clear()
	keys["accessKeySecret"] = []byte("mistyped")
	discreet("DescribeVpcs: SignatureDoesNotMatch")
}

func TestTransientErrorsAreRetriedAndThrottlingIsReported(t *testing.T) {
	c, s := newWorld(t).host("blue", 1), newService("web")
	c.Faults().Add(cloudsim.Fault{Kind: cloudsim.Throttle, Times: 1, Delay: 7 * time.Second, Match: cloudsim.IsWrite})
	err := c.try(t.Context(), s)[0].Err
	throttled, ok := errors.AsType[*cloud.ThrottledError](err)
	if !ok {
		t.Fatalf("got %v, want throttling", err)
	}
	equal(t, *throttled, cloud.ThrottledError{RetryAfter: 7 * time.Second, Message: "CreateLoadBalancer: Throttling.User: Request was denied due to user flow control."})
	equal(t, len(c.Journal().Writes()), 1)

	calls := 0
	c.Faults().Add(cloudsim.Fault{Kind: cloudsim.Transient, Match: func(cloudsim.Call) bool { calls++; return calls%2 == 1 }})
	c.sync(s)
}

func TestCallsEndWithTheirContextAndKeepToTheRateLimit(t *testing.T) {
	w := newWorld(t)
	ctx, cancel := context.WithCancel(t.Context())
	w.Faults().Add(cloudsim.Fault{Kind: cloudsim.Slow, Times: 1, Delay: time.Hour, Match: func(cloudsim.Call) bool { cancel(); return true }})
	equal(t, w.host("blue", 0).Check(ctx), context.Canceled)

	c := w.host("blue", 0, func(config *cloud.Config) {
		config.Settings.RateLimit = v1alpha1.CloudRateLimit{CallsPerSecond: 1, Burst: 1}
	})
	start := time.Now()
	equal(t, c.Check(t.Context()), nil)
	if took := time.Since(start); took < 900*time.Millisecond {
		t.Errorf("two calls at one a second took %v", took)
	}
}

func TestLatenciesAreMeasuredByVerb(t *testing.T) {
	c, s := newWorld(t).host("blue", 1), newService("web")
	c.sync(s)
	c.sync(removal(s))
	c.route(c.routes()...)
	c.route()
	verbs := map[string][]string{}
	for _, family := range must(metrics.Registry.Gather()) {
		for _, metric := range family.GetMetric() {
			if strings.HasPrefix(family.GetName(), "ccm_") && len(metric.GetHistogram().GetBucket()) == 20 {
				verbs[family.GetName()] = append(verbs[family.GetName()], metric.GetLabel()[0].GetValue())
			}
		}
	}
	all := []string{"create", "delete", "reconcile"}
	equal(t, verbs, map[string][]string{"ccm_slb_latencies_duration_milliseconds": all, "ccm_route_latencies_duration_milliseconds": all})
}

func TestCallsAreCountedUnderTheSharedName(t *testing.T) {
	successes := func() (count float64) {
		for _, family := range must(metrics.Registry.Gather()) {
			for _, metric := range family.GetMetric() {
				if labels := metric.GetLabel(); family.GetName() == "kubenest_cloud_calls_total" && labels[0].GetValue() == "alibaba" && labels[1].GetValue() == "success" {
					count += metric.GetCounter().GetValue()
				}
			}
		}
		return count
	}
	before := successes()
	newWorld(t).host("blue", 1).sync(newService("web"))
	equal(t, successes() > before, true)
}
