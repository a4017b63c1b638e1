package virtualcluster

import (
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubenest-io/kubenest/internal/pki"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

const (
	// authorityMargin is how long before its end a CA is rotated unasked.
	authorityMargin = 2 * 365 * 24 * time.Hour
	// defaultOverlap is also the longest that a kubelet keeps a pod's token.
	defaultOverlap = 24 * time.Hour
	// tokenGrace lets a restarted kubelet write new tokens, and pods read them, which client-go does once a minute.
	tokenGrace = 90 * time.Second
)

// asks tells whether a request is for something newer than made.
func asks(request *metav1.Time, made time.Time) bool { return request != nil && request.After(made) }

// dueRotation returns the rotation that is due, which may have no targets, and when the next request or CA will be.
func dueRotation(requests v1alpha1.RotationRequests, roots *pki.Roots, now time.Time) (due pki.Rotation, next time.Time) {
	for _, target := range v1alpha1.RotationTargets() {
		var at time.Time
		// The end of a CA that is being replaced is no reason to replace its successor.
		if end := roots.Expiry(target); !end.IsZero() && (roots.Rotation == nil || !roots.Rotation.Replaces(target)) {
			at = end.Add(-authorityMargin)
		}
		request := *requests.Of(target)
		asked := asks(request, roots.Made[target]) && (at.IsZero() || request.Time.Before(at) || !request.After(now))
		if asked {
			at = request.Time
		}
		switch {
		case at.IsZero():
		case at.After(now):
			if next.IsZero() || at.Before(next) {
				next = at
			}
		default:
			if !asked {
				at, due.Automatic = now, due.Automatic || target == v1alpha1.RotateCA
			}
			if due.Targets = append(due.Targets, target); at.After(due.Asked) {
				due.Asked = at.UTC().Truncate(time.Second)
			}
		}
	}
	return due, next
}

// expired tells that a CA among the targets has ended, as it may during a long sleep. Nothing can run under it.
func expired(roots *pki.Roots, targets []v1alpha1.RotationTarget, now time.Time) bool {
	return slices.ContainsFunc(targets, func(target v1alpha1.RotationTarget) bool {
		end := roots.Expiry(target)
		return !end.IsZero() && now.After(end)
	})
}

// overlap holds what decides how long the old is still accepted.
type overlap struct {
	rotation pki.Rotation
	spec     v1alpha1.Certificates
	validity time.Duration
	// outsiders tells that the cluster has machines with no node-agent, which only time brings new certificates and tokens.
	outsiders bool
	// queued tells that another rotation waits for this one.
	queued bool
	// lastEnded is when the rotation before this one ended.
	lastEnded time.Time
}

// cutBy tells that a cut is meant for this rotation. One from while it was queued is for the rotation that it waited
// for, unless it came with the request.
func (o overlap) cutBy(cut time.Time) bool {
	return cut.Equal(o.rotation.Asked) || cut.After(o.rotation.Asked) && cut.After(o.lastEnded)
}

func (o overlap) end() time.Time {
	ca, tokens, start := o.rotation.Replaces(v1alpha1.RotateCA), o.rotation.Replaces(v1alpha1.RotateServiceAccountKey), o.rotation.StageTime
	if !ca && !tokens {
		// Nobody outside the control plane holds anything of the others.
		return start
	}
	length := defaultOverlap
	if o.spec.Overlap != nil {
		length = o.spec.Overlap.Duration
	}
	if ca && (o.outsiders || o.rotation.Automatic && !o.queued) {
		// By then every certificate of the old CA has ended anyway.
		length = max(length, o.validity)
	}
	if tokens && o.outsiders {
		length = max(length, defaultOverlap)
	}
	if cut := o.spec.EndOverlapAt; cut != nil && o.cutBy(cut.Time) {
		length = max(0, min(length, cut.Sub(start)))
	}
	if tokens {
		length = max(length, tokenGrace)
	}
	return start.Add(length)
}

func subjectOf(targets []v1alpha1.RotationTarget) string {
	names := make([]string, len(targets))
	for i, target := range targets {
		names[i] = string(target)
	}
	return strings.Join(names, ", ")
}
