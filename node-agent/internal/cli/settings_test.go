package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/pflag"

	"github.com/kubenest-io/kubenest/internal/agentapi"
)

func load(t *testing.T, file string, args ...string) (settings, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "settings")
	if err := os.WriteFile(path, []byte(file), 0o600); err != nil {
		t.Fatal(err)
	}
	flags := pflag.NewFlagSet("test", pflag.ContinueOnError)
	addSettingFlags(flags)
	if err := flags.Parse(append([]string{"--config", path}, args...)); err != nil {
		t.Fatal(err)
	}
	return loadSettings(flags)
}

func TestFlagsBeatEnvironmentBeatsFile(t *testing.T) {
	t.Setenv("NODE_AGENT_ADDR", ":2")
	t.Setenv("NODE_AGENT_KUBELET_UNIT", "env.service")
	got, err := load(t, "\ufeff---\r\n---\r\naddr: ':1'\r\nkubelet-unit: file.service\r\nCNI-conf-dir: ' /file '\r\n", "--addr=:3", "--admin-access")
	if err != nil {
		t.Fatal(err)
	}
	got.overrides = got.overrides[1:] // The first names the file.
	want := settings{":3", "env.service", "/file", "/opt/cni/bin", true, []string{"--addr=:3", "--kubelet-unit=env.service", "--admin-access=true"}}
	if diff := cmp.Diff(want, got, cmp.AllowUnexported(settings{})); diff != "" {
		t.Error(diff)
	}
}

func TestGivenSettingsBeatThoseOfTheService(t *testing.T) {
	t.Setenv("NODE_AGENT_KUBELET_UNIT", "new.service")
	flags := pflag.NewFlagSet("test", pflag.ContinueOnError)
	addSettingFlags(flags)
	if err := flags.Parse([]string{"--admin-access=false"}); err != nil {
		t.Fatal(err)
	}
	if err := inheritFlags(flags, []string{"--addr=:1", "--admin-access=true", "-a", ":2", "--kubelet-unit=old.service"}); err != nil {
		t.Fatal(err)
	}
	got := map[string]string{}
	flags.Visit(func(flag *pflag.Flag) { got[flag.Name] = flag.Value.String() })
	if diff := cmp.Diff(map[string]string{"addr": ":2", "admin-access": "false"}, got); diff != "" {
		t.Error(diff)
	}
}

func TestBadSettingsAreRefusedByName(t *testing.T) {
	for file, want := range map[string]string{"listen: ':1'": `line 1: unknown key "listen"`, "addr: 5678": "addr:", "\nkubelet-unit: ../x.service": "line 2: kubelet-unit:", "admin-access: perhaps": "admin-access", "[": "settings"} {
		if _, err := load(t, file); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v", file, err)
		}
	}
	if _, err := load(t, "", "--config", filepath.Join(t.TempDir(), "missing")); err == nil {
		t.Error("a missing --config was accepted")
	}
}

func TestTokenAsSaved(t *testing.T) {
	token, err := agentapi.NewToken()
	if err != nil {
		t.Fatal(err)
	}
	if got, err := readToken(strings.NewReader("\ufeff" + token.Reveal() + "\r\n")); err != nil || got.ID() != token.ID() {
		t.Errorf("got %v, %v", got, err)
	}
}
