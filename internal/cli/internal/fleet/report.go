// Package fleet sums up all that a root looks after, from what the operator has reported.
package fleet

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	// outageAfter is longer than a rollout or a move keeps something from being ready.
	outageAfter = 5 * time.Minute
	// slowAfter is longer than one step of work usually takes.
	slowAfter = 15 * time.Minute
)

// Level is how much an Item needs a person.
type Level string

// The levels.
const (
	Fault    Level = "Fault"
	Warning  Level = "Warning"
	UnderWay Level = "UnderWay"
)

// The kinds of Item.
const (
	kindDeployment = "Deployment"
	kindMember     = "Cluster"
	kindStore      = "DataStore"
	kindAccount    = "CloudAccount"
	kindCluster    = "VirtualCluster"
	kindMachine    = "GlobalNode"
	kindPool       = "VirtualClusterPool"
	kindClaim      = "VirtualClusterClaim"
)

var (
	levelOrder = []Level{Fault, Warning, UnderWay}
	// kindOrder has first what many others depend on.
	kindOrder = []string{kindDeployment, kindMember, kindStore, kindAccount, kindCluster, kindMachine, kindPool, kindClaim}
)

// Report is what kosmosctl prints. Its fields are kept as those of the API are.
type Report struct {
	// Items are the worst first, and within a level and a kind the oldest.
	Items    []Item        `json:"items"`
	Clusters ClusterCounts `json:"clusters"`
	// Versions counts clusters by the Kubernetes version that they run.
	Versions      map[string]int `json:"versions"`
	Machines      MachineCounts  `json:"machines"`
	Deployments   Count          `json:"deployments"`
	Members       Count          `json:"members"`
	DataStores    Count          `json:"dataStores"`
	CloudAccounts Count          `json:"cloudAccounts"`
	Pools         Count          `json:"pools"`
	Claims        Count          `json:"claims"`
	// Unread holds, by kind, why it is missing from the report.
	Unread map[string]string `json:"unread,omitempty"`
}

// Item is something that is wrong with an object, or under way in it.
type Item struct {
	Level     Level       `json:"level"`
	Kind      string      `json:"kind"`
	Namespace string      `json:"namespace,omitempty"`
	Name      string      `json:"name"`
	Reason    string      `json:"reason"`
	Message   string      `json:"message"`
	Since     metav1.Time `json:"since,omitzero"`
}

// Count is that of one kind.
type Count struct {
	Total int `json:"total"`
	Ready int `json:"ready"`
}

// ClusterCounts has each VirtualCluster in Total and one other field.
type ClusterCounts struct {
	Total    int `json:"total"`
	Ready    int `json:"ready"`
	Stalled  int `json:"stalled"`
	NotReady int `json:"notReady"`
	Starting int `json:"starting"`
	Asleep   int `json:"asleep"`
	Paused   int `json:"paused"`
	Deleting int `json:"deleting"`
}

// MachineCounts has each GlobalNode in Total and one other field.
type MachineCounts struct {
	Total       int `json:"total"`
	Lent        int `json:"lent"`
	Lendable    int `json:"lendable"`
	Reserved    int `json:"reserved"`
	Moving      int `json:"moving"`
	Held        int `json:"held"`
	Unavailable int `json:"unavailable"`
}

// tally makes a Report.
type tally struct {
	Report
	now time.Time
}

// SumUp judges how long things have lasted by now.
func (s *Snapshot) SumUp(now time.Time) *Report {
	t := &tally{Report: Report{Items: []Item{}, Versions: map[string]int{}, Unread: s.unread}, now: now}
	if _, unread := s.unread[kindDeployment]; !unread {
		t.addDeployments(s.Deployments.Items)
	}
	for i := range s.Clusters.Items {
		t.addCluster(&s.Clusters.Items[i])
	}
	for i := range s.Machines.Items {
		t.addMachine(&s.Machines.Items[i])
	}
	t.addShared(s)
	slices.SortFunc(t.Items, func(a, b Item) int {
		return cmp.Or(
			slices.Index(levelOrder, a.Level)-slices.Index(levelOrder, b.Level), slices.Index(kindOrder, a.Kind)-slices.Index(kindOrder, b.Kind),
			a.Since.Compare(b.Since.Time), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Reason, b.Reason))
	})
	return &t.Report
}

// notes adds the items of one object.
type notes struct {
	*tally
	kind   string
	object client.Object
}

func (n notes) add(level Level, reason, message string, since metav1.Time) {
	n.Items = append(n.Items, Item{Level: level, Kind: n.kind, Namespace: n.object.GetNamespace(), Name: n.object.GetName(), Reason: reason, Message: message, Since: since})
}

func (n notes) quote(level Level, said *metav1.Condition) {
	n.add(level, said.Reason, said.Message, said.LastTransitionTime)
}

// outage is for what should be ready and is not, which may be a change or a fault.
func (n notes) outage(said *metav1.Condition) {
	if n.now.Sub(said.LastTransitionTime.Time) > outageAfter {
		n.quote(Fault, said)
	} else {
		n.quote(Warning, said)
	}
}

// work is for what should end by itself.
func (n notes) work(reason, message string, since metav1.Time) {
	if !since.IsZero() && n.now.Sub(since.Time) > slowAfter {
		n.add(Warning, reason, message, since)
	} else {
		n.add(UnderWay, reason, message, since)
	}
}

func (n notes) unseen() {
	n.work("NotSeen", "The operator has not seen it yet", n.object.GetCreationTimestamp())
}

// find returns a condition if it has that status.
func find(conditions []metav1.Condition, kind string, status metav1.ConditionStatus) *metav1.Condition {
	for i := range conditions {
		if conditions[i].Type == kind && conditions[i].Status == status {
			return &conditions[i]
		}
	}
	return nil
}
