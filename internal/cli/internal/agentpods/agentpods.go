// Package agentpods installs and removes node-agents through a DaemonSet that lasts as long as the command.
//
// No token travels. Each pod makes its own and reports the public half, the voucher, in its status; kosmosctl puts
// that on the GlobalNode of the pod's Node.
package agentpods

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/agentapi"
	"github.com/kubenest-io/kubenest/internal/cli/internal/await"
	"github.com/kubenest-io/kubenest/internal/cli/internal/host"
	"github.com/kubenest-io/kubenest/internal/cli/internal/progress"
	"github.com/kubenest-io/kubenest/internal/hostnode"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

const (
	// reportGrace lets a pod that gives up at the deadline say why.
	reportGrace = 10 * time.Second
	tidyTimeout = 30 * time.Second
)

// Installer runs the DaemonSet.
type Installer struct {
	Host *host.Host
	// Home is where the pods run: Host, or the member that HomeName names.
	Home              *host.Host
	HomeName          string
	Report            *progress.Reporter
	OperatorNamespace string
	// Image is the node-agent's. Empty means the one beside the operator's, or in Repository if that is set.
	Image, Repository string
	Timeout           time.Duration
}

// Install installs or upgrades the agents of these GlobalNodes, and enrols them. It returns the names of those that
// joined, and an error that names each of the others.
func (i Installer) Install(ctx context.Context, pin agentapi.Pin, machines []string) ([]string, error) {
	return (&run{Installer: i, verb: "install", pin: pin}).on(ctx, machines)
}

// Uninstall removes the agent of a GlobalNode.
func (i Installer) Uninstall(ctx context.Context, name string) error {
	_, err := (&run{Installer: i, verb: "uninstall"}).on(ctx, []string{name})
	return err
}

// run is one use of the Installer.
type run struct {
	Installer
	verb string
	// pin is empty for an uninstall, which needs no token.
	pin       agentapi.Pin
	deadline  time.Time
	workspace string
	machines  []*machine
}

func (r *run) on(ctx context.Context, names []string) ([]string, error) {
	r.deadline = time.Now().Add(r.Timeout).UTC().Truncate(time.Second)
	if err := r.enlist(ctx, names); err != nil {
		return nil, err
	}
	var err error
	if len(r.unfinished()) > 0 {
		if err = r.Report.Step("Starting the installer", func() error { return r.start(ctx) }); err == nil {
			err = r.follow(ctx)
		}
		err = errors.Join(err, r.tidy(ctx))
	}
	var succeeded, failures []string
	for _, m := range r.machines {
		if m.failure != "" {
			failures = append(failures, fmt.Sprintf("  %s: %s", m.name, m.failure))
		} else if m.finished {
			succeeded = append(succeeded, m.name)
		}
	}
	if len(failures) > 0 {
		err = errors.Join(err, fmt.Errorf("could not %s the node-agent on %d of %d machines:\n%s", r.verb, len(failures), len(r.machines), strings.Join(failures, "\n")))
	}
	return succeeded, err
}

// enlist fails at once the machines on which no pod would start.
func (r *run) enlist(ctx context.Context, names []string) error {
	var nodes corev1.NodeList
	var records v1alpha1.GlobalNodeList
	if err := errors.Join(r.Home.List(ctx, &nodes), r.Host.List(ctx, &records)); err != nil {
		return err
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		// A new Node of the root may be without its GlobalNode for a moment.
		m, home := &machine{name: name, node: name}, ""
		if i := slices.IndexFunc(records.Items, func(record v1alpha1.GlobalNode) bool { return record.Name == name }); i >= 0 {
			m.node, home = records.Items[i].NodeName(), records.Items[i].Spec.HomeCluster
		}
		r.machines = append(r.machines, m)
		switch i := slices.IndexFunc(nodes.Items, func(node corev1.Node) bool { return node.Name == m.node }); {
		case home != r.HomeName && home != "":
			r.fail(m, "it belongs to Cluster "+home+"; pass that cluster's kubeconfig with --member-kubeconfig")
		case home != r.HomeName:
			r.fail(m, "Cluster "+r.HomeName+" has no such machine; `kosmosctl node list -o wide` shows their names")
		case i < 0:
			r.fail(m, "the host has no such Node; `kosmosctl node list` shows whether it is lent")
		case hostnode.Leaf(&nodes.Items[i]):
			r.fail(m, "it is a leaf Node, and no machine")
		case !hostnode.Ready(&nodes.Items[i]):
			r.fail(m, "its Node is not Ready, so no pod would start on it")
		}
	}
	return nil
}

func (r *run) unfinished() []*machine {
	return slices.DeleteFunc(slices.Clone(r.machines), func(m *machine) bool { return m.finished })
}

func (r *run) fail(m *machine, why string) {
	m.finished, m.failure = true, progress.OneLine(why)
	r.Report.Printf(" ✗ %s", m.name)
}

func (r *run) follow(ctx context.Context) error {
	ctx, cancel := await.WithTimeout(ctx, r.Timeout+reportGrace)
	defer cancel()
	inWorkspace := []client.ListOption{client.InNamespace(r.workspace)}
	err := await.Wait{
		For:     "the installer",
		Sources: []await.Source{{List: &corev1.PodList{}, Options: inWorkspace}, {List: &corev1.EventList{}, Options: inWorkspace}, {List: &v1alpha1.GlobalNodeList{}, In: r.Host}},
		Look:    r.look,
	}.Run(ctx, r.Home)
	if !errors.Is(err, await.ErrTimeout) {
		return err
	}
	for _, m := range r.unfinished() {
		r.fail(m, fmt.Sprintf("timed out after %s: %s", r.Timeout, m.stage))
	}
	return nil
}

func (r *run) look(ctx context.Context) (await.State, error) {
	var pods corev1.PodList
	var refusals corev1.EventList
	if err := errors.Join(r.Home.List(ctx, &pods, client.InNamespace(r.workspace)),
		r.Home.List(ctx, &refusals, client.InNamespace(r.workspace), client.MatchingFields{"reason": "FailedCreate"})); err != nil {
		return await.State{}, err
	}
	noPod := "waiting for its pod"
	for _, refusal := range refusals.Items {
		// A new namespace lacks its ServiceAccount for a moment.
		if !strings.Contains(refusal.Message, `serviceaccount "default" not found`) {
			noPod = "the host refuses its pod: " + refusal.Message
		}
	}
	for _, m := range r.unfinished() {
		i := slices.IndexFunc(pods.Items, func(pod corev1.Pod) bool { return pod.Spec.NodeName == m.node })
		if i < 0 {
			r.reach(m, noPod)
		} else if err := r.advance(ctx, m, &pods.Items[i]); err != nil {
			return await.State{}, err
		}
	}
	return await.State{Done: len(r.unfinished()) == 0}, nil
}

// tidy works after an interruption too.
func (r *run) tidy(ctx context.Context) error {
	if r.workspace == "" {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), tidyTimeout)
	defer cancel()
	return r.Report.Step("Removing the installer", func() error {
		err := r.removeWorkspace(ctx, r.workspace)
		if err != nil {
			err = fmt.Errorf("remove the installer: %w\nRun `kubectl delete namespace %s`", err, r.workspace)
		}
		for _, m := range r.machines {
			err = errors.Join(err, r.withdraw(ctx, m))
		}
		return err
	})
}
