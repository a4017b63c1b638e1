package cli_test

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/validate"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/kubenest-io/kubenest/internal/airgap"
	"github.com/kubenest-io/kubenest/internal/cli/internal/chart"
	"github.com/kubenest-io/kubenest/internal/config"
)

// testRegistry serves on loopback. If it has a password, the user is robot.
type testRegistry struct {
	host, password string
	requests       atomic.Int32
}

func startRegistry(t *testing.T, password string) *testRegistry {
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	r, store := &testRegistry{password: password}, registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		r.requests.Add(1)
		if user, given, _ := request.BasicAuth(); password != "" && (user != "robot" || given != password) {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		store.ServeHTTP(w, request)
	}))
	t.Cleanup(server.Close)
	r.host = server.Listener.Addr().String()
	return r
}

// own keeps a test from reaching another registry, whatever a command has printed.
func (r *testRegistry) own(t *testing.T, reference string) name.Reference {
	t.Helper()
	parsed, err := name.ParseReference(reference)
	must(t, err)
	if parsed.Context().RegistryStr() != r.host {
		t.Fatalf("%s is not in %s", reference, r.host)
	}
	return parsed
}

// serve pushes an index with a random image for each architecture, and returns its digest.
func (r *testRegistry) serve(t *testing.T, reference string, architectures ...string) v1.Hash {
	t.Helper()
	r.own(t, reference)
	var index v1.ImageIndex = empty.Index
	for _, architecture := range architectures {
		image, err := random.Image(64, 1)
		must(t, err)
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: architecture}}})
	}
	must(t, airgap.Client{PlainHTTP: true}.Push(t.Context(), reference, index))
	digest, err := index.Digest()
	must(t, err)
	return digest
}

// images returns the digest of each architecture's image, having read all its layers.
func (r *testRegistry) images(t *testing.T, reference string) map[string]v1.Hash {
	t.Helper()
	index, err := remote.Index(r.own(t, reference), remote.WithAuth(&authn.Basic{Username: "robot", Password: r.password}))
	must(t, err)
	listed, err := index.IndexManifest()
	must(t, err)
	digests := map[string]v1.Hash{}
	for _, entry := range listed.Manifests {
		image, err := index.Image(entry.Digest)
		must(t, err)
		must(t, validate.Image(image))
		digests[entry.Platform.Architecture] = entry.Digest
	}
	return digests
}

// installedWith returns the operator's configuration in what install would apply.
func installedWith(t *testing.T, flags ...string) config.Config {
	t.Helper()
	for document := range strings.SplitSeq(kosmosctl(t, "install --dry-run", flags...).exits(0), "\n---\n") {
		if strings.Contains(document, "\nkind: ConfigMap\n") && strings.Contains(document, "\n  name: "+chart.ConfigMap+"\n") {
			var stored corev1.ConfigMap
			must(t, yaml.Unmarshal([]byte(document), &stored))
			settings, err := config.Parse([]byte(stored.Data[chart.ConfigKey]))
			must(t, err)
			return settings
		}
	}
	t.Fatal("install applies no configuration")
	return config.Config{}
}

