package cli

import "testing"

func TestSortOutput(t *testing.T) {
	for output, want := range map[string][2]string{
		"✓ Checked root\n✓ Enrolled\n":                       {"", ""},
		"! CNI plugins: none\n! unfit: yes\n✓ Enrolled\n":    {"CNI plugins: none\nunfit: yes", ""},
		"node-agent: failed:\n  port: taken\n":               {"", "failed:\n  port: taken"},
		"✓ Started node-agent: x\nnode-agent: no operator\n": {"", "no operator"},
	} {
		if warnings, failure := sortOutput(output); [2]string{warnings, failure} != want {
			t.Errorf("%q: got %q and %q, want %q", output, warnings, failure, want)
		}
	}
}
