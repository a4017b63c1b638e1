package virtualcluster

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubenest-io/kubenest/internal/pki"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

var rootsMade = time.Date(2030, time.March, 1, 12, 0, 0, 0, time.UTC)

func afterRootsMade(d time.Duration) *metav1.Time { return new(metav1.NewTime(rootsMade.Add(d))) }

func parsedRoots(t *testing.T) func(pki.Files, error) *pki.Roots {
	return func(files pki.Files, err error) *pki.Roots {
		t.Helper()
		var roots *pki.Roots
		if err == nil {
			roots, err = pki.ParseRoots(files)
		}
		if err != nil {
			t.Fatal(err)
		}
		return roots
	}
}

func TestWhichRotationIsDue(t *testing.T) {
	const hour, year = time.Hour, 365 * 24 * time.Hour
	type requests = v1alpha1.RotationRequests
	fresh, at := parsedRoots(t)(pki.NewRootFiles(rootsMade)), afterRootsMade
	rotating := parsedRoots(t)(fresh.Begin(pki.Rotation{Targets: []v1alpha1.RotationTarget{v1alpha1.RotateCA}}, at(8*year).Time))
	for name, c := range map[string]struct {
		roots       *pki.Roots
		requests    requests
		now         time.Duration
		targets     string
		asked, next time.Duration
		automatic   bool
	}{
		"nothing is asked":           {roots: fresh, now: hour, next: 8 * year},
		"a request from before":      {roots: fresh, requests: requests{CA: at(0), EncryptionKey: at(-hour)}, now: hour, next: 8 * year},
		"a request for later":        {roots: fresh, requests: requests{EncryptionKey: at(2 * hour)}, now: hour, next: 2 * hour},
		"two requests":               {fresh, requests{CA: at(hour), ServiceAccountKey: at(2 * hour)}, 3 * hour, "CA, ServiceAccountKey", 2 * hour, 8 * year, false},
		"the CAs near their end":     {fresh, requests{}, 9 * year, "CA, EtcdCA", 9 * year, 0, true},
		"a request for far too late": {fresh, requests{CA: at(200 * year)}, 9 * year, "CA, EtcdCA", 9 * year, 0, true},
		"a request near the end":     {fresh, requests{CA: at(9 * year), EtcdCA: at(9 * year)}, 9*year + hour, "CA, EtcdCA", 9 * year, 0, false},
		"what is being replaced":     {rotating, requests{CA: at(hour)}, 9 * year, "EtcdCA", 9 * year, 0, false},
	} {
		due, next := dueRotation(c.requests, c.roots, at(c.now).Time)
		same := func(got time.Time, want time.Duration) bool {
			return want == 0 && got.IsZero() || got.Equal(at(want).Time)
		}
		if subjectOf(due.Targets) != c.targets || !same(due.Asked, c.asked) || !same(next, c.next) || due.Automatic != c.automatic {
			t.Errorf("%s: got %+v, and next %s", name, due, next)
		}
	}
	if ca := []v1alpha1.RotationTarget{v1alpha1.RotateCA}; expired(fresh, ca, at(9*year).Time) || !expired(fresh, ca, at(11*year).Time) ||
		expired(fresh, []v1alpha1.RotationTarget{v1alpha1.RotateEncryptionKey}, at(11*year).Time) {
		t.Error("only a CA expires, and only after ten years")
	}
}

