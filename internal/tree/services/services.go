// Package services copies Services of the root, with their EndpointSlices, to members.
package services

import (
	"context"
	"fmt"
	"sync"
	"time"

	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	mcsv1alpha1 "sigs.k8s.io/mcs-api/pkg/apis/v1alpha1"

	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/mcs"
	"github.com/kubenest-io/kubenest/internal/observe"
	"github.com/kubenest-io/kubenest/internal/tree/leaf"
)

// +kubebuilder:rbac:groups="",resources=services,verbs=get;list;watch
// +kubebuilder:rbac:groups=discovery.k8s.io,resources=endpointslices,verbs=get;list;watch
// +kubebuilder:rbac:groups=events.k8s.io,resources=events,verbs=create;patch

const partName = "services"

type part struct {
	Settings
	events events.EventRecorder
	// turns holds a channel with room for one for each real cluster, by its ID.
	turns sync.Map
}

// New returns the Part. If settings ask for nothing, it only removes what an earlier run has made.
func New(ctx context.Context, tree *leaf.Tree, settings Settings) (leaf.Part, error) {
	if err := mcsv1alpha1.Install(tree.Root.GetScheme()); err != nil {
		return nil, err
	}
	if settings.MultiCluster || settings.Direct {
		if err := tree.Root.GetFieldIndexer().IndexField(ctx, &discoveryv1.EndpointSlice{}, slicesByService, indexByService); err != nil {
			return nil, err
		}
	}
	return &part{Settings: settings, events: tree.Root.GetEventRecorder(leaf.Reporter)}, keepExports(ctx, tree, settings)
}

// Attach lets one of the Clusters that stand for a member work at a time. The next takes over when its session ends.
func (p *part) Attach(_ context.Context, l *leaf.Leaf) error {
	stored, _ := p.turns.LoadOrStore(l.ID, make(chan struct{}, 1))
	turn := stored.(chan struct{})
	return l.Manager.Add(manager.RunnableFunc(func(ctx context.Context) error {
		select {
		case <-ctx.Done():
			return nil
		case turn <- struct{}{}:
			defer func() { <-turn }()
		}
		for pause := time.Second; ; pause = min(2*pause, retryRefused) {
			err := p.prepare(ctx, l)
			if ctx.Err() != nil {
				return nil
			}
			if l.Report(partName, err); err == nil {
				break
			}
			observe.Pause(ctx, pause)
		}
		if !p.MultiCluster && !p.Direct {
			return nil
		}
		return p.copyTo(ctx, l)
	}))
}

// prepare gives the member the API that the settings need, and removes what only other settings would have made.
func (p *part) prepare(ctx context.Context, l *leaf.Leaf) error {
	if p.MultiCluster {
		if err := mcs.Require(ctx, l.Config, l.Manager.GetRESTMapper(), mcsv1alpha1.ServiceImportKindName); err != nil {
			return condition.Waiting("NoServiceImports",
				"No Service is copied, since the member lacks the ServiceImport API; run `kosmosctl join cluster --name %s` again: %v", l.Cluster.Name, err)
		}
		return nil
	}
	err := removeImports(ctx, l)
	if err == nil && !p.Direct {
		err = removeCopies(ctx, l)
	}
	if err != nil {
		return fmt.Errorf("remove the Services that were copied under earlier settings: %w", err)
	}
	return nil
}
