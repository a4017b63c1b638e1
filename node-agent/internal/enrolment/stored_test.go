package enrolment

import (
	"crypto/x509"
	"testing"

	"github.com/kubenest-io/kubenest/internal/agentapi"
)

func TestOpensFormat1(t *testing.T) {
	for dir, certified := range map[string]bool{"testdata/format-1": true, "testdata/format-1/attempt": false} {
		got, err := Store{Dir: dir}.Active()
		if err != nil {
			t.Fatal(err)
		}
		if got.Certified() != certified || got.GlobalNode != "n2" || got.TokenID != "25acbf83abf74dbe14e354cc" ||
			got.Pin != "sha256:0c0492ca2dcb1f53d5e207e029061fe7b9f962b16fb2b99a6b837ce779fd8b5f" {
			t.Errorf("%s gives %+v", dir, got)
		}
		pair, err := got.TLS()
		if err != nil {
			t.Fatal(err)
		}
		if leaf, err := x509.ParseCertificate(pair.Certificate[0]); err != nil || leaf.VerifyHostname(agentapi.ServerName("n2")) != nil {
			t.Errorf("%s has no certificate for the name that the operator asks for: %v", dir, err)
		}
	}
}
