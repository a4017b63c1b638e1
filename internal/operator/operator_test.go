package operator_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/manager/signals"

	"github.com/kubenest-io/kubenest/internal/apitest"
	"github.com/kubenest-io/kubenest/internal/operator"
	"github.com/kubenest-io/kubenest/internal/pool"
	"github.com/kubenest-io/kubenest/internal/porttest"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// A process has one log and one registry of metrics, so each replica is this program again, under this name.
const role = "kubenest-operator"

func TestMain(m *testing.M) {
	if os.Args[0] != role {
		os.Exit(m.Run())
	}
	if err := operator.NewCommand().ExecuteContext(signals.SetupSignalHandler()); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type replica struct {
	process *exec.Cmd
	metrics string
	log     bytes.Buffer
}

func startReplica(t *testing.T, host *apitest.Server) *replica {
	t.Helper()
	self, err := os.Executable()
	check(t, err)
	r := &replica{process: exec.CommandContext(t.Context(), self), metrics: porttest.Free(t).String()}
	r.process.Args = []string{
		role, "--kubeconfig", host.Kubeconfig, "--leader-elect-resource-namespace=default", "--log-format=json",
		"--metrics-bind-address", r.metrics, "--health-probe-bind-address=0",
	}
	r.process.Stderr = &r.log
	check(t, r.process.Start())
	t.Cleanup(func() {
		if _ = r.process.Wait(); t.Failed() {
			t.Log(&r.log)
		}
	})
	return r
}

func (r *replica) scrape(t *testing.T) string {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+r.metrics+"/metrics", nil)
	check(t, err)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return ""
	}
	defer response.Body.Close()
	page, _ := io.ReadAll(response.Body)
	return string(page)
}

// shows waits for a page of metrics that has the text, and returns it.
func (r *replica) shows(t *testing.T, text string) string {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); ; time.Sleep(100 * time.Millisecond) {
		if page := r.scrape(t); strings.Contains(page, text) {
			return page
		} else if time.Now().After(deadline) {
			t.Fatalf("%s is missing from:\n%s", text, page)
		}
	}
}

func TestLongOnlyTheLeaderReportsAndLogsTenants(t *testing.T) {
	host := apitest.Start(t)
	leader := startReplica(t, host)
	leader.shows(t, `kubenest_host_ports{host="kosmos-control-cluster",state="free"} 1000`)
	standby := startReplica(t, host)

	// It stalls, since the host has no Node.
	cluster := &v1alpha1.VirtualCluster{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "shop"}}
	check(t, host.Client.Create(t.Context(), cluster))
	check(t, host.Client.Create(t.Context(), &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: pool.PortsConfigMap}, Data: map[string]string{pool.PortsKey: "portsPool: [20000-20009]"},
	}))
	leader.shows(t, `phase="Pending",shard="",tenant="default/shop"} 1`)
	leader.shows(t, `kubenest_host_ports{host="kosmos-control-cluster",state="free"} 10`+"\n")
	if page := standby.shows(t, `kubenest_operator_leader{shard=""`); strings.Contains(page, "kubenest_tenant") {
		t.Errorf("the standby reports:\n%s", page)
	}

	check(t, host.Client.Delete(t.Context(), cluster))
	if page := leader.shows(t, `kubenest_tenant_phase_duration_seconds_count{phase="Pending"} 1`); !strings.Contains(page, `kubenest_operator_leader{shard=""`) {
		t.Errorf("the leader reports:\n%s", page)
	}
	check(t, leader.process.Process.Signal(syscall.SIGTERM))
	check(t, leader.process.Wait())
	standby.shows(t, `kubenest_host_ports{host="kosmos-control-cluster",state="free"} 10`+"\n")

	about := 0
	for line := range strings.Lines(leader.log.String()) {
		var entry struct{ Tenant string }
		if err := json.Unmarshal([]byte(line), &entry); err != nil {
			t.Errorf("%v: %s", err, line)
		} else if strings.Contains(line, "shop") {
			if about++; entry.Tenant != "default/shop" {
				t.Errorf("this line lacks the tenant: %s", line)
			}
		}
	}
	if about == 0 {
		t.Error("no line is about the tenant")
	}
}
