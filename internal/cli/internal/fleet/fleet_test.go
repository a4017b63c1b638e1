package fleet

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubenest-io/kubenest/internal/cli/internal/chart"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

var now = time.Date(2030, 1, 31, 12, 0, 0, 0, time.UTC)

func ago(d time.Duration) metav1.Time { return metav1.NewTime(now.Add(-d)) }

// said takes TYPE=STATUS, and makes the type the reason.
func said(age time.Duration, pairs ...string) (conditions []metav1.Condition) {
	for _, pair := range pairs {
		kind, status, _ := strings.Cut(pair, "=")
		conditions = append(conditions, metav1.Condition{Type: kind, Status: metav1.ConditionStatus(status), Reason: kind, LastTransitionTime: ago(age)})
	}
	return conditions
}

func installed() *Snapshot {
	s := &Snapshot{}
	s.Deployments.Items = []appsv1.Deployment{{ObjectMeta: metav1.ObjectMeta{Name: chart.Operator}, Status: appsv1.DeploymentStatus{AvailableReplicas: 1}}}
	return s
}

func items(r *Report) string {
	var all []string
	for _, item := range r.Items {
		all = append(all, string(item.Level)+" "+item.Reason)
	}
	return strings.Join(all, ", ")
}

func TestClusters(t *testing.T) {
	type vc = v1alpha1.VirtualCluster
	wasReady := func(c *vc) { c.Status.FirstReadyTime = new(ago(time.Hour)) }
	operating := func(c *vc) {
		c.Status.Operations = []v1alpha1.Operation{{Kind: v1alpha1.OperationRotation, StageTime: c.CreationTimestamp}}
	}
	endsIn := func(left time.Duration) func(*vc) {
		return func(c *vc) {
			c.Status.Certificates.ExpiryTime, c.Status.Pinned = new(ago(-left)), &v1alpha1.Pinned{CertificateValidity: metav1.Duration{Duration: 100 * time.Hour}}
		}
	}
	for name, test := range map[string]struct {
		age        time.Duration
		conditions string
		edit       func(*vc)
		counts     ClusterCounts
		items      string
	}{
		"new":            {0, "", nil, ClusterCounts{Starting: 1}, "UnderWay NotSeen"},
		"starting":       {time.Minute, "Ready=False", nil, ClusterCounts{Starting: 1}, "UnderWay Ready"},
		"slow to start":  {time.Hour, "Ready=False", nil, ClusterCounts{Starting: 1}, "Warning Ready"},
		"just down":      {time.Minute, "Ready=False", wasReady, ClusterCounts{NotReady: 1}, "Warning Ready"},
		"long down":      {time.Hour, "Ready=False", wasReady, ClusterCounts{NotReady: 1}, "Fault Ready"},
		"operating":      {time.Minute, "Ready=False", operating, ClusterCounts{NotReady: 1}, "UnderWay Rotation"},
		"in an overlap":  {time.Hour, "Ready=True", operating, ClusterCounts{Ready: 1}, "UnderWay Rotation"},
		"asleep":         {time.Hour, "Ready=False Asleep=True", wasReady, ClusterCounts{Asleep: 1}, ""},
		"stalled asleep": {0, "Ready=False Asleep=True Stalled=True", nil, ClusterCounts{Stalled: 1}, "Fault Stalled"},
		"paused":         {0, "Ready=False Stalled=True", func(c *vc) { c.Spec.Paused = true }, ClusterCounts{Paused: 1}, "Warning Paused"},
		"deleting":       {0, "Ready=False BackedUp=False", func(c *vc) { c.DeletionTimestamp = new(ago(0)) }, ClusterCounts{Deleting: 1}, "UnderWay Deleting"},
		"at risk":        {0, "Ready=True BackedUp=False UpdateWithheld=True", nil, ClusterCounts{Ready: 1}, "Warning BackedUp, Warning UpdateWithheld"},
		"due to renew":   {0, "Ready=True", endsIn(30 * time.Hour), ClusterCounts{Ready: 1}, ""},
		"not renewed":    {0, "Ready=True", endsIn(time.Hour), ClusterCounts{Ready: 1}, "Warning CertificateExpiring"},
		"expired":        {0, "Ready=True", endsIn(-time.Hour), ClusterCounts{Ready: 1}, "Fault CertificateExpired"},
	} {
		s, cluster := installed(), vc{ObjectMeta: metav1.ObjectMeta{CreationTimestamp: ago(test.age)}}
		if cluster.Status.Conditions = said(test.age, strings.Fields(test.conditions)...); test.edit != nil {
			test.edit(&cluster)
		}
		s.Clusters.Items, test.counts.Total = []vc{cluster}, 1
		if report := s.SumUp(now); report.Clusters != test.counts || items(report) != test.items {
			t.Errorf("%s: got %+v and %q, want %+v and %q", name, report.Clusters, items(report), test.counts, test.items)
		}
	}
}

