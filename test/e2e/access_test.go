//go:build lab

package e2e

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/creack/pty"
)

const agentSettings = "/etc/kubenest/node-agent.yaml"

func TestAdminAccess(t *testing.T) {
	step(t, "it is off by default", func(t *testing.T) {
		_, err := try("", "kosmosctl", "node", "exec", "n2", "--", "true")
		wantRefusal(t, err, "admin access is off", agentSettings)
		_, err = try("", "node-agent", "client", "check", "-a", "n3", "-r", "80")
		wantRefusal(t, err, "n3: admin access is off")
	})
	enableAdminAccess(t, "n2")
	enableAdminAccess(t, "n3")

	t.Run("exec streams both ways and passes the exit code on", func(t *testing.T) {
		c := converse(t, "node", "exec", "n2", "-i", "--", "sh", "-c", `hostname; read word; echo "got $word"; exit 42`)
		c.expect(t, "n2")
		c.say(t, "confidential\n")
		c.expect(t, "got confidential")
		wantExit(t, c.Wait(), 42)
		wantIn(t, kosmosctl(t, "node", "exec", "n2", "--", "echo", "$HOME;", "*"), "$HOME; *")
		_, err := try("", "kosmosctl", "node", "exec", "n2", "--", "no-such-program")
		wantExit(t, err, 127)
	})
	t.Run("a command gets Ctrl-C, and ends with its client", func(t *testing.T) {
		c := converse(t, "node", "exec", "n2", "--", "sh", "-c", `trap 'exit 9' INT; echo ready; while :; do sleep 0.1; done`)
		c.expect(t, "ready")
		check(t, c.Process.Signal(os.Interrupt))
		wantExit(t, c.Wait(), 9)

		c = converse(t, "node", "exec", "n2", "--", "sh", "-c", `sleep 4242 & echo ready; wait`)
		c.expect(t, "ready")
		running := func() error { _, err := tryOn("n2", "pgrep", "-fx", "sleep 4242"); return err }
		eventually(t, "the child runs", running)
		check(t, c.Process.Kill())
		wantExit(t, c.Wait(), -1)
		eventually(t, "the child is gone", func() error { return expect(running() != nil, "it runs") })
	})
	t.Run("a terminal follows the size of the local one", func(t *testing.T) {
		wantTerminal(t, "kosmosctl", "node", "shell", "n2")
		wantTerminal(t, "node-agent", "client", "tty", "-a", "n3", "-o", "sh")
	})
	t.Run("the client works on two machines", useClient)
	t.Run("logs show who ran what, but no data", func(t *testing.T) {
		audit := kosmosctl(t, "node", "logs", "n2", "--source", "agent", "--since", "10m")
		wantIn(t, audit, "user=kubernetes-admin", "read word", "exitCode=42", "path=/srv/upload/greeting")
		check(t, expect(!strings.Contains(audit, "confidential"), "the log has a command's input or a file's content:\n%s", audit))
		for source, program := range map[string]string{"kubelet": " kubelet[", "runtime": " containerd["} {
			wantIn(t, kosmosctl(t, "node", "logs", "n2", "--source", source, "--tail", "50"), program)
		}
		latest := kosmosctl(t, "node", "logs", "n2", "--source", "agent", "--since", "10m", "--tail", "1")
		check(t, expect(strings.Contains(latest, "capability=log") && !strings.Contains(latest, "\n"), "want the latest entry, got:\n%s", latest))

		c := converse(t, "node", "logs", "n2", "--source", "agent", "--tail", "1", "-f")
		c.expect(t, "capability=log")
		kosmosctl(t, "node", "exec", "n2", "--", "true", "a-later-command")
		c.expect(t, "a-later-command")
	})
	t.Run("the host's RBAC decides, machine by machine", useRBAC)
	t.Run("an agent refuses other credentials", wantAgentGuarded)
}

func enableAdminAccess(t *testing.T, machine string) {
	restart := func() {
		on(t, machine, "systemctl", "restart", "node-agent")
		eventually(t, "the agent of "+machine+" listens", func() error {
			listening, err := tryOn(machine, "ss", "-Hltn", "sport", "=", ":5678")
			return errors.Join(err, expect(listening != "", "it does not"))
		})
	}
	on(t, machine, "sh", "-c", `mkdir -p /etc/kubenest && echo 'admin-access: true' > "$0"`, agentSettings)
	t.Cleanup(func() {
		on(t, machine, "rm", "-rf", agentSettings, "/srv/upload")
		restart()
		host.await(t, "condition=AgentReady", "globalnode/"+machine)
	})
	restart()
}

