package agentapi

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
)

const (
	stepReportVersion = 1
	// maxStepText keeps a StepReport within the 4096 bytes of a termination message, even if JSON escapes all of it.
	maxStepText = 640
)

// StepReport is the termination message of a step of the installer's pod. Only the kubelet of the pod's Node can
// put it in the pod's status, which is what ties a Voucher to its machine.
type StepReport struct {
	// Voucher is that of the Token that the step made.
	Voucher []byte `json:"voucher,omitempty"`
	Failed  bool   `json:"failed,omitempty"`
	// Text is why the step failed, or else its warnings.
	Text string `json:"text,omitempty"`
}

type versionedStepReport struct {
	Version int `json:"version"`
	StepReport
}

// Encode returns the report as a termination message, with a long Text cut short.
func (r StepReport) Encode() ([]byte, error) {
	if len(r.Text) > maxStepText {
		r.Text = strings.ToValidUTF8(r.Text[:maxStepText], "") + "..."
	}
	return json.Marshal(versionedStepReport{stepReportVersion, r})
}

// ParseStepReport reads the result of Encode.
func ParseStepReport(message string) (StepReport, error) {
	var report versionedStepReport
	switch err := json.Unmarshal([]byte(message), &report); {
	case report.Version > stepReportVersion:
		return StepReport{}, fmt.Errorf("the installer's report has format %d, and this kosmosctl reads format %d; use the kosmosctl of the operator's version", report.Version, stepReportVersion)
	case err != nil || report.Version != stepReportVersion:
		return StepReport{}, errors.New("the installer's report is not one that this kosmosctl reads; use the kosmosctl of the operator's version")
	}
	return report.StepReport, nil
}
