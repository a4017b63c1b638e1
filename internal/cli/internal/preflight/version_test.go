package preflight

import "testing"

func TestVersion(t *testing.T) {
	for version, wantRefusal := range map[string]bool{
		"v1.30.14": true, "v1.9.0": true, "v1.31.0": false, "v1.31.0-eks-a737599": false, "v1.34.3+k3s1": false,
	} {
		findings, err := checkVersion(t.Context(), Plan{HostVersion: version})
		if err != nil || len(findings) > 0 != wantRefusal {
			t.Errorf("%s: got %v, %v", version, findings, err)
		}
	}
}
