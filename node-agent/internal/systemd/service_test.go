package systemd

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestCommandExpandsVariables(t *testing.T) {
	file := filepath.Join(t.TempDir(), "flags.env")
	if err := os.WriteFile(file, []byte("# A=--comment\r\nA=\"--a=1 \\\r\n --b='x y'\"\r\n DIR = /a b \r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	got, err := Service{
		execStart:        []string{"/bin/kubelet", "$A", "$UNSET", "$C", "--dir=${DIR}", "--price=$$5"},
		environment:      []string{"A=--overridden", "C=--c 2"},
		environmentFiles: []string{file, file + ".missing"},
	}.Command()
	if diff := cmp.Diff([]string{"/bin/kubelet", "--a=1", "--b=x y", "--c", "2", "--dir=/a b", "--price=$5"}, got); err != nil || diff != "" {
		t.Error(err, diff)
	}
}

func TestCommandLineKeepsWordsWhole(t *testing.T) {
	got := CommandLine([]string{"/bin/kubelet", "--eviction-hard=nodefs.available<10%", "a \"$b\"\\\nUser=c"})
	if want := `"/bin/kubelet" "--eviction-hard=nodefs.available<10%%" "a \"$$b\"\\\nUser=c"`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
