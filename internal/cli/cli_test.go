package cli_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestWrongUsage(t *testing.T) {
	isolate(t)
	for line, want := range map[string]string{
		"instal":                                 `did you mean "install"`,
		"creat vc demo --nodes 1":                `did you mean "create"`,
		"node fre n2":                            `did you mean "free"`,
		"create":                                 "needs one of: vc",
		"--bogus":                                "unknown flag",
		"get":                                    "needs a TYPE",
		"get vc -o sideways":                     "sideways",
		"completion csh":                         "bash",
		"version -o xml":                         "json",
		"install now":                            "now",
		"install --global-cidr 10.0.0.0/8":       "RANGE=GLOBAL",
		"uninstall -m forest":                    "clustertree, scheduler",
		"install --use-proxy true":               "not needed",
		"install --cni calico --dry-run":         "no flags for the link",
		"check --protocol icmp":                  "tcp or udp",
		"check --port 0":                         "--port",
		"analysis cluster --gen-graph=true":      "-o json",
		"install --key-encode a2V5":              "servingSecret",
		"install --set image.tag=v1":             "clusterTree.KEY=VALUE",
		"install --set clusterTree.x=1":          "daemonSetController",
		"install --skip-checks luck":             "storage",
		"install --version a/b":                  "--version",
		"install -n Upper":                       "--namespace",
		"install --wait-time -1":                 "--wait-time",
		"create vc":                              "one NAME",
		"create vc 9lives":                       "starts with a letter",
		"create vc demo --nodes -1":              "--nodes",
		"create vc demo -l a=b":                  "needs --nodes",
		"create vc demo --nodes 1 -l a>1":        "--selector",
		"create vc demo --expose ingress":        "nodePort",
		"create vc demo --etcd-replicas 2":       "1, 3 or 5",
		"create vc demo --timeout 0":             "positive duration",
		"scale vc demo":                          "--nodes is required",
		"join token n2 --ttl 100h":               "at most 24h",
		"node exec n2 ls":                        "then --",
		"node exec n2 -t -- ls":                  "needs a terminal",
		"node logs n2 --source sshd":             "kubelet, runtime or agent",
		"node free":                              "needs a NAME",
		"install --image-pull-secret a/b":        "--image-pull-secret",
		"install --timeout 0":                    "positive duration",
		"install --timeout 1m --wait-time 5":     "[timeout wait-time]",
		"create vc a --host b --host-selector c": "[host host-selector]",
		"status -n Upper":                        "--namespace",
		"describe vc":                            "one NAME",
		"support-bundle ../x":                    "lower-case",
		"support-bundle --max-size 1Ki":          "from 1Mi",
		"support-bundle --max-size lots":         "from 1Mi",
		"install --private-image-registry https://example.test": "no scheme",
	} {
		t.Run(line, func(t *testing.T) {
			if stdout := kosmosctl(t, line).exits(2, want, "--help"); stdout != "" {
				t.Errorf("stdout has %q", stdout)
			}
		})
	}
}

func TestWithoutKubeconfig(t *testing.T) {
	isolate(t)
	kosmosctl(t, "get vc").exits(1, "no kubeconfig", "KUBECONFIG")
	kosmosctl(t, "create vc demo").exits(1, "no kubeconfig")
	kosmosctl(t, "install --kubeconfig", writeFile(t, "{")).exits(1, "read the kubeconfig")
	contains(t, kosmosctl(t, "install --dry-run").exits(0, "the host is not checked"), "kind: Deployment")
	contains(t, kosmosctl(t, "create vc demo --nodes 1 --dry-run -o yaml").exits(0), "kind: VirtualCluster", "namespace: default", "nodeCount: 1")
	contains(t, kosmosctl(t, "version --client -o json").exits(0), `"client": "`)
	contains(t, kosmosctl(t, "completion bash").exits(0), "__start_kosmosctl")
	kosmosctl(t, "install --config", writeFile(t, "datastore: {replica: 1}")).exits(1, `unknown key "datastore.replica"`)
}

func TestHostThatDoesNotServe(t *testing.T) {
	isolate(t)
	for status, want := range map[int]string{http.StatusBadGateway: "cannot reach the host", http.StatusUnauthorized: "Log in again"} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) }))
		t.Cleanup(server.Close)
		kubeconfig := writeFile(t, fmt.Sprintf(`{current-context: c, contexts: [{name: c, context: {cluster: c}}], clusters: [{name: c, cluster: {server: %q}}]}`, server.URL))
		kosmosctl(t, "node list --kubeconfig", kubeconfig).exits(1, want)
	}
}
