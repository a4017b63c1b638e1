// Package upgradeplan says what an upgrade of a cluster would do, and what is in its way.
package upgradeplan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/internal/upgrade"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// Facts are what is known of a cluster. All but the first two may be missing.
type Facts struct {
	Cluster *v1alpha1.VirtualCluster
	Tenant  *tenant.Tenant
	// Machines are the GlobalNodes that the cluster holds.
	Machines []v1alpha1.GlobalNode
	// Kubelets are the versions of the cluster's Nodes, by name.
	Kubelets   map[string]string
	Deprecated []DeprecatedAPI
	// Unknown says what could not be found out.
	Unknown []string
}

// Plan is the output of `kosmosctl upgrade plan`.
type Plan struct {
	Namespace      string          `json:"namespace"`
	Name           string          `json:"name"`
	From           string          `json:"from"`
	To             string          `json:"to"`
	Stages         []Stage         `json:"stages"`
	Machines       []Machine       `json:"machines"`
	DeprecatedAPIs []DeprecatedAPI `json:"deprecatedAPIs"`
	Blockers       []string        `json:"blockers"`
	Warnings       []string        `json:"warnings"`
}

// Stage is one stage of a Plan.
type Stage struct {
	Name upgrade.Stage `json:"name"`
	// State is Pending, Running, Done or Skipped.
	State string `json:"state"`
	Now   string `json:"now,omitempty"`
	After string `json:"after,omitempty"`
	Does  string `json:"does"`
}

// Machine is what becomes of one kubelet.
type Machine struct {
	Name  string `json:"name"`
	Now   string `json:"now"`
	After string `json:"after"`
	// Action is Drain, Restart or None.
	Action string `json:"action"`
	Note   string `json:"note,omitempty"`
}

// New plans the way to a version.
func New(facts Facts, to string) Plan {
	vc := facts.Cluster
	plan := Plan{
		Namespace: vc.Namespace, Name: vc.Name, From: cmp.Or(vc.Status.Upgrade.From, facts.Tenant.Version), To: to,
		Stages: []Stage{}, Machines: []Machine{}, DeprecatedAPIs: append([]DeprecatedAPI{}, facts.Deprecated...), Blockers: []string{}, Warnings: append([]string{}, facts.Unknown...),
	}
	if err := upgrade.Check(facts.Tenant.Version, to); err != nil {
		plan.Blockers = append(plan.Blockers, err.Error())
		return plan
	}
	machines := upgrade.Machines(facts.Machines)
	moves := to != facts.Tenant.Version
	if moves || to == vc.Status.Upgrade.To {
		plan.addStages(facts)
	}
	plan.addMachines(facts, machines)
	if moves {
		plan.Blockers = append(plan.Blockers, upgrade.Blockers(machines, facts.Kubelets, to, vc.Spec.Upgrade.Kubelets)...)
		plan.addState(vc)
	}
	for _, api := range facts.Deprecated {
		if api.RemovedIn != "" && !upgrade.Older(to, api.RemovedIn) {
			plan.Warnings = append(plan.Warnings, fmt.Sprintf("A client uses %s, which %s does not have", api, to))
		}
	}
	return plan
}

func (p *Plan) addStages(facts Facts) {
	vc, versions := facts.Cluster, facts.Tenant.Versions
	servers := "Replace the API servers one by one, each new one starting first"
	if facts.Tenant.Exposure == v1alpha1.ExposureHostNetwork {
		if servers = "Replace the API servers one by one, each old one stopping first"; facts.Tenant.APIServer.Replicas == 1 {
			p.Warnings = append(p.Warnings, "The API server is away while it restarts, since it is the only one and is on the host's network")
		}
	}
	p.Stages = []Stage{
		{Name: upgrade.Checks, Does: "Check health and skew, and try the new images and the kubelet's download"},
		{Name: upgrade.Backup, Does: "Take a backup"},
		{Name: upgrade.APIServers, Now: cmp.Or(vc.Status.KubernetesVersion, versions.APIServer), After: p.To, Does: servers},
		{Name: upgrade.Controllers, Now: versions.Controllers, After: p.To, Does: "Replace the controller manager and the scheduler"},
		{Name: upgrade.Addons, Now: versions.Addons, After: p.To, Does: "Replace kube-proxy"},
		{Name: upgrade.Kubelets, After: p.To, Does: "Replace the kubelets, one machine at a time"},
	}
	running := -1
	if vc.Status.Upgrade.To == p.To {
		running = slices.Index(upgrade.Stages, upgrade.StageOf(&vc.Status))
	}
	for i := range p.Stages {
		switch stage := &p.Stages[i]; {
		case Skips(vc, stage.Name, p.To):
			stage.State, stage.After = "Skipped", ""
		case i < running:
			stage.State, stage.Now = "Done", stage.After
		case i == running:
			stage.State = "Running"
		default:
			stage.State = "Pending"
		}
	}
}

