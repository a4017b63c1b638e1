package admin

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"connectrpc.com/connect"
	"github.com/google/go-cmp/cmp"

	"github.com/kubenest-io/kubenest/internal/agentapi"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func serve(t *testing.T) *agentapi.AdminClient {
	mux := http.NewServeMux()
	for capability, handler := range agentapi.NewAdminHandlers(Service{Units: map[agentapi.LogSource][]string{agentapi.KubeletLog: {"k.service"}}}) {
		mux.Handle(capability.Path(), handler)
	}
	server := httptest.NewUnstartedServer(mux)
	server.EnableHTTP2 = true
	server.StartTLS()
	t.Cleanup(server.Close)
	return agentapi.NewAdminClient(server.Client(), server.URL)
}

func TestExec(t *testing.T) {
	client, large := serve(t), strings.Repeat("0123456789\x00\xff", 300_000)
	type result struct {
		Stdout, Stderr string
		Code           int
	}
	for name, test := range map[string]struct {
		args  []string
		stdin string
		want  result
	}{
		"no shell":    {[]string{"echo", "$HOME; *", "`a`"}, "", result{Stdout: "$HOME; * `a`\n"}},
		"two streams": {[]string{"sh", "-c", "echo a; echo b >&2; exit 7"}, "", result{"a\n", "b\n", 7}},
		"much data":   {[]string{"cat"}, large, result{Stdout: large}},
		"unread data": {[]string{"true"}, large, result{}},
		"signal":      {[]string{"sh", "-c", "kill -TERM $$"}, "", result{Code: 143}},
		"leftovers":   {[]string{"sh", "-c", "sleep 1000 & echo done"}, "", result{Stdout: "done\n"}},
		"missing":     {[]string{"/no/such"}, "", result{Stderr: "fork/exec /no/such: no such file or directory\n", Code: 127}},
		"directory":   {[]string{"/"}, "", result{Stderr: "exec: \"/\": is a directory\n", Code: 126}},
	} {
		t.Run(name, func(t *testing.T) {
			process := client.Exec(t.Context(), agentapi.Command{Args: test.args})
			go func() {
				_, _ = io.WriteString(process, test.stdin)
				_ = process.Close()
			}()
			var stdout, stderr bytes.Buffer
			code, err := process.Wait(&stdout, &stderr)
			must(t, err)
			if diff := cmp.Diff(test.want, result{stdout.String(), stderr.String(), code}); diff != "" {
				t.Error(diff)
			}
		})
	}
	_, err := client.Exec(t.Context(), agentapi.Command{Args: []string{"echo", large[:agentapi.MaxCommandBytes]}}).Wait(io.Discard, io.Discard)
	if connect.CodeOf(err) != connect.CodeInvalidArgument {
		t.Errorf("an oversized command: got %v", err)
	}
}

// converse runs a script, and returns a function that reads its next line. After the last comes "exit CODE".
func converse(ctx context.Context, t *testing.T, script string, terminal *agentapi.Terminal) (*agentapi.Process, func() string) {
	process := serve(t).Exec(ctx, agentapi.Command{Args: []string{"sh", "-c", script}, Terminal: terminal})
	output, stdout := io.Pipe()
	t.Cleanup(func() { output.Close() })
	go func() {
		code, err := process.Wait(stdout, stdout)
		if err == nil {
			fmt.Fprintln(stdout, "exit", code)
		}
		stdout.CloseWithError(err)
	}()
	lines := bufio.NewReader(output)
	return process, func() string {
		t.Helper()
		line, err := lines.ReadString('\n')
		must(t, err)
		return strings.TrimSpace(line)
	}
}

func TestTerminal(t *testing.T) {
	process, next := converse(t.Context(), t, `stty -echo; echo $TERM $(stty size); read line; stty size; exec cat`,
		&agentapi.Terminal{Type: "vt100", Size: agentapi.Size{Rows: 10, Columns: 20}})
	got := []string{next()}
	must(t, process.Resize(agentapi.Size{Rows: 30, Columns: 40}))
	for _, keys := range []string{"\n", "ping\n", "\x03"} {
		_, err := io.WriteString(process, keys)
		must(t, err)
		got = append(got, next())
	}
	if diff := cmp.Diff([]string{"vt100 10 20", "30 40", "ping", "exit 130"}, got); diff != "" {
		t.Error(diff)
	}
}

func TestInterrupt(t *testing.T) {
	process, next := converse(t.Context(), t, `trap 'exit 9' INT; echo ready; while :; do sleep 0.05; done`, nil)
	next()
	must(t, process.Interrupt())
	if got := next(); got != "exit 9" {
		t.Errorf("got %q", got)
	}
}