func useClient(t *testing.T) {
	client := func(args ...string) (string, error) {
		return try("", "node-agent", append([]string{"client"}, args...)...)
	}
	n3 := globalNode(t, "n3").Spec.NodeIP + ":5678"
	wantIn(t, must(client("sh", "-a", "n2,"+n3, "-o", "uname", "-r", "-n"))(t), "n2: n2", "n3: n3")
	_, err := client("sh", "-a", "n2,n3", "--", "grep", "-qx", "n2", "/proc/sys/kernel/hostname")
	wantRefusal(t, err, "n3: exit code 1", "failed on 1 of 2 machines: n3")

	file := filepath.Join(t.TempDir(), "greeting")
	for _, content := range []string{"confidential", "hello"} {
		check(t, os.WriteFile(file, []byte(content), 0o644))
		wantIn(t, must(client("upload", "-a", "n2,n3", "-n", file, "-f", "/srv/upload"))(t), "n2: wrote", "n3: wrote")
	}
	for _, machine := range []string{"n2", "n3"} {
		wantIn(t, on(t, machine, "sh", "-c", "cd /srv/upload; stat -c %a greeting; cat greeting .greeting_*_bak"), "600\nhelloconfidential")
	}

	wantIn(t, must(client("check", "-a", "n2,n3", "-r", "8443"))(t), "n2: port 8443 is free", "n3: port 8443 is free")
	_, err = client("check", "-a", "n2", "-r", "10250")
	wantRefusal(t, err, "n2: port 10250 is in use")
}

func useRBAC(t *testing.T) {
	create := func(kind, name string, flags ...string) {
		host.kubectl(t, append([]string{"create", kind, name}, flags...)...)
		t.Cleanup(func() { host.kubectl(t, "delete", kind, name) })
	}
	as := func(user string, args ...string) error {
		_, err := try("", "kosmosctl", append([]string{"--as", user, "node"}, args...)...)
		return err
	}
	wantRefusal(t, as("ann", "exec", "n2", "--", "true"), "kubenest-node-requester")

	create("clusterrole", "n2-exec", "--verb=get", "--resource=nodes")
	host.kubectl(t, "patch", "clusterrole", "n2-exec", "-p",
		`{"rules":[{"apiGroups":["kosmos.io"],"resources":["globalnodes/exec"],"resourceNames":["n2"],"verbs":["create"]}]}`)
	create("clusterrolebinding", "ann-asks", "--clusterrole=kubenest-node-requester", "--user=ann")
	create("clusterrolebinding", "ann-on-n2", "--clusterrole=n2-exec", "--user=ann")
	create("clusterrolebinding", "bob-views", "--clusterrole=kubenest-node-viewer", "--user=bob")
	create("clusterrolebinding", "cy-administers", "--clusterrole=kubenest-node-admin", "--user=cy")
	eventually(t, "the last binding is in force", func() error { return as("cy", "exec", "n3", "--", "true") })

	check(t, as("ann", "exec", "n2", "--", "true"))
	wantRefusal(t, as("ann", "exec", "n3", "--", "true"), `"ann" may not create globalnodes/exec`, "for n3")
	wantRefusal(t, as("ann", "logs", "n2"), "may not get globalnodes/log")
	check(t, as("bob", "logs", "n3", "--tail=1"))
	wantRefusal(t, as("bob", "shell", "n2"), `"bob" may not create globalnodes/exec`)
	_, err := try("", "node-agent", "client", "sh", "--as", "ann", "-a", "n2,n3", "--", "true")
	wantRefusal(t, err, "may not create globalnodes/exec", "for n3")
	wantIn(t, host.kubectl(t, "describe", "globalnode", "n2"), "AccessGranted", `"ann" may create`, "AccessDenied", `"bob" may not`)
}

func wantTerminal(t *testing.T, program string, args ...string) {
	cmd := patientCommand(t, program, args...)
	terminal := must(pty.StartWithSize(cmd, &pty.Winsize{Rows: 31, Cols: 97}))(t)
	defer terminal.Close()
	c := conversation{cmd, terminal, bufio.NewReader(terminal)}
	c.say(t, "stty size\n")
	c.expect(t, "31 97")
	check(t, pty.Setsize(terminal, &pty.Winsize{Rows: 45, Cols: 120}))
	c.say(t, "until stty size | grep -v ^31; do sleep 0.1; done\n")
	c.expect(t, "45 120")
	c.say(t, "sh -c 'echo $((6*7))nd; exec sleep 1000'\n")
	c.expect(t, "42nd")
	c.say(t, "\x03")
	c.expect(t, "^C")
	c.say(t, "exit\n")
	wantExit(t, cmd.Wait(), 130)
}

// conversation is a program that is still running.
type conversation struct {
	*exec.Cmd
	input  io.Writer
	output *bufio.Reader
}

func patientCommand(t *testing.T, program string, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return exec.CommandContext(ctx, program, args...)
}

// converse starts kosmosctl.
func converse(t *testing.T, args ...string) conversation {
	cmd := patientCommand(t, "kosmosctl", args...)
	cmd.Stderr = os.Stderr
	c := conversation{cmd, must(cmd.StdinPipe())(t), bufio.NewReader(must(cmd.StdoutPipe())(t))}
	check(t, cmd.Start())
	return c
}

func (c conversation) say(t *testing.T, text string) {
	t.Helper()
	must(fmt.Fprint(c.input, text))(t)
}

// expect reads up to the first line that has text.
func (c conversation) expect(t *testing.T, text string) {
	t.Helper()
	for read := ""; !strings.Contains(read, text); {
		line, err := c.output.ReadString('\n')
		if read += line; err != nil {
			t.Fatalf("%v before %q, after:\n%s", err, text, read)
		}
	}
}

func wantExit(t *testing.T, err error, code int) {
	t.Helper()
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || exit.ExitCode() != code {
		t.Errorf("got %v, want exit code %d", err, code)
	}
}
