package cloudcontroller

import (
	"strings"
	"testing"
)

func TestFlagsThatCannotWorkAreRefusedByName(t *testing.T) {
	for line, want := range map[string]string{
		"":                                   "exactly one of",
		"--cloud-config=f --cloud-account=a": "exactly one of",
		"--cloud-config=f":                   "pass --credentials-dir",
		"--cloud-config=f --credentials-dir=d --cluster-id=x":               "--cluster-id goes only with --cloud-account",
		"--cloud-config=f --credentials-dir=d --resync=0s":                  "must be above zero",
		"--cloud-config=f --credentials-dir=d --load-balancer-class=":       "--load-balancer-class",
		"--cloud-config=f --credentials-dir=d --concurrent-service-syncs=0": "at least 1",
		"--cloud-config-map=name --credentials-dir=d":                       "must be NAMESPACE/NAME",
		"--cloud-config-map=space/name --credentials-dir=d":                 "needs --kubeconfig",
		"--cloud-account=a": `--cluster-id "" must start with a letter`,
		"--cloud-account=a --cluster-id=x --credentials-dir=d":           "names its own Secret",
		"--cloud-account=a --cluster-id=x --configure-cloud-routes":      "routes need --cluster-cidr",
		"--cloud-account=a --cluster-id=x --cluster-cidr=10.0.0.0/8,,ff": `--cluster-cidr "ff"`,
	} {
		command := NewCommand(nil)
		command.SetArgs(append([]string{"--v=0"}, strings.Fields(line)...))
		if err := command.ExecuteContext(t.Context()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want an error with %q", line, err, want)
		}
	}
}
