package source

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kubenest-io/kubenest/internal/cloud"
	"github.com/kubenest-io/kubenest/internal/cloudconfig"
)

// diary is a Sink that keeps a line for each call.
type diary chan string

func (d diary) SetDocument(document cloudconfig.Document) { d <- "id=" + document.Cluster.ID }
func (d diary) Reject(err error)                          { d <- "rejected: " + err.Error() }
func (d diary) SetCredentials(c cloud.Credentials) {
	d <- fmt.Sprintf("%d keys, key=%s", len(c), c.Get("key"))
}

func (d diary) expect(t *testing.T, want string) {
	t.Helper()
	time.Sleep(time.Minute)
	if len(d) != 1 {
		t.Fatalf("got %d calls, want one with %q", len(d), want)
	}
	if got := <-d; !strings.Contains(got, want) {
		t.Fatalf("got %q, want %q", got, want)
	}
}

func start(t *testing.T, source Source) diary {
	d := make(diary, 1000)
	go func() {
		if err := source(t.Context(), d); err != nil {
			t.Error(err)
		}
	}()
	synctest.Wait()
	return d
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func document(id string) []byte {
	return []byte("{format: 1, account: {alibaba: {region: r, vpcID: vpc-1, vSwitchID: vsw-1}}, cluster: {id: " + id + "}}")
}

func TestAFileIsFollowedHoweverItChanges(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "cloud.yaml")
		must(t, os.WriteFile(path, document("first"), 0o600))
		d := start(t, File(path))
		d.expect(t, "id=first")

		for _, id := range []string{"replaced", "again"} {
			must(t, os.WriteFile(path+".new", document(id), 0o600))
			must(t, os.Rename(path+".new", path))
			d.expect(t, "id="+id)
		}
		must(t, os.WriteFile(path, []byte("format: 7"), 0o600))
		d.expect(t, "rejected: "+path+": line 1: format is 7")
		must(t, os.Remove(path))
		d.expect(t, "no such file")

		time.Sleep(pollPeriod / 2)
		must(t, os.WriteFile(path, document("half"), 0o600))
		time.Sleep(pollPeriod)
		must(t, os.WriteFile(path, document("whole"), 0o600))
		d.expect(t, "id=whole")
	})
}

func TestAMountedSecretIsFollowed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		mount := func(version string) {
			must(t, os.Mkdir(filepath.Join(dir, ".."+version), 0o700))
			must(t, os.WriteFile(filepath.Join(dir, ".."+version, "key"), []byte(version+"\n"), 0o600))
			must(t, os.Symlink(".."+version, filepath.Join(dir, "..data_tmp")))
			must(t, os.Rename(filepath.Join(dir, "..data_tmp"), filepath.Join(dir, "..data")))
		}
		mount("old")
		must(t, os.Symlink("..data/key", filepath.Join(dir, "key")))
		d := start(t, Directory(dir))
		d.expect(t, "1 keys, key=old")
		mount("new")
		d.expect(t, "1 keys, key=new")
	})
}

func TestAWrongPathStopsTheStart(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	path := filepath.Join(t.TempDir(), "typo")
	for _, source := range []Source{File(path), Directory(path)} {
		if err := source(ctx, make(diary, 1)); err == nil || !strings.Contains(err.Error(), path) {
			t.Errorf("got %v", err)
		}
	}
}