// Skips tells that the spec does without a stage on the way to a version.
func Skips(vc *v1alpha1.VirtualCluster, stage upgrade.Stage, to string) bool {
	return stage == upgrade.Backup && vc.Spec.Upgrade.SkipBackupFor == to || stage == upgrade.Kubelets && vc.Spec.Upgrade.Kubelets == v1alpha1.KubeletsNever
}

func (p *Plan) addMachines(facts Facts, machines []upgrade.Machine) {
	replaces := len(p.Stages) > 0 && !Skips(facts.Cluster, upgrade.Kubelets, p.To)
	for _, m := range machines {
		row := Machine{Name: m.Name, Now: m.Version, After: m.Version, Action: "None", Note: m.Down}
		if replaces && m.Behind(p.To) {
			if row.After, row.Action = p.To, "Drain"; upgrade.SameMinor(m.Version, p.To) || facts.Tenant.Machines.SkipDrain {
				row.Action = "Restart"
			}
			if m.Down != "" {
				p.Warnings = append(p.Warnings, fmt.Sprintf("The upgrade does not end until %s is Ready, or has left the cluster", m.Name))
			}
		}
		if m.Step != nil && m.Down == "" {
			row.Note = m.Step.Message
		}
		p.Machines = append(p.Machines, row)
	}
	for _, name := range slices.Sorted(maps.Keys(facts.Kubelets)) {
		lent := slices.ContainsFunc(facts.Machines, func(m v1alpha1.GlobalNode) bool { return m.Name == name }) ||
			slices.ContainsFunc(facts.Cluster.Status.Nodes, func(node v1alpha1.AssignedNode) bool { return node.Name == name })
		if version := facts.Kubelets[name]; !lent {
			p.Machines = append(p.Machines, Machine{Name: name, Now: version, After: version, Action: "None", Note: "It is not from the pool, so its kubelet is yours to upgrade"})
		}
	}
}

// addState adds what the operator would wait for before it moves the API servers.
func (p *Plan) addState(vc *v1alpha1.VirtualCluster) {
	status := vc.Status
	if state := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionUpToDate); status.Upgrade.To == p.To && state != nil && upgrade.NeedsPerson(state.Reason) {
		p.Blockers = append(p.Blockers, state.Message)
	}
	for _, other := range status.Operations {
		if other.Kind != v1alpha1.OperationUpgrade || upgrade.Committed(status.Upgrade) && !upgrade.SameMinor(p.To, status.Upgrade.APIServer) {
			p.Warnings = append(p.Warnings, fmt.Sprintf("It begins after the operation %s %s", other.Kind, other.Subject))
		}
	}
	switch {
	case vc.Spec.Paused:
		p.Blockers = append(p.Blockers, "The cluster is paused; set spec.paused to false")
	case vc.Spec.Sleep:
		p.Warnings = append(p.Warnings, "It begins when the cluster has woken, which it does at "+p.From)
	case len(status.Operations) == 0 && status.DataVersion() != "":
		for _, kind := range upgrade.Health {
			if state := meta.FindStatusCondition(status.Conditions, kind); meta.IsStatusConditionFalse(status.Conditions, kind) {
				p.Blockers = append(p.Blockers, fmt.Sprintf("%s is false: %s", kind, state.Message))
			}
		}
	}
}
