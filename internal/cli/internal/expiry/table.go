package expiry

import (
	"fmt"
	"io"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/kubenest-io/kubenest/internal/cli/internal/listing"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

func stamp(t metav1.Time) string { return t.UTC().Format(time.RFC3339) }

func left(end metav1.Time, now time.Time) string {
	if !end.After(now) {
		return "EXPIRED"
	}
	return duration.HumanDuration(end.Sub(now))
}

// Print writes a table for each list that has entries.
func (r *Report) Print(out io.Writer, wide bool) error {
	page, now := listing.NewPage(out, wide), time.Now()
	section := func(rows, extra int, heads ...string) {
		if rows > 0 {
			page.WideSection(extra, heads...)
		}
	}
	section(len(r.Certificates), 1, "CERTIFICATE", "EXPIRES", "LEFT", "ISSUER", "SUBJECT")
	for _, c := range r.Certificates {
		page.Row(c.Name, stamp(c.ExpiryTime), left(c.ExpiryTime, now), c.Issuer, c.Subject)
	}
	section(len(r.Machines), 0, "MACHINE", "EXPIRES", "LEFT")
	for _, machine := range r.Machines {
		if end := machine.ExpiryTime; end != nil {
			page.Row(machine.Name, stamp(*end), left(*end, now))
		} else {
			page.Row(machine.Name, "<unknown>", "<unknown>")
		}
	}
	section(len(r.Authorities), 0, "CA", "EXPIRES", "LEFT", "SUBJECT")
	for _, c := range r.Authorities {
		page.Row(c.Name, stamp(c.ExpiryTime), left(c.ExpiryTime, now), c.Subject)
	}
	section(len(r.Keys), 0, "KEY", "MADE", "ROTATION")
	for _, key := range r.Keys {
		page.Row(string(key.Target), stamp(key.CreationTime), r.stageOf(key.Target))
	}
	section(len(r.PodsBeforeCA), 0, "POD FROM BEFORE THE CA", "STARTED")
	for _, pod := range r.PodsBeforeCA {
		page.Row(pod.Namespace+"/"+pod.Name, stamp(pod.StartTime))
	}
	return page.Flush()
}

func (r *Report) stageOf(target v1alpha1.RotationTarget) string {
	switch {
	case r.Rotation == nil || !slices.Contains(r.Rotation.Targets, target):
		return "<none>"
	case r.Rotation.OverlapEndTime != nil:
		return fmt.Sprintf("%s until %s", r.Rotation.Stage, stamp(*r.Rotation.OverlapEndTime))
	}
	return string(r.Rotation.Stage)
}
