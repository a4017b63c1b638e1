package expiry

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/cli-runtime/pkg/printers"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
	"github.com/kubenest-io/kubenest/pkg/cli/internal/progress"
)

func stamp(t metav1.Time) string { return t.UTC().Format(time.RFC3339) }

func left(end metav1.Time, now time.Time) string {
	if !end.After(now) {
		return "EXPIRED"
	}
	return duration.HumanDuration(end.Sub(now))
}

// WriteTables prints a table for each list that has entries.
func (r *Report) WriteTables(out io.Writer, now time.Time) error {
	var leaves, authorities, machines, keys, pods [][]string
	for _, c := range r.Certificates {
		leaves = append(leaves, []string{c.Name, stamp(c.ExpiryTime), left(c.ExpiryTime, now), c.Issuer})
	}
	for _, c := range r.Authorities {
		authorities = append(authorities, []string{c.Name, stamp(c.ExpiryTime), left(c.ExpiryTime, now), c.Subject})
	}
	for _, machine := range r.Machines {
		if end := machine.ExpiryTime; end != nil {
			machines = append(machines, []string{machine.Name, stamp(*end), left(*end, now)})
		} else {
			machines = append(machines, []string{machine.Name, "<unknown>", "<unknown>"})
		}
	}
	for _, key := range r.Keys {
		keys = append(keys, []string{string(key.Target), stamp(key.CreationTime), r.stageOf(key.Target)})
	}
	for _, pod := range r.PodsBeforeCA {
		pods = append(pods, []string{pod.Namespace + "/" + pod.Name, stamp(pod.StartTime)})
	}
	var tables []string
	for _, table := range []struct {
		head string
		rows [][]string
	}{
		{"CERTIFICATE\tEXPIRES\tLEFT\tISSUER", leaves}, {"MACHINE\tEXPIRES\tLEFT", machines}, {"CA\tEXPIRES\tLEFT\tSUBJECT", authorities},
		{"KEY\tMADE\tROTATION", keys}, {"POD FROM BEFORE THE CA\tSTARTED", pods},
	} {
		if len(table.rows) > 0 {
			tables = append(tables, layOut(table.head, table.rows))
		}
	}
	_, err := io.WriteString(out, strings.Join(tables, "\n"))
	return err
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

func layOut(head string, rows [][]string) string {
	var text strings.Builder
	table := printers.GetNewTabWriter(&text)
	fmt.Fprintln(table, head)
	for _, row := range rows {
		for i := range row {
			row[i] = progress.OneLine(row[i])
		}
		fmt.Fprintln(table, strings.Join(row, "\t"))
	}
	_ = table.Flush() // A Builder never fails.
	return text.String()
}
