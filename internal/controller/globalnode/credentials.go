package globalnode

import (
	"context"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/agentapi"
	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/pki"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// receipt tells what a machine was given. Its agent keeps it for the operator, which stores none of it.
type receipt struct {
	settings string
	due      time.Time
	// reissues is the count of the tenant's roots. Like expiry, it is missing from the receipts of earlier operators.
	reissues int
	expiry   time.Time
}

func (r receipt) String() string {
	return fmt.Sprintf("%s/%d/%d/%d", r.settings, r.due.Unix(), r.reissues, r.expiry.Unix())
}

// parseReceipt takes what it cannot read for zero, since the text comes from the machine.
func parseReceipt(text string) receipt {
	fields := append(strings.Split(text, "/"), "", "", "")
	instant := func(field string) time.Time {
		// The API cannot hold a later year than 9999.
		if seconds, err := strconv.ParseInt(field, 10, 64); err == nil && seconds > 0 && seconds < time.Date(10000, 1, 1, 0, 0, 0, 0, time.UTC).Unix() {
			return time.Unix(seconds, 0)
		}
		return time.Time{}
	}
	reissues, _ := strconv.Atoi(fields[2])
	return receipt{settings: fields[0], due: instant(fields[1]), reissues: reissues, expiry: instant(fields[3])}
}

func (p *pass) tenantRoots(ctx context.Context, guest borrower) (*pki.Roots, error) {
	var secret corev1.Secret
	if err := p.root.Get(ctx, client.ObjectKey{Namespace: guest.Namespace, Name: guest.RootSecret()}, &secret); err != nil {
		return nil, fmt.Errorf("read the cluster's CA: %w", err)
	}
	roots, err := pki.ParseRoots(secret.Data)
	if err != nil || !roots.Knows(p.cluster.Status.CACertHash) {
		return nil, condition.Stalled("RootsDamaged", "Secret %s does not hold the cluster's CA", secret.Name)
	}
	return roots, nil
}

// reportCredentials is for a machine whose receipt is current. A rotation goes on once every machine has reported.
func (p *pass) reportCredentials(roots *pki.Roots, held receipt) {
	if p.link.Status.Phase != agentapi.Settled {
		return
	}
	p.machine.Status.Credentials = &v1alpha1.MachineCredentials{Trust: roots.MachineTrust()}
	if !held.expiry.IsZero() {
		p.machine.Status.Credentials.ExpiryTime = new(metav1.NewTime(held.expiry))
	}
}

const (
	// restartGap lets the pods of one machine be seen ready again before the next kubelet restarts.
	restartGap = 20 * time.Second
	// restartRound is how long all machines of a tenant may take together.
	restartRound = 10 * time.Minute
)

// gapBetweenRestarts shrinks for many machines, and for certificates that could not wait.
func gapBetweenRestarts(machines int, validity time.Duration) time.Duration {
	return min(restartGap, min(restartRound, validity/6)/time.Duration(max(machines, 1)))
}

// pacer keeps the kubelets of a tenant from restarting together. One that restarts shows its pods as not ready until
// it has probed them, and a Service would be left with none. It need not survive a restart of the operator.
type pacer struct {
	mu   sync.Mutex
	next map[types.UID]time.Time
}

// wait returns how long until a machine of the tenant may go. If that is zero, the turn is taken.
func (p *pacer) wait(tenant types.UID, gap time.Duration, now time.Time) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	if left := p.next[tenant].Sub(now); left > 0 {
		return left
	}
	if p.next == nil {
		p.next = map[types.UID]time.Time{}
	}
	maps.DeleteFunc(p.next, func(_ types.UID, next time.Time) bool { return next.Before(now) })
	p.next[tenant] = now.Add(gap)
	return 0
}
