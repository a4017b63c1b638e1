package main

import (
	"crypto/sha256"
	"debug/elf"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/validate"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/kubenest-io/kubenest/internal/airgap"
	"github.com/kubenest-io/kubenest/internal/ociimage"
	"github.com/kubenest-io/kubenest/internal/ociimage/ociimagetest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// assembled returns the directory of a release of stand-ins, whose files are from the time built.
func assembled(t *testing.T, built time.Time) string {
	t.Helper()
	r, err := options{version: "v1.2.3", platforms: supported}.plan()
	must(t, err)
	r.checkout, r.programs, r.output, r.date = "../..", t.TempDir(), t.TempDir(), time.Unix(1e9, 0)
	for _, p := range r.platforms {
		machine := map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64}[p.architecture]
		for _, name := range append(ociimage.Programs(), cliProgram) {
			must(t, os.Chtimes(filepath.Join(ociimagetest.Write(t, r.programsOf(p), machine, name), name), built, built))
		}
	}
	must(t, r.assemble(t.Context()))
	return r.output
}

func read(t *testing.T, dir, name string) []byte {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(dir, name))
	must(t, err)
	return content
}

func TestRelease(t *testing.T) {
	dir := assembled(t, time.Unix(2e9, 0))

	t.Run("the checksums cover every file, and are the same next time", func(t *testing.T) {
		var want strings.Builder
		for name := range strings.FieldsSeq(`kosmosctl_v1.2.3_darwin_amd64.tar.gz kosmosctl_v1.2.3_darwin_arm64.tar.gz kosmosctl_v1.2.3_linux_amd64.tar.gz
			kosmosctl_v1.2.3_linux_arm64.tar.gz kubenest-1.2.3.tgz kubenest-images_v1.2.3.tar.gz node-agent_v1.2.3_linux_amd64.tar.gz node-agent_v1.2.3_linux_arm64.tar.gz`) {
			fmt.Fprintf(&want, "%x  %s\n", sha256.Sum256(read(t, dir, name)), name)
		}
		for _, one := range []string{dir, assembled(t, time.Unix(3e9, 0))} {
			if diff := cmp.Diff(want.String(), string(read(t, one, checksums))); diff != "" {
				t.Error(diff)
			}
		}
	})
	t.Run("each image is for both architectures", func(t *testing.T) {
		archive, err := airgap.NewArchive(t.TempDir())
		must(t, err)
		must(t, archive.Load(t.Context(), strings.NewReader(string(read(t, dir, "kubenest-images_v1.2.3.tar.gz")))))
		images, err := archive.Images()
		must(t, err)
		var got, want []string
		for _, program := range ociimage.Programs() {
			want = append(want, fmt.Sprintf("%s:v1.2.3 linux/amd64 amd64 [/%[1]s]", program), fmt.Sprintf("%s:v1.2.3 linux/arm64 arm64 [/%[1]s]", program))
		}
		for _, stored := range images {
			index := stored.Content.(v1.ImageIndex)
			must(t, validate.Index(index))
			listed, err := index.IndexManifest()
			must(t, err)
			for _, entry := range listed.Manifests {
				image, err := index.Image(entry.Digest)
				must(t, err)
				config, err := image.ConfigFile()
				must(t, err)
				got = append(got, fmt.Sprint(stored.Path, " ", entry.Platform, " ", config.Architecture, " ", config.Config.Entrypoint))
			}
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Error(diff)
		}
	})
	t.Run("the chart names the images' tag", func(t *testing.T) {
		chart, err := loader.Load(filepath.Join(dir, "kubenest-1.2.3.tgz"))
		must(t, err)
		if chart.Metadata.Version != "1.2.3" || chart.Metadata.AppVersion != "v1.2.3" {
			t.Errorf("got %+v", chart.Metadata)
		}
	})
	t.Run("only a release is replaced", func(t *testing.T) {
		must(t, checkReplaceable(dir))
		must(t, os.WriteFile(filepath.Join(dir, "notes.txt"), nil, 0o600))
		foreign := t.TempDir()
		must(t, os.WriteFile(filepath.Join(foreign, "debian.iso"), nil, 0o600))
		must(t, writeChecksums(foreign))
		for occupied, kept := range map[string]string{dir: "notes.txt", foreign: checksums} {
			if err := replace(occupied, t.TempDir()); err == nil || !strings.Contains(err.Error(), kept) {
				t.Errorf("got %v, want a refusal that names %s", err, kept)
			}
			read(t, occupied, kept)
		}
		fresh := filepath.Join(t.TempDir(), "dist")
		must(t, replace(fresh, foreign))
		read(t, fresh, "debian.iso")
	})
}

func TestVersions(t *testing.T) {
	for given, want := range map[string]string{
		"v1.2.3": "1.2.3", "1.2.3-rc.1": "1.2.3-rc.1", "0123456": "0.0.0-g0123456", "v1.02": "0.0.0-gv1-02",
		"v0.1.0-3-g1ad78f2-dirty": "0.1.1-0.3.g1ad78f2.dirty", "1ad78f2-dirty": "0.0.0-g1ad78f2-dirty",
	} {
		if got := (release{version: given}).semanticVersion(); got != want {
			t.Errorf("%s is packaged as %s, want %s", given, got, want)
		}
	}
}

func TestLaterBuildsHaveHigherVersions(t *testing.T) {
	builds := []string{
		"1ad78f2", "v0.1.0-rc.1", "v0.1.0-rc.1-dirty", "v0.1.0-rc.1-2-gffffff0", "v0.1.0-rc.2",
		"v0.1.0", "v0.1.0-dirty", "v0.1.0-9-gffffff0", "v0.1.0-9-gffffff0-dirty", "v0.1.0-10-g0000001", "v0.1.1",
	}
	packaged := func(build string) *version.Version {
		return version.MustParseSemantic(release{version: build}.semanticVersion())
	}
	for i, later := range builds[1:] {
		if earlier := builds[i]; !packaged(earlier).LessThan(packaged(later)) {
			t.Errorf("%s is packaged as %s, which is no upgrade from %s as %s", later, packaged(later), earlier, packaged(earlier))
		}
	}
}

func TestRefusals(t *testing.T) {
	for want, o := range map[string]options{
		`"v1 -X a=b"`:     {version: "v1 -X a=b", platforms: supported},
		`"v1.2.3+meta"`:   {version: "v1.2.3+meta", platforms: supported},
		`"windows/amd64"`: {version: "v1.2.3", platforms: []string{"linux/amd64 windows/amd64"}},
		"name a platform": {version: "v1.2.3"},
	} {
		if _, err := o.plan(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %s", err, want)
		}
	}
}
