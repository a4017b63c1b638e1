package config

import (
	"strings"
	"testing"
)

func TestKubeletSources(t *testing.T) {
	const mirror = `source: "http://mirror.test/{arch}/kubelet-{version}"`
	sum := strings.Repeat("ab", 32)
	pin := "{version: v1.34.3, architecture: arm64, sha256: " + strings.ToUpper(sum) + "}"
	for _, c := range []struct{ settings, architecture, want string }{
		{"", "amd64", "https://dl.k8s.io/release/v1.34.3/bin/linux/amd64/kubelet "},
		{"checksums: [" + pin + "]", "arm64", "/linux/arm64/kubelet " + sum},
		{mirror + ", allowPlainHTTP: true", "amd64", "http://mirror.test/amd64/kubelet-v1.34.3 "},
		{mirror + ", checksums: [" + pin + "]", "arm64", "http://mirror.test/arm64/kubelet-v1.34.3 " + sum},
		{mirror + ", checksums: [" + pin + "]", "amd64", "must add v1.34.3 for amd64 to kubelets.checksums"},
		{"", "../amd64", "there is no kubelet"},
		{mirror, "amd64", "must be https"},
		{`source: "https://mirror.test/kubelet"`, "amd64", "must be a URL with {version}"},
		{`source: "https://mirror.test/{version}/{os}"`, "amd64", "must be a URL"},
		{`source: "https://me:secret@mirror.test/{version}"`, "amd64", "no user"},
		{`source: "https://mirror.test/{version}?token=secret"`, "amd64", "no user, query"},
		{"checksums: [{version: 1.34.3, arch: amd64, sha256: abc}]", "amd64", `unknown key "kubelets.checksums[0].arch"`},
		{"checksums: [{version: 1.34.3, sha256: abc}]", "amd64", "kubelets.checksums[0].architecture"},
		{"checksums: [" + pin + ", " + pin + "]", "amd64", "listed twice"},
	} {
		var got string
		settings, err := Parse([]byte("kubelets: {" + c.settings + "}"))
		if err == nil {
			kubelet, refusal := settings.Kubelets.Find("v1.34.3", c.architecture)
			got, err = kubelet.URL+" "+kubelet.SHA256, refusal
		}
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, c.want) || strings.Contains(got, "secret") {
			t.Errorf("{%s} for %s: got %q, want %q", c.settings, c.architecture, got, c.want)
		}
	}
}
