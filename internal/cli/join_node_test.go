package cli_test

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kubenest-io/kubenest/internal/agentapi"
)

func fakeAgent(t *testing.T, script string) string {
	path := filepath.Join(t.TempDir(), "node-agent")
	must(t, os.WriteFile(path, []byte("#!/bin/sh\n"+script+"\n"), 0o700))
	return path
}

func TestJoinNode(t *testing.T) {
	isolate(t)
	t.Setenv("PATH", t.TempDir())
	token, err := agentapi.NewToken()
	must(t, err)
	pin := "sha256:" + strings.Repeat("ab", 32)
	join := "join node n2 --ca-cert-hash " + strings.ToUpper(pin)
	echo := fakeAgent(t, `read -r token; echo "args: $*"; echo "stdin: $token"`)
	want := "args: install --name n2 --ca-cert-hash " + pin + " --timeout 2m0s\nstdin: " + token.Reveal() + "\n"

	t.Run("hands the token over on stdin", func(t *testing.T) {
		if got := kosmosctl(t, join, "--token", token.Reveal(), "--agent-binary", echo).exits(0, "kosmosctl node free n2"); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	})

	t.Run("reads a saved token and finds the agent on PATH", func(t *testing.T) {
		t.Setenv("PATH", filepath.Dir(echo))
		if got := kosmosctlReading(t, strings.NewReader("\ufeff\r\n "+token.Reveal()+"\r\n"), join+" --token -").exits(0); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	})

	t.Run("passes --admin-access on", func(t *testing.T) {
		contains(t, kosmosctl(t, join, "--token", token.Reveal(), "--agent-binary", echo, "--admin-access").exits(0), "2m0s --admin-access\n")
	})

	t.Run("passes on a failure", func(t *testing.T) {
		failed := kosmosctl(t, join, "--token", token.Reveal(), "--agent-binary", fakeAgent(t, "echo no kubelet here >&2; exit 3"))
		failed.exits(1, "no kubelet here", "exit status 3")
		lacks(t, failed.stderr.String(), "node free", token.Reveal())
	})

	t.Run("refuses bad input", func(t *testing.T) {
		cut := token.Reveal()[:40]
		refused := kosmosctl(t, join, "--token", cut)
		refused.exits(2, "incomplete or mistyped")
		lacks(t, refused.stderr.String(), cut)
		kosmosctl(t, join).exits(2, "--token")
		kosmosctl(t, "join node n2 --ca-cert-hash abc --token", token.Reveal()).exits(2, "--ca-cert-hash")
		kosmosctl(t, join, "--token", token.Reveal()).exits(1, "found no node-agent", "--agent-binary")
	})

	t.Run("Ctrl-C ends the wait for a token", func(t *testing.T) {
		terminal, keyboard := io.Pipe()
		defer keyboard.Close()
		waiting := kosmosctlReading(t, terminal, join+" --token -")
		waiting.interrupt()
		waiting.exits(1, "interrupted")
	})
}
