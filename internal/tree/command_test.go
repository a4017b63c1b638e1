package tree

import (
	"io"
	"path/filepath"
	"strings"
	"testing"
)

func TestFlagsAreAcceptedOrRefusedByName(t *testing.T) {
	// Good flags get as far as this file.
	const accepted = "no-such-kubeconfig"
	for args, want := range map[string]string{
		"--kube-qps=100 --kube-burst=200 --listen-port=10251 --sync-period=1h --v=2":                                 accepted,
		"--reserved-namespaces=a,b --root-coredns-service-namespace=dns --root-coredns-service-name=coredns":         accepted,
		"--leader-elect=false --leader-elect-resource-name=a --leader-elect-resource-lock=leases":                    accepted,
		"--oneway-storage-controllers=true --root-api-server=[fd00::1]:6443 --leader-elect-resource-namespace=other": accepted,

		"--retry-steps=3":                        "--retry-steps",
		"--leader-elect-resource-lock=endpoints": "only leases",
		"--kube-qps=0":                           "--kube-qps",
		"--reserved-namespaces=Kube_System":      "--reserved-namespaces",
		"--root-api-server=https://root:6443":    "--root-api-server",
		"--root-api-server=root":                 "--root-api-server",
		"--leaf-node-ip=somewhere":               "--leaf-node-ip",
		"--preferred-address-type=Public":        "--preferred-address-type",
		"--listen-port=70000":                    "--listen-port",
	} {
		command := NewCommand()
		command.SetOut(io.Discard)
		command.SetErr(io.Discard)
		command.SetArgs(append(strings.Fields(args), "--kubeconfig", filepath.Join(t.TempDir(), accepted)))
		if err := command.ExecuteContext(t.Context()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v, want mention of %s", args, err, want)
		}
	}
}
