package agentapi

import (
	"strings"
	"testing"
)

func TestStepReportFitsATerminationMessage(t *testing.T) {
	message, err := StepReport{Failed: true, Text: strings.Repeat("<", 10000)}.Encode()
	if err != nil || len(message) > 4096 {
		t.Fatalf("got %d bytes, %v", len(message), err)
	}
	if report, err := ParseStepReport(string(message)); err != nil || !report.Failed || !strings.HasSuffix(report.Text, "<...") {
		t.Errorf("got %+v, %v", report, err)
	}
	for _, other := range []string{"", "panic", "{}", `{"version":2}`} {
		if _, err := ParseStepReport(other); err == nil {
			t.Errorf("%q was read as a report", other)
		}
	}
}
