package plugins

import (
	"context"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/plugins/components"
	"github.com/kubenest-io/kubenest/internal/plugins/release"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// How soon a plugin is looked at again. Between the bounds, that grows with how long its state has lasted.
const (
	readyInterval                    = time.Minute
	minWaitInterval, maxWaitInterval = 500 * time.Millisecond, 15 * time.Second
	minFailInterval, maxFailInterval = 3 * time.Second, 2 * time.Minute
)

// The most bytes that a status takes of text which a chart's author or the tenant's admin may have written.
const maxMessageBytes, maxChartBytes = 1000, 256

// worker carries out one Plan. What it must not forget is in the releases' inventories.
type worker struct {
	*Installer
	plan Plan
	// wanted matches plan.Plugins, and leaving holds the releases that the plan lacks.
	wanted, leaving []*progress

	report   func([]v1alpha1.PluginStatus)
	reported []v1alpha1.PluginStatus
}

// progress is how far one plugin has come, and when to go on.
type progress struct {
	v1alpha1.PluginStatus
	// inputs are those of the last attempt.
	inputs     string
	since, due time.Time
	// stumbled tells that the last attempt met an unexpected error.
	stumbled bool
}

// Start returns the statuses with which the work on plugins begins: what is known of each, and then of the others.
func Start(plugins []Plugin, known []v1alpha1.PluginStatus) []v1alpha1.PluginStatus {
	var statuses []v1alpha1.PluginStatus
	others := slices.Clone(known)
	for _, plugin := range plugins {
		status := v1alpha1.PluginStatus{Name: plugin.Name, State: v1alpha1.PluginPending}
		if i := slices.IndexFunc(others, func(other v1alpha1.PluginStatus) bool { return other.Name == plugin.Name }); i >= 0 {
			status = others[i]
			others = slices.Delete(others, i, i+1)
		}
		statuses = append(statuses, status)
	}
	return append(statuses, others...)
}

func newWorker(installer *Installer, plan Plan, known []v1alpha1.PluginStatus) *worker {
	w := &worker{Installer: installer, plan: plan}
	for i, status := range Start(plan.Plugins, known) {
		if p := (&progress{PluginStatus: status, since: time.Now()}); i < len(plan.Plugins) {
			w.wanted = append(w.wanted, p)
		} else {
			w.leaving = append(w.leaving, p)
		}
	}
	return w
}

// round takes a step for each plugin that is due or has changed. Removals go first, to free the objects' names.
func (w *worker) round(ctx context.Context, cluster client.Client) error {
	if err := w.removeUnwanted(ctx, cluster); err != nil {
		return err
	}
	awaited := ""
	for i, plugin := range w.plan.Plugins {
		p := w.wanted[i]
		if s, err := w.read(ctx, plugin); err != nil {
			p.keepUpWithoutSource(ctx, cluster, err)
		} else if s.inputs != p.inputs || p.isDue() {
			w.advance(ctx, cluster, s, p, awaited)
		}
		if awaited == "" && plugin.holdsBack() && p.State != v1alpha1.PluginReady {
			awaited = plugin.Name
		}
	}
	if ctx.Err() == nil {
		w.publish()
	}
	return ctx.Err()
}

// keepUpWithoutSource reports the cause in every round, and repairs the revision that is installed when that is due.
func (p *progress) keepUpWithoutSource(ctx context.Context, cluster client.Client, cause error) {
	due, early := p.due, p.inputs == "" && !p.isDue()
	if !early {
		repair(ctx, cluster, p.Name)
	}
	p.inputs = ""
	p.settle(v1alpha1.PluginInstalling, cause)
	if early && due.Before(p.due) {
		// Rounds can come more often than this plugin is due, and each would put its repair off again.
		p.due = due
	}
}

// advance keeps up a plugin's revision, but starts a new one only if it awaits no other plugin.
func (w *worker) advance(ctx context.Context, cluster client.Client, s *source, p *progress, awaited string) {
	p.inputs = s.inputs
	installed, err := release.Open(ctx, cluster, s.Name)
	if err != nil {
		p.settle(v1alpha1.PluginInstalling, err)
		return
	}
	p.show(installed.Header)
	if installed.Inputs != s.inputs {
		if awaited != "" {
			repair(ctx, cluster, s.Name)
			p.settle(v1alpha1.PluginPending, condition.Waiting("WaitingForPlugin", "Waiting until %s is ready", awaited))
			// It goes on in the round in which the other gets ready.
			p.inputs = ""
			return
		}
		if p.State != v1alpha1.PluginFailed {
			p.settle(v1alpha1.PluginInstalling, condition.Waiting("Rendering", "Fetching and rendering its files"))
			w.publish()
		}
		if err := s.renderInto(ctx, installed); err != nil {
			repair(ctx, cluster, s.Name)
			p.settle(v1alpha1.PluginInstalling, err)
			return
		}
		p.show(installed.Header)
		p.since = time.Now()
	}
	p.settle(v1alpha1.PluginInstalling, installed.Converge(ctx))
}

// repair keeps up the revision that is installed while a new one cannot be had.
func repair(ctx context.Context, cluster client.Client, name string) {
	if installed, err := release.Open(ctx, cluster, name); err == nil && installed.Revision > 0 && !installed.Removing {
		_ = installed.Converge(ctx) // The status says what keeps the new revision away, which is what needs a person.
	}
}

func (w *worker) removeUnwanted(ctx context.Context, cluster client.Client) error {
	present, err := release.Names(ctx, cluster)
	if err != nil {
		return err
	}
	// Only the tenant's admin can have made an inventory by such a name, which status.plugins would then have twice.
	present = slices.DeleteFunc(present, func(name string) bool {
		component, isComponent := components.FromID(name)
		return isComponent && component.List == components.HostDNS
	})
	w.leaving = slices.DeleteFunc(w.leaving, func(p *progress) bool { return !slices.Contains(present, p.Name) })
	for _, name := range present {
		if !slices.ContainsFunc(slices.Concat(w.wanted, w.leaving), func(p *progress) bool { return p.Name == name }) {
			w.leaving = append(w.leaving, &progress{PluginStatus: v1alpha1.PluginStatus{Name: name}})
		}
	}
	for i := len(w.leaving) - 1; i >= 0; i-- {
		if p := w.leaving[i]; !p.isDue() {
			continue
		} else if err := w.remove(ctx, cluster, p.Name); err != nil {
			p.settle(v1alpha1.PluginRemoving, err)
		} else {
			w.leaving = slices.Delete(w.leaving, i, i+1)
		}
	}
	return nil
}

func (w *worker) remove(ctx context.Context, cluster client.Client, name string) error {
	installed, err := release.Open(ctx, cluster, name)
	if err != nil {
		return err
	}
	if component, _ := components.FromID(name); installed.Essential && !slices.Contains(w.plan.Disabled, v1alpha1.Plugin{Name: component.Name}) {
		return condition.Stalled("StillNeeded", "The host no longer supplies it, but it is the cluster's pod network and so stays; supply it again, or put %s in spec.pluginSet.disabled", component.Name)
	}
	return installed.Remove(ctx)
}

func (p *progress) isDue() bool { return !time.Now().Before(p.due) }

func (p *progress) show(revision release.Header) {
	p.Revision, p.Chart = revision.Revision, condition.Clip(revision.Chart, maxChartBytes)
}

// settle records the outcome of a step, and when the next is due. underWay is the state if it must wait.
func (p *progress) settle(underWay v1alpha1.PluginState, err error) {
	state, reason, message := v1alpha1.PluginReady, "", ""
	stumbledBefore := p.stumbled
	if p.stumbled = false; err != nil {
		obstacle, expected := condition.Of(err)
		if p.stumbled = !expected; p.stumbled && !stumbledBefore && p.State == v1alpha1.PluginReady {
			// One lost request is no news.
			p.due = time.Now().Add(minFailInterval)
			return
		}
		state, reason, message = underWay, obstacle.Reason, condition.Clip(obstacle.Message, maxMessageBytes)
		if obstacle.Stalled {
			state = v1alpha1.PluginFailed
		}
	}
	if state != p.State {
		p.since = time.Now()
	}
	p.State, p.Reason, p.Message = state, reason, message
	switch lasted := time.Since(p.since); state {
	case v1alpha1.PluginReady:
		p.due = time.Now().Add(readyInterval)
	case v1alpha1.PluginFailed:
		p.due = time.Now().Add(min(max(lasted/2, minFailInterval), maxFailInterval))
	default:
		p.due = time.Now().Add(min(max(lasted/10, minWaitInterval), maxWaitInterval))
	}
}

func (w *worker) untilDue() time.Duration {
	wait := readyInterval
	for _, p := range slices.Concat(w.wanted, w.leaving) {
		wait = min(wait, time.Until(p.due))
	}
	return wait
}

func (w *worker) publish() {
	statuses := []v1alpha1.PluginStatus{}
	for _, p := range slices.Concat(w.wanted, w.leaving) {
		statuses = append(statuses, p.PluginStatus)
	}
	if w.reported == nil || !slices.Equal(statuses, w.reported) {
		w.reported = statuses
		w.report(statuses)
	}
}