func TestMachines(t *testing.T) {
	free, lent := v1alpha1.GlobalNodeSpec{State: v1alpha1.NodeFree}, v1alpha1.GlobalNodeSpec{ClaimRef: &v1alpha1.ClaimRef{}}
	for _, test := range []struct {
		spec       v1alpha1.GlobalNodeSpec
		conditions string
		counts     MachineCounts
		items      string
	}{
		{v1alpha1.GlobalNodeSpec{State: v1alpha1.NodeReserved}, "AgentReady=False Lendable=False", MachineCounts{Reserved: 1}, ""},
		{free, "Lendable=True", MachineCounts{Lendable: 1}, ""},
		{free, "Lendable=False", MachineCounts{Unavailable: 1}, "Warning Lendable"},
		{lent, "Ready=True Lendable=False", MachineCounts{Lent: 1}, ""},
		{lent, "Ready=True AgentReady=False", MachineCounts{Lent: 1}, "Warning AgentReady"},
		{lent, "Ready=False", MachineCounts{Lent: 1}, "Fault Ready"},
		{lent, "Ready=False Moving=True", MachineCounts{Moving: 1}, "UnderWay Moving"},
		{lent, "Moving=True Quarantined=True", MachineCounts{Unavailable: 1}, "Fault Quarantined"},
		{v1alpha1.GlobalNodeSpec{Hold: true}, "Ready=False", MachineCounts{Held: 1}, "Warning OnHold"},
	} {
		s, status := installed(), v1alpha1.GlobalNodeStatus{Location: v1alpha1.LocationNowhere, Conditions: said(10*time.Minute, strings.Fields(test.conditions)...)}
		s.Machines.Items, test.counts.Total = []v1alpha1.GlobalNode{{Spec: test.spec, Status: status}}, 1
		if report := s.SumUp(now); report.Machines != test.counts || items(report) != test.items {
			t.Errorf("%s: got %+v and %q, want %+v and %q", test.conditions, report.Machines, items(report), test.counts, test.items)
		}
	}
}

func TestAThousandTenantsFitOneScreen(t *testing.T) {
	s := installed()
	s.Deployments.Items[0].Status.AvailableReplicas = 0
	s.Stores.Items = []v1alpha1.DataStore{{ObjectMeta: metav1.ObjectMeta{Name: "shared"}, Status: v1alpha1.DataStoreStatus{Conditions: said(0, "Ready=False")}}}
	for i := range 1000 {
		vc := v1alpha1.VirtualCluster{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: fmt.Sprintf("t%03d", i)}}
		switch vc.Status.Conditions = said(time.Hour, "Ready=True"); {
		case i == 999:
			vc.Status.Conditions = said(0, "Ready=True", "BackedUp=False")
		case i >= 500:
			vc.Status.Conditions = said(time.Hour, "Ready=False", "Stalled=True")
		}
		s.Clusters.Items = append(s.Clusters.Items, vc)
	}
	report := s.SumUp(now)
	var table, wide strings.Builder
	if err := errors.Join(report.Print(&table, false), report.Print(&wide, true)); err != nil {
		t.Fatal(err)
	}
	rest := table.String()
	for _, want := range []string{"✗ deployment", "✗ datastore shared", "✗ vc team/t500", "and 496 more", "! vc team/t999", "1000: 501 ready, 499 stalled"} {
		var found bool
		if _, rest, found = strings.Cut(rest, want); !found {
			t.Fatalf("%q is missing, or out of order:\n%s", want, &table)
		}
	}
	if lines, named := strings.Count(table.String(), "\n"), strings.Count(wide.String(), " vc team/"); lines > 24 || named != 500 {
		t.Errorf("the table has %d lines, and the wide one names %d clusters", lines, named)
	}
	if order := report.WorstFirst(s.Clusters.Items); order[0].Name != "t500" || order[499].Name != "t999" || order[500].Name != "t000" {
		t.Errorf("the order has %s, %s and %s", order[0].Name, order[499].Name, order[500].Name)
	}
}
