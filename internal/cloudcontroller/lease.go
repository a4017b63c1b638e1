package cloudcontroller

import (
	"context"
	"os"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/klog/v2"

	"github.com/kubenest-io/kubenest/internal/cloudrights"
)

const (
	leaseDuration = 15 * time.Second
	renewDeadline = 10 * time.Second
	retryPeriod   = 2 * time.Second
)

func newLock(cluster *rest.Config) (resourcelock.Interface, error) {
	host, err := os.Hostname()
	if err != nil {
		return nil, err
	}
	identity := resourcelock.ResourceLockConfig{Identity: host + "_" + string(uuid.NewUUID())}
	return resourcelock.NewFromKubeconfig(resourcelock.LeasesResourceLock, metav1.NamespaceSystem, cloudrights.Lease, identity, cluster, renewDeadline)
}

// whileLeading runs work whenever it holds the lease, until ctx ends. A tenant's API server may be away for long, so a
// lost lease only pauses the work.
func whileLeading(ctx context.Context, lock resourcelock.Interface, work func(context.Context) error) (err error) {
	for err == nil && ctx.Err() == nil {
		err = leadOnce(ctx, lock, work)
	}
	return err
}

func leadOnce(ctx context.Context, lock resourcelock.Interface, work func(context.Context) error) error {
	elected := make(chan context.Context, 1)
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock: lock, Name: cloudrights.Lease,
		LeaseDuration: leaseDuration, RenewDeadline: renewDeadline, RetryPeriod: retryPeriod,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(term context.Context) { elected <- term },
			OnStoppedLeading: func() { klog.InfoS("Not leading") },
		},
	})
	if err != nil {
		return err
	}
	// The election outlives ctx, so that the lease is kept until the work has stopped.
	election, resign := context.WithCancel(context.WithoutCancel(ctx))
	over := make(chan struct{})
	go func() {
		defer close(over)
		elector.Run(election)
	}()
	defer func() {
		resign()
		<-over
		release(context.WithoutCancel(ctx), lock)
	}()
	select {
	case <-ctx.Done():
		return nil
	case term := <-elected:
		term, stop := context.WithCancel(term)
		defer stop()
		defer context.AfterFunc(ctx, stop)()
		return work(term)
	}
}

// release lets the next leader start at once. The library's ReleaseOnCancel would do so while the work still runs, when
// a renewal has failed.
func release(ctx context.Context, lock resourcelock.Interface) {
	record, _, err := lock.Get(ctx)
	if err == nil && record.HolderIdentity == lock.Identity() {
		record.HolderIdentity = ""
		err = lock.Update(ctx, *record)
	}
	if err != nil {
		klog.ErrorS(err, "Cannot release the lease, which will expire instead")
	}
}