func TestHowLongAnOverlapLasts(t *testing.T) {
	const hour, day, validity = time.Hour, 24 * time.Hour, 1000 * time.Hour
	const ca, tokens = v1alpha1.RotateCA, v1alpha1.RotateServiceAccountKey
	type spec = v1alpha1.Certificates
	none := &metav1.Duration{}
	for name, c := range map[string]struct {
		target    v1alpha1.RotationTarget
		automatic bool
		overlap   overlap
		want      time.Duration
	}{
		"by default":                       {ca, false, overlap{}, day},
		"as set":                           {ca, false, overlap{spec: spec{Overlap: &metav1.Duration{Duration: hour}}}, hour},
		"none":                             {ca, false, overlap{spec: spec{Overlap: none}}, 0},
		"pods need time for new tokens":    {tokens, false, overlap{spec: spec{EndOverlapAt: afterRootsMade(-hour)}}, tokenGrace},
		"the encryption key needs none":    {v1alpha1.RotateEncryptionKey, false, overlap{outsiders: true}, 0},
		"nor does etcd":                    {v1alpha1.RotateEtcdCA, false, overlap{}, 0},
		"unasked, it locks nobody out":     {ca, true, overlap{}, validity},
		"unless another rotation waits":    {ca, true, overlap{queued: true}, day},
		"outside machines renew in time":   {ca, false, overlap{outsiders: true, queued: true}, validity},
		"and refresh their tokens":         {tokens, false, overlap{outsiders: true, spec: spec{Overlap: none}}, day},
		"cut short":                        {ca, true, overlap{outsiders: true, spec: spec{EndOverlapAt: afterRootsMade(hour)}}, hour},
		"cut with the request":             {ca, false, overlap{spec: spec{EndOverlapAt: afterRootsMade(-hour)}}, 0},
		"the cut of an earlier rotation":   {ca, false, overlap{spec: spec{EndOverlapAt: afterRootsMade(-2 * hour)}}, day},
		"a cut from while it was queued":   {ca, false, overlap{lastEnded: rootsMade.Add(-time.Minute), spec: spec{EndOverlapAt: afterRootsMade(-hour / 2)}}, day},
		"queued, and cut with the request": {ca, false, overlap{lastEnded: rootsMade.Add(-time.Minute), spec: spec{EndOverlapAt: afterRootsMade(-hour)}}, 0},
		"queued, and cut once it ran":      {ca, false, overlap{lastEnded: rootsMade.Add(-time.Minute), spec: spec{EndOverlapAt: afterRootsMade(-time.Second)}}, 0},
		"a cut does not make it last more": {ca, false, overlap{spec: spec{EndOverlapAt: afterRootsMade(2 * day)}}, day},
	} {
		c.overlap.validity = validity
		c.overlap.rotation = pki.Rotation{Targets: []v1alpha1.RotationTarget{c.target}, Asked: rootsMade.Add(-hour), Automatic: c.automatic, StageTime: rootsMade}
		if got := c.overlap.end().Sub(rootsMade); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestWhichMachinesARotationWaitsFor(t *testing.T) {
	silentFor := func(d time.Duration) corev1.NodeCondition {
		return corev1.NodeCondition{Type: corev1.NodeReady, Status: corev1.ConditionUnknown, LastTransitionTime: metav1.NewTime(time.Now().Add(-d))}
	}
	ready := corev1.NodeCondition{Type: corev1.NodeReady, Status: corev1.ConditionTrue}
	for name, c := range map[string]struct {
		trust            string
		agent            metav1.ConditionStatus
		node             corev1.NodeCondition
		returning        bool
		rotating, atRest bool
	}{
		"it has the trust":           {"new", "True", ready, false, false, false},
		"Ready, from before":         {"old", "True", ready, false, true, true},
		"it is joining":              {"", "True", corev1.NodeCondition{}, false, true, false},
		"it is being drained":        {"old", "True", ready, true, true, false},
		"only its agent is dead":     {"old", "False", ready, false, true, true},
		"only its kubelet is dead":   {"old", "True", silentFor(time.Hour), false, true, true},
		"both have just gone silent": {"old", "False", silentFor(0), false, true, true},
		"it is dead":                 {"old", "False", silentFor(time.Hour), false, false, false},
	} {
		machine := &v1alpha1.GlobalNode{ObjectMeta: metav1.ObjectMeta{Name: "m"}, Spec: v1alpha1.GlobalNodeSpec{Returning: c.returning}}
		machine.Status.Location = v1alpha1.LocationTenant
		machine.Status.Conditions = []metav1.Condition{{Type: v1alpha1.ConditionAgentReady, Status: c.agent}, {Type: v1alpha1.ConditionReady, Status: "True"}}
		if c.trust != "" {
			machine.Status.Credentials = &v1alpha1.MachineCredentials{Trust: c.trust}
		}
		p := &pass{nodes: map[string]*corev1.Node{"m": {Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{c.node}}}}}
		for rotating, want := range map[bool]bool{true: c.rotating, false: c.atRest} {
			if why := lagOf(machine, "new", rotating); (why != "" && !p.passedOver(machine)) != want {
				t.Errorf("%s, rotating=%v: it says %q, and should be waited for: %v", name, rotating, why, want)
			}
		}
	}
}

// The operator may be killed between its write to the roots and that to the status, and a restored cluster has no status.
func TestTheStatusFollowsTheRoots(t *testing.T) {
	first := parsedRoots(t)(pki.NewRootFiles(rootsMade))
	report := func(roots *pki.Roots) *v1alpha1.VirtualClusterStatus {
		p := &pass{cluster: &v1alpha1.VirtualCluster{}}
		p.reportRoots(roots)
		return &p.cluster.Status
	}
	status := report(first)
	roots := parsedRoots(t)(first.Begin(pki.Rotation{Targets: v1alpha1.RotationTargets()}, rootsMade))
	for _, stage := range v1alpha1.RotationStages() {
		if problem := mismatch(status, roots); problem != "" {
			t.Errorf("on the way to %s the Secret %s", stage, problem)
		}
		status = report(roots)
		if status.Certificates.Rotation.Stage != stage || (status.Operation(v1alpha1.OperationRotation) == nil) != (stage == v1alpha1.RotationOverlap) {
			t.Errorf("at %s the status has %+v and %+v", stage, status.Certificates.Rotation, status.Operations)
		}
		roots = parsedRoots(t)(roots.Advance(rootsMade))
	}
	if status = report(roots); status.Certificates.Rotation != nil || len(status.Operations) > 0 || mismatch(status, first) == "" {
		t.Errorf("afterwards the status is %+v, or takes the first roots back", status)
	}
	if !roots.Ended.Equal(rootsMade) {
		t.Errorf("its end is noted as %s", roots.Ended)
	}
	if status.CACertHash = first.CAHash(); mismatch(status, first) == "" {
		t.Error("roots that lack the encryption key in use are accepted")
	}
}
