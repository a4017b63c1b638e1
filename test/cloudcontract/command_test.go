package cloudcontract

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/kubenest-io/kubenest/test/cloudsim"
)

// asFiles describes a simulated account as a person would a real one.
func (a *account) asFiles(t *testing.T) request {
	t.Helper()
	r := request{account: filepath.Join(t.TempDir(), "my account.yaml"), credentials: t.TempDir(), client: a.client.String()}
	manifest, secret := cloudsim.Account(a.sim, "test", "kosmos-system")
	content, err := yaml.Marshal(manifest)
	must(t, err)
	must(t, os.WriteFile(r.account, append([]byte("\ufeff---\r\n"), bytes.ReplaceAll(content, []byte("\n"), []byte("\r\n"))...), 0o600))
	for key, value := range secret.Data {
		must(t, os.WriteFile(filepath.Join(r.credentials, key), fmt.Appendln(nil, string(value)), 0o600))
	}
	for _, machine := range a.machines {
		r.machines += fmt.Sprintf("%s = %s, ", machine.Name, machine.Addresses[0])
	}
	return r
}

// command is what `make test-cloud` runs.
func (r request) command(t *testing.T, pattern string) *exec.Cmd {
	t.Helper()
	self, err := os.Executable()
	must(t, err)
	return exec.CommandContext(t.Context(), self, "-test.v", "-test.run", "^TestContract$/("+pattern+")",
		"-account", r.account, "-credentials", r.credentials, "-machines", r.machines, "-client", r.client, "-prune", r.prune)
}

func TestTheCommandForARealAccountPassesOnASimulator(t *testing.T) {
	eachVendor(t, func(t *testing.T, v vendor) {
		a := v.simulate(t, cloudsim.Options{})
		a.endsAsItIs(t)
		output, err := a.asFiles(t).command(t, "").CombinedOutput()
		if passed := bytes.Count(output, []byte("--- PASS: TestContract/")); err != nil || passed != len(contract) {
			t.Errorf("%d of %d clauses passed: %v\n%s", passed, len(contract), err, output)
		}
	})
}

func TestTheCommandMayRunOnOneOfTheMachines(t *testing.T) {
	eachVendor(t, func(t *testing.T, v vendor) {
		a := v.simulate(t, cloudsim.Options{})
		a.machines, a.client = a.machines[:2], a.machines[0].Addresses[0]
		output, err := a.asFiles(t).command(t, "internal|policy|ranges").CombinedOutput()
		if passed := bytes.Count(output, []byte("--- PASS: TestContract/")); err != nil || passed != 3 {
			t.Errorf("%d of 3 clauses passed: %v\n%s", passed, err, output)
		}
	})
}

// signalled runs a clause, and sends the process a signal once it has made something.
func (a *account) signalled(t *testing.T, r request, signal os.Signal) (output string) {
	t.Helper()
	var printed strings.Builder
	command, started := r.command(t, "public"), make(chan struct{})
	command.Stdout, command.Stderr = &printed, &printed
	send := sync.OnceFunc(func() {
		<-started
		_ = command.Process.Signal(signal)
	})
	a.sim.Faults().AfterWrite(func(cloudsim.Call) { send() })
	must(t, command.Start())
	close(started)
	if err := command.Wait(); err == nil || len(a.sim.Journal().Writes()) == 0 {
		t.Fatalf("got %v, want a failure after a write:\n%s", err, &printed)
	}
	return printed.String()
}

func TestAnInterruptedRunCleansUp(t *testing.T) {
	eachVendor(t, func(t *testing.T, v vendor) {
		a := v.simulate(t, cloudsim.Options{NoTraffic: true})
		a.endsAsItIs(t)
		a.signalled(t, a.asFiles(t), os.Interrupt)
	})
}

func TestAKilledRunSaysHowToCleanUp(t *testing.T) {
	eachVendor(t, func(t *testing.T, v vendor) {
		a := v.simulate(t, cloudsim.Options{NoTraffic: true})
		a.endsAsItIs(t)
		r, before := a.asFiles(t), a.sim.Snapshot()
		advice := regexp.MustCompile(`PRUNE=(\S+)`).FindStringSubmatch(a.signalled(t, r, os.Kill))
		if advice == nil || a.sim.Snapshot() == before {
			t.Fatalf("the advice is %q; want some, and something to clean up", advice)
		}
		r.prune = advice[1]
		if output, err := r.command(t, "").CombinedOutput(); err != nil {
			t.Errorf("%v\n%s", err, output)
		}
	})
}

func TestABadRequestIsRefusedByName(t *testing.T) {
	good := vendors[0].simulate(t, cloudsim.Options{NoTraffic: true}).asFiles(t)
	manifest := func(text string) func(*request) {
		return func(r *request) {
			r.account = filepath.Join(t.TempDir(), "account.yaml")
			must(t, os.WriteFile(r.account, []byte(text), 0o600))
		}
	}
	for want, spoil := range map[string]func(*request){
		"give both ACCOUNT":                 func(r *request) { r.account = "" },
		"CREDENTIALS: read the credentials": func(r *request) { r.credentials += "/missing" },
		"two or more":                       func(r *request) { r.machines = "one=127.0.0.2," },
		`"127.0.0.3" is not a name and`:     func(r *request) { r.machines = "one=127.0.0.2,127.0.0.3" },
		"repeats a name":                    func(r *request) { r.machines = "one=127.0.0.2,One=127.0.0.3" },
		`CLIENT "here"`:                     func(r *request) { r.client = "here" },
		`PRUNE "production"`:                func(r *request) { r.prune = "production" },
		`its kind is "Secret"`:              manifest("kind: Secret\ndata: {}"),
		"a second document":                 manifest("kind: Secret\n---\nkind: CloudAccount"),
		`"spec.alibaba.endpoint"`:           manifest("kind: CloudAccount\nspec: {alibaba: {endpoint: {}}}"),
		"spec.alibaba.vpcID is missing":     manifest("kind: CloudAccount\nspec: {alibaba: {}}"),
	} {
		r := good
		spoil(&r)
		if _, err := r.read(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}