func TestImagesEndUpWhereAnInstallationLooks(t *testing.T) {
	isolate(t)
	password := strings.Repeat("long ", 500)
	outside, inside, dir := startRegistry(t, ""), startRegistry(t, password), t.TempDir()
	selection := []string{"--from-registry", outside.host + "/nest", "--kosmos-version=v9", "--kubernetes-version=1.33.4,v1.34.3", "--config",
		writeFile(t, fmt.Sprintf("images: {repository: %q, keepalived: %q}", outside.host+"/k8s", outside.host+"/osixia/keepalived:2.0.20"))}
	sources := strings.Fields(kosmosctl(t, "image pull --dry-run", selection...).exits(0))
	for _, source := range sources {
		outside.serve(t, source, "amd64", "arm64", "s390x")
	}
	kosmosctl(t, "image pull --plain-http -c containerd -o "+dir, selection...).exits(0, "image push --artifact kosmos-io.tar.gz")
	if files, _ := os.ReadDir(dir); len(files) != 1 {
		t.Errorf("the directory holds %v, want only the archive", files)
	}

	private := inside.host + "/site"
	push := "image push -u robot -r " + private + " -a " + filepath.Join(dir, "kosmos-io.tar.gz")
	kosmosctlReading(t, strings.NewReader(password), push).exits(1, "needs --plain-http")
	if count := inside.requests.Load(); count > 0 {
		t.Errorf("%d requests went out without TLS", count)
	}
	wrong := kosmosctlReading(t, strings.NewReader("hunter2"), push+" --plain-http")
	lacks(t, wrong.exits(1, "401 Unauthorized")+wrong.stderr.String(), "hunter2")
	pushed := strings.Fields(kosmosctlReading(t, strings.NewReader(password+"\r\n"), push+" --plain-http").exits(0))

	wanted := slices.Concat(airgap.Own(private, "v9"), airgap.OfTenants(installedWith(t, "--private-image-registry", private).Images.Images, "v1.33.4", "v1.34.3"))
	if diff := cmp.Diff(slices.Sorted(slices.Values(wanted)), slices.Sorted(slices.Values(pushed))); diff != "" {
		t.Fatalf("(-installed +pushed):\n%s", diff)
	}
	for i, source := range sources {
		want := outside.images(t, source)
		delete(want, "s390x")
		if diff := cmp.Diff(want, inside.images(t, pushed[i])); diff != "" {
			t.Errorf("%s (-outside +inside):\n%s", source, diff)
		}
	}
}

func TestImageLists(t *testing.T) {
	isolate(t)
	r, archive := startRegistry(t, ""), filepath.Join(t.TempDir(), "own.tar.gz")
	tagged := r.host + "/team/app:v1"
	pinned := r.host + "/team/app@" + r.serve(t, tagged, "amd64", "s390x").String()
	pull := func(list string, flags ...string) *command {
		return kosmosctl(t, "image pull --plain-http -o "+archive, append(flags, "-l", writeFile(t, list))...)
	}
	pull(tagged, "--platform=linux/arm64").exits(1, "no image for any of [linux/arm64]")
	pull(tagged+"\n"+r.host+"/team/absent:v1").exits(1, "pull "+r.host+"/team/absent:v1")
	pull(tagged+"\n"+r.host+"/Not An Image").exits(1, "line 2")
	pull("# nothing\n").exits(1, "names 0 images")
	pull(strings.Repeat(tagged+"\n", airgap.MaxImages+1)).exits(1, "1 to 1000")
	pull(tagged, "--tenants-only").exits(2, "no effect with --image-list")
	if files, _ := os.ReadDir(filepath.Dir(archive)); len(files) > 0 {
		t.Errorf("failures left %v", files)
	}

	pull("\ufeff# ours\r\n\r\n  " + tagged + " # the app\r\n" + pinned + "\r\n" + tagged).exits(0)
	push := "image push --plain-http -r " + r.host + "/site -a " + archive
	kosmosctl(t, push+" -d", writeFile(t, r.host+"/team/other:v1")).exits(1, "lacks "+r.host+"/team/other:v1")
	copied := strings.TrimSpace(kosmosctl(t, push+" -d", writeFile(t, pinned)).exits(0))
	if got := r.images(t, copied); copied != strings.Replace(pinned, "/team", "/site/team", 1) || len(got) != 2 {
		t.Errorf("%s became %s, with %v", pinned, copied, got)
	}
}

func TestImageUsage(t *testing.T) {
	isolate(t)
	for line, want := range map[string]string{
		"image pull --dry-run --platform amd64":          "linux/amd64",
		"image pull --dry-run --kubernetes-version 1.34": "--kubernetes-version",
		"image pull --dry-run --version a/b":             "--version",
		"image pull --dry-run --coredns-version a/b":     "--coredns-version",
		"image pull --dry-run --from-registry nest":      "with a dot or a port",
		"image push":                           "--private-registry",
		"image push -r https://registry.test/": "no scheme",
	} {
		kosmosctl(t, line).exits(2, want)
	}
	kosmosctl(t, "image push -r registry.test -u robot").exits(1, "password", "1 to 16384 bytes")
	listed := kosmosctl(t, "image pull --dry-run --tenants-only --coredns-version v9").exits(0)
	contains(t, listed, "registry.k8s.io/coredns/coredns:v9\n")
	lacks(t, listed, "kubenest")
}
