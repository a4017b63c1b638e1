package cni

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kubenest-io/kubenest/node-agent/internal/durable"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestNetworksComeBackAndCredentialsAreFound(t *testing.T) {
	dirs, shelf := Dirs{Conf: t.TempDir()}, t.TempDir()
	path := func(name string) string { return filepath.Join(dirs.Conf, name) }
	const network = "{\"name\": \"home\"}\r\n"
	for name, content := range map[string]string{
		"10-home.conflist":  network,
		"README":            "users: only the owner",
		"calico-kubeconfig": "clusters: []\nusers:\n- name: calico",
		"multus.d/key":      "-----BEGIN EC PRIVATE KEY-----",
		"20-token.conf":     "{\"k8s_auth_token\": \"eyJhbGc.eyJzdWI.c2ln\"}",
	} {
		must(t, durable.Write(path(name), []byte(content), 0o640))
	}
	must(t, os.Symlink("10-home.conflist", path("99-link.conf")))

	must(t, dirs.SetAside(shelf))
	must(t, dirs.SetAside(shelf))
	got, err := dirs.Contents()
	must(t, err)
	if diff := cmp.Diff(Contents{Credentials: []string{path("20-token.conf"), path("calico-kubeconfig"), path("multus.d/key")}}, got); diff != "" {
		t.Error(diff)
	}

	must(t, dirs.Restore(shelf))
	must(t, dirs.Restore(shelf))
	content, err := os.ReadFile(path("99-link.conf"))
	must(t, err)
	info, err := os.Stat(path("10-home.conflist"))
	must(t, err)
	if string(content) != network || info.Mode() != 0o640 {
		t.Errorf("restored %q with mode %s", content, info.Mode())
	}
}
