package server

import (
	"bytes"
	"context"
	"crypto/tls"
	"io"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"connectrpc.com/connect"

	"github.com/kubenest-io/kubenest/internal/agentapi"
	"github.com/kubenest-io/kubenest/node-agent/internal/testca"
)

func scope(capability agentapi.Capability, machine string) agentapi.Scope {
	return agentapi.Scope{Capability: capability, Machines: []agentapi.Machine{{Name: "n9"}, {Name: machine}}}
}

func (f *fixture) as(certificates ...tls.Certificate) *agentapi.AdminClient {
	f.tls.Certificates = certificates
	transport := &http.Transport{TLSClientConfig: f.tls.Clone(), ForceAttemptHTTP2: true}
	f.Cleanup(transport.CloseIdleConnections)
	return agentapi.NewAdminClient(&http.Client{Transport: transport}, f.url)
}

func (f *fixture) admin(user string, capability agentapi.Capability) *agentapi.AdminClient {
	return f.as(f.ca.Admin(user, scope(capability, "n2"), time.Now().Add(time.Hour)))
}

func attempt(ctx context.Context, client *agentapi.AdminClient) map[agentapi.Capability]error {
	errs := map[agentapi.Capability]error{}
	_, errs[agentapi.CanExec] = client.Exec(ctx, agentapi.Command{Args: []string{"true"}}).Wait(io.Discard, io.Discard)
	_, errs[agentapi.CanReadLogs] = client.Logs(ctx, &agentapi.LogsRequest{}, io.Discard, io.Discard)
	_, errs[agentapi.CanUpload] = client.Upload(ctx, agentapi.File{}, bytes.NewReader(make([]byte, 4<<20)))
	_, errs[agentapi.CanCheckPort] = client.CheckPort(ctx, &agentapi.PortRequest{})
	return errs
}

func TestAdminAccessIsOffByDefault(t *testing.T) {
	f := start(t)
	f.begin(time.Now())
	for capability := range agentapi.NewAdminHandlers(Options{}.Admin) {
		if err := attempt(t.Context(), f.admin("ann", capability))[capability]; err == nil || !strings.Contains(err.Error(), "admin-access: true") {
			t.Errorf("%s: got %v", capability, err)
		}
	}
}

func TestAdminsGetOnlyWhatIsCertified(t *testing.T) {
	f, later := startWith(t, Options{AdminAccess: true}), time.Now().Add(time.Hour)
	f.begin(later)
	exec := scope(agentapi.CanExec, "n2")
	for name, test := range map[string]struct {
		client *agentapi.AdminClient
		want   connect.Code
	}{
		"no certificate":  {f.as(), connect.CodeUnauthenticated},
		"the operator":    {f.as(f.ca.Client(agentapi.OperatorName)), connect.CodeUnauthenticated},
		"no scope":        {f.as(f.ca.Client(agentapi.AdminName("ann"))), connect.CodeUnauthenticated},
		"another CA":      {f.as(testca.New(t).Admin("ann", exec, later)), connect.CodeUnauthenticated},
		"expired":         {f.as(f.ca.Admin("ann", exec, time.Now().Add(-time.Minute))), connect.CodeUnauthenticated},
		"another machine": {f.as(f.ca.Admin("ann", scope(agentapi.CanExec, "n3"), later)), connect.CodePermissionDenied},
	} {
		for capability, err := range attempt(t.Context(), test.client) {
			if connect.CodeOf(err) != test.want {
				t.Errorf("%s, %s: got %v, want %s", name, capability, err, test.want)
			}
		}
	}
	for granted := range agentapi.NewAdminHandlers(Options{}.Admin) {
		for capability, err := range attempt(t.Context(), f.admin(agentapi.OperatorName, granted)) {
			if denied := connect.CodeOf(err) == connect.CodePermissionDenied; denied == (capability == granted) {
				t.Errorf("%s with a certificate for %s: got %v", capability, granted, err)
			}
		}
		if err := f.certify(nil); connect.CodeOf(err) != connect.CodeUnauthenticated {
			t.Errorf("an order from an admin named like the operator: got %v", err)
		}
	}
}

// captureLog returns a function that reads what has been logged.
func captureLog(t *testing.T) func() []byte {
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	must(t, err)
	earlier := slog.Default()
	slog.SetDefault(slog.New(slog.NewTextHandler(log, nil)))
	t.Cleanup(func() {
		slog.SetDefault(earlier)
		log.Close()
	})
	return func() []byte {
		content, err := os.ReadFile(log.Name())
		must(t, err)
		return content
	}
}

func TestSessionsAreLimitedAndEndWithTheServer(t *testing.T) {
	logged := captureLog(t)
	// This runs when the server has stopped.
	t.Cleanup(func() {
		if ended := bytes.Count(logged(), []byte("Admin access ended")); ended != maxAdminSessions {
			t.Errorf("%d of %d sessions have their audit record", ended, maxAdminSessions)
		}
	})
	f := startWith(t, Options{AdminAccess: true})
	f.begin(time.Now())
	client := f.admin("ann", agentapi.CanExec)
	for range maxAdminSessions {
		output, stdout := io.Pipe()
		go func() {
			_, err := client.Exec(t.Context(), agentapi.Command{Args: []string{"sh", "-c", "echo; exec cat"}}).Wait(stdout, io.Discard)
			stdout.CloseWithError(err)
		}()
		_, err := output.Read(make([]byte, 1))
		must(t, err)
	}
	if err := attempt(t.Context(), client)[agentapi.CanExec]; connect.CodeOf(err) != connect.CodeResourceExhausted {
		t.Errorf("got %v", err)
	}
}

func TestAuditNamesTheCommandButNoData(t *testing.T) {
	logged := captureLog(t)
	f := startWith(t, Options{AdminAccess: true})
	f.begin(time.Now())

	process := f.admin("ann", agentapi.CanExec).Exec(t.Context(), agentapi.Command{Args: []string{"sh", "-c", "head -n1\nexit 3"}})
	_, err := io.WriteString(process, "confidential\n")
	must(t, err)
	_, err = process.Wait(io.Discard, io.Discard)
	must(t, err)

	content := logged()
	lines := strings.Split(strings.TrimSpace(string(content)), "\n")
	if len(lines) != 2 || bytes.Contains(content, []byte("confidential")) {
		t.Fatalf("want two records without the data, got:\n%s", content)
	}
	for _, want := range []string{"time=", "user=ann", "capability=exec", "head -n1", "exitCode=3"} {
		if !strings.Contains(lines[1], want) {
			t.Errorf("%s is missing from %s", want, lines[1])
		}
	}
}
