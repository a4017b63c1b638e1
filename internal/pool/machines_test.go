package pool

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kubenest-io/kubenest/internal/tenant"
)

func cpus(count int64) corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceCPU: *resource.NewQuantity(count, resource.DecimalSI)}
}

func marked(marks []string) labels.Set {
	set := labels.Set{}
	for _, mark := range marks {
		set[mark] = "yes"
	}
	return set
}

func machine(name string, standing Standing, cpu int64, marks ...string) Machine {
	return Machine{Name: name, Standing: standing, Allocatable: cpus(cpu), Labels: marked(marks)}
}

func policy(count int, marks ...string) tenant.Policy {
	return tenant.Policy{Count: count, Selector: marked(marks).AsSelector()}
}

func wanting(policies ...tenant.Policy) tenant.Machines { return tenant.Machines{Policies: policies} }

func TestAssign(t *testing.T) {
	one, two := []tenant.Policy{policy(1)}, []tenant.Policy{policy(2)}
	free := []Machine{machine("c", Free, 8), machine("a", Free, 2, "gpu"), machine("b", Free, 4)}
	mixed := []Machine{machine("a", Free, 2), machine("b", Leaving, 16), machine("c", Held, 8), machine("d", Held, 2)}
	for _, c := range []struct {
		name     string
		demand   tenant.Machines
		machines []Machine
		want     string
		found    []int
		lacking  int64
	}{
		{name: "by name", demand: wanting(policy(2)), machines: free, want: "a b"},
		{name: "a broad policy leaves the rare machine to a narrow one", demand: wanting(policy(2), policy(1, "gpu")), machines: free, want: "a b c"},
		{name: "a machine counts once", demand: wanting(policy(1, "gpu"), policy(1, "gpu")), machines: free, found: []int{1, 0}},
		{name: "preferred first", demand: tenant.Machines{Policies: one, Preferred: []string{"gone", "c"}}, machines: free, want: "c"},
		{name: "preferred must match", demand: tenant.Machines{Policies: []tenant.Policy{policy(1, "gpu")}, Preferred: []string{"c"}}, machines: free, want: "a"},
		{name: "held, then leaving, then free", demand: wanting(policy(3)), machines: mixed, want: "b c d"},
		{name: "a dead machine gives way to a free one", demand: wanting(policy(1)), machines: []Machine{machine("a", Dead, 2), machine("b", Free, 2)}, want: "b"},
		{name: "a dead machine is kept for want of another", demand: wanting(policy(2)), machines: []Machine{machine("a", Dead, 2)}, want: "a", found: []int{1}},
		{name: "shrink", demand: wanting(policy(1)), machines: mixed, want: "c"},
		{name: "shrink to nothing", demand: wanting(), machines: mixed},
		{name: "all or nothing, and nothing is lost", demand: wanting(policy(5)), machines: mixed, want: "c d", found: []int{4}},
		{name: "a floor that is just met", demand: tenant.Machines{Policies: two, Floor: cpus(6)}, machines: free, want: "a b"},
		{name: "a floor takes larger machines", demand: tenant.Machines{Policies: two, Floor: cpus(11)}, machines: free, want: "b c"},
		{name: "a floor keeps the preferred machine if it can", demand: tenant.Machines{Policies: two, Floor: cpus(10), Preferred: []string{"a"}}, machines: free, want: "a c"},
		{name: "a floor adds no machine", demand: tenant.Machines{Policies: two, Floor: cpus(13)}, machines: free, lacking: 1},
		{name: "a preferred machine below the floor moves nothing", demand: tenant.Machines{Policies: one, Floor: cpus(8), Preferred: []string{"a"}}, machines: mixed, want: "c"},
	} {
		got := Assign(c.demand, c.machines)
		if strings.Join(got.Machines, " ") != c.want || !slices.Equal(got.Found, c.found) || got.Lacking.Cpu().Value() != c.lacking {
			t.Errorf("%s: got %+v, want machines %q, found %v, lacking %d", c.name, got, c.want, c.found, c.lacking)
		}
	}
}

