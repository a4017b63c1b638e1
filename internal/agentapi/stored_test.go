package agentapi

import (
	"crypto/x509"
	"strings"
	"testing"

	"github.com/kubenest-io/kubenest/internal/fixture"
)

const storedTokenID = "25acbf83abf74dbe14e354cc"

func TestOpensATokenOfFormat1AndNoNewer(t *testing.T) {
	text := string(fixture.Bytes(t, "testdata/format-1/throwaway.token"))
	if token, err := ParseToken(text); err != nil {
		t.Error(err)
	} else if token.ID() != storedTokenID {
		t.Errorf("got %v", token)
	}
	if _, err := ParseToken(strings.Replace(text, "kn1.", "kn2.", 1)); err == nil || !strings.Contains(err.Error(), "has format 2") {
		t.Errorf("a newer format: got %v", err)
	}
}

func TestOpensAStepReportOfFormat1AndNoNewer(t *testing.T) {
	report, err := ParseStepReport(string(fixture.Bytes(t, "testdata/format-1/step-report.json")))
	if err != nil || report.Text != "swap is on" {
		t.Fatalf("got %+v, %v", report, err)
	}
	if voucher, err := x509.ParseCertificate(report.Voucher); err != nil || VoucherID(voucher) != storedTokenID {
		t.Errorf("the voucher is not the token's: %v", err)
	}
	if _, err := ParseStepReport(`{"version":2}`); err == nil || !strings.Contains(err.Error(), "has format 2") {
		t.Errorf("a newer format: got %v", err)
	}
}