func TestTheGroupEndsWithTheClient(t *testing.T) {
	for _, terminal := range []*agentapi.Terminal{nil, {}} {
		ctx, leave := context.WithCancel(t.Context())
		_, next := converse(ctx, t, `(trap '' HUP; exec sh -c 'echo $$; exec sleep 1000') & wait`, terminal)
		stat := "/proc/" + next() + "/stat"
		_, err := os.Stat(stat)
		must(t, err)
		leave()
		for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
			if content, err := os.ReadFile(stat); err != nil || bytes.Contains(content, []byte(") Z ")) {
				break
			} else if time.Now().After(deadline) {
				t.Fatalf("the child still runs: %s", content)
			}
		}
	}
}

func TestUpload(t *testing.T) {
	client, dir := serve(t), filepath.Join(t.TempDir(), "new")
	describe := func(content string) agentapi.File {
		sum := sha256.Sum256([]byte(content))
		return agentapi.File{Path: filepath.Join(dir, "file"), Mode: 0o640, Size: int64(len(content)), SHA256: sum[:]}
	}
	var backup string
	first := strings.Repeat("1", 3<<20)
	for _, content := range []string{first, "second"} {
		uploaded, err := client.Upload(t.Context(), describe(content), strings.NewReader(content))
		must(t, err)
		backup = uploaded.Backup
	}
	for name, test := range map[string]struct {
		change func(*agentapi.File)
		want   connect.Code
	}{
		"checksum":  {func(f *agentapi.File) { f.SHA256[0]++ }, connect.CodeDataLoss},
		"short":     {func(f *agentapi.File) { f.Size++ }, connect.CodeDataLoss},
		"long":      {func(f *agentapi.File) { f.Size-- }, connect.CodeDataLoss},
		"too large": {func(f *agentapi.File) { f.Size = agentapi.MaxUploadBytes + 1 }, connect.CodeResourceExhausted},
		"unclean":   {func(f *agentapi.File) { f.Path = dir + "/../other" }, connect.CodeInvalidArgument},
		"setuid":    {func(f *agentapi.File) { f.Mode |= os.ModeSetuid }, connect.CodeInvalidArgument},
		"directory": {func(f *agentapi.File) { f.Path = dir }, connect.CodeFailedPrecondition},
	} {
		file := describe("third")
		test.change(&file)
		if _, err := client.Upload(t.Context(), file, strings.NewReader("third")); connect.CodeOf(err) != test.want {
			t.Errorf("%s: got %v, want %s", name, err, test.want)
		}
	}
	entries, err := os.ReadDir(dir)
	must(t, err)
	got := map[string]string{}
	for _, entry := range entries {
		content, err := os.ReadFile(filepath.Join(dir, entry.Name()))
		must(t, err)
		info, err := entry.Info()
		must(t, err)
		got[entry.Name()] = fmt.Sprintf("%s %d %.6s", info.Mode(), len(content), content)
	}
	if diff := cmp.Diff(map[string]string{"file": "-rw-r----- 6 second", filepath.Base(backup): "-rw-r----- 3145728 111111"}, got); diff != "" {
		t.Error(diff)
	}
}

func TestLogs(t *testing.T) {
	client, dir := serve(t), t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "journalctl"), []byte("#!/bin/sh\necho \"$*\"\n"), 0o700))
	t.Setenv("PATH", dir)
	for want, request := range map[string]agentapi.LogsRequest{
		"--lines=all\n":         {},
		"--lines=0 --follow\n":  {Tail: new(uint32(0)), Follow: true},
		"--lines=all --since=@": {SinceSeconds: 60},
		"--lines=1\n":           {SinceSeconds: 60, Tail: new(uint32(5))}, // The script's journal has one entry.
	} {
		request.Source = agentapi.KubeletLog
		var stdout bytes.Buffer
		_, err := client.Logs(t.Context(), &request, &stdout, io.Discard)
		if err != nil || !strings.Contains(stdout.String(), "--unit=k.service --output=short-iso "+want) {
			t.Errorf("got %q, %v; want %q", &stdout, err, want)
		}
	}
	if _, err := client.Logs(t.Context(), &agentapi.LogsRequest{Source: "sshd"}, io.Discard, io.Discard); connect.CodeOf(err) != connect.CodeInvalidArgument {
		t.Errorf("another unit: got %v", err)
	}
}

func TestCheckPort(t *testing.T) {
	client := serve(t)
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	status, err := client.CheckPort(t.Context(), &agentapi.PortRequest{Port: listener.Addr().(*net.TCPAddr).AddrPort().Port()})
	if err != nil || status.Free {
		t.Errorf("a port in use: got %v, %v", status, err)
	}
	if _, err := client.CheckPort(t.Context(), &agentapi.PortRequest{}); connect.CodeOf(err) != connect.CodeInvalidArgument {
		t.Errorf("port 0: got %v", err)
	}
}