// feasible tries every way to give each machine to a policy or to none.
func feasible(policies []tenant.Policy, machines []Machine, floor int64) bool {
	if len(machines) == 0 {
		return floor <= 0 && !slices.ContainsFunc(policies, func(p tenant.Policy) bool { return p.Count > 0 })
	}
	for i, p := range policies {
		if p.Count > 0 && p.Selector.Matches(machines[0].Labels) {
			rest := slices.Clone(policies)
			rest[i].Count--
			if feasible(rest, machines[1:], floor-machines[0].Allocatable.Cpu().Value()) {
				return true
			}
		}
	}
	return feasible(policies, machines[1:], floor)
}

func TestAssignAgreesWithBruteForce(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	marks := func(outOfFour int) []string {
		return slices.DeleteFunc([]string{"x", "y", "z"}, func(string) bool { return random.IntN(4) >= outOfFour })
	}
	for round := range 3000 {
		floor := random.Int64N(2) * random.Int64N(24)
		demand, places := tenant.Machines{Floor: cpus(floor), Preferred: []string{fmt.Sprint(random.IntN(12))}}, 0
		for i := range 1 + random.IntN(3) {
			demand.Policies = append(demand.Policies, policy(random.IntN(3), marks(1)...))
			places += demand.Policies[i].Count
		}
		var machines []Machine
		for i := range random.IntN(8) {
			machines = append(machines, machine(fmt.Sprint(i), Standing(random.IntN(3)), 1+random.Int64N(8), marks(2)...))
		}
		got := Assign(demand, machines)
		fail := func(problem string) { t.Fatalf("round %d: %s\n%+v\n%+v\n%+v", round, problem, demand, machines, got) }
		chosen := slices.DeleteFunc(slices.Clone(machines), func(m Machine) bool { return !slices.Contains(got.Machines, m.Name) })
		switch {
		case got.Met() != feasible(demand.Policies, machines, floor):
			fail("the verdict is wrong")
		case got.Met() && (len(chosen) != places || !feasible(demand.Policies, chosen, floor)):
			fail("the choice does not meet the demand")
		case !got.Met() && slices.ContainsFunc(chosen, func(m Machine) bool { return m.Standing != Held }):
			fail("a machine is claimed for a demand that cannot be met")
		}

		for i := range machines {
			if machines[i].Standing = Free; slices.Contains(got.Machines, machines[i].Name) {
				machines[i].Standing = Held
			}
		}
		random.Shuffle(len(machines), func(i, j int) { machines[i], machines[j] = machines[j], machines[i] })
		if !slices.Equal(Assign(demand, machines).Machines, got.Machines) {
			fail("the next pass moves machines again")
		}
	}
}

func TestAllowances(t *testing.T) {
	gpus := func(left int) []Allowance {
		return []Allowance{{Selector: marked([]string{"gpu"}).AsSelector(), Left: left}}
	}
	for _, c := range []struct {
		name       string
		demand     tenant.Machines
		machines   []Machine
		allowances []Allowance
		want       string
	}{
		{"others make up for what is over the limit", wanting(policy(2)), []Machine{machine("a", Free, 2, "gpu"), machine("b", Free, 2, "gpu"), machine("c", Free, 2)}, gpus(1), "a c"},
		{"over the limit nothing is claimed", wanting(policy(2)), []Machine{machine("a", Free, 2, "gpu"), machine("b", Free, 2, "gpu")}, gpus(1), ""},
		{"a lowered limit takes nothing away", wanting(policy(1)), []Machine{machine("a", Held, 2, "gpu")}, gpus(-1), "a"},
		{"the limit is saved for the policy that needs it", wanting(policy(1, "east"), policy(1, "west")),
			[]Machine{machine("a", Free, 2, "gpu", "east"), machine("b", Free, 2, "gpu", "west"), machine("c", Free, 2, "east")}, gpus(1), "b c"},
	} {
		if got := Assign(c.demand, c.machines, c.allowances...); strings.Join(got.Machines, " ") != c.want {
			t.Errorf("%s: got %v, want %q", c.name, got.Machines, c.want)
		}
	}
}
