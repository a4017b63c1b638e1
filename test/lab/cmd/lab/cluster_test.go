//go:build linux && lab

package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kubenest-io/kubenest/test/lab/internal/process"
)

func (s subject) kubectl(args ...string) string {
	s.Helper()
	return s.must(append([]string{"run", "--", "kubectl"}, args...)...)
}

// TestLongHostCluster checks what the end-to-end tests take for granted. Its steps share one lab, in order.
func TestLongHostCluster(t *testing.T) {
	s := newSubject(t)
	s.must("up", "--bare", "--machines=2", "--artifacts", t.ArtifactDir())
	if err := s.open().CopyImage(t.Context(), "lab.test/busybox:latest", "private.test:5000/team/busybox:copy"); err != nil {
		t.Fatal(err)
	}
	step := func(name string, check func(subject)) {
		if !t.Run(name, func(t *testing.T) { check(subject{T: t, name: s.name}) }) {
			t.Fatal(s.kubectl("describe", "pods,pvc"))
		}
	}

	step("every image runs as any user", func(s subject) {
		s.kubectl("apply", "--filename=testdata/images.yaml")
		var phase string
		s.eventually("the pod ends", func() bool {
			phase = s.kubectl("get", "pod/images", "--output=jsonpath={.status.phase}")
			return phase == "Succeeded" || phase == "Failed"
		})
		if phase == "Failed" {
			s.Error(s.kubectl("logs", "pod/images", "--all-containers", "--prefix"))
		}
	})

	step("a pod serves from its volume", func(s subject) {
		s.kubectl("apply", "--filename=testdata/web.yaml")
		s.kubectl("wait", "pod/web", "--for=condition=Ready", "--timeout=3m")
		for _, address := range []string{"web.default", "198.18.0.11:30080", "198.18.0.12:30080", "[fd00:198:18::11]:30080", "[fd00:198:18::12]:30080"} {
			s.eventually("a pod reaches "+address, func() bool {
				page, _ := process.Output(s.command("run", "--", "kubectl", "exec", "web", "--", "timeout", "5", "wget", "-qO-", "http://"+address))
				return string(page) == "stored\n"
			})
		}
	})

	step("collect saves logs and no Secret", func(s subject) {
		dir := s.TempDir()
		s.must("collect", dir)
		var all strings.Builder
		for _, pattern := range []string{"*.txt", "*/*.txt", "n2/pods/default_web_*/web/*.log"} {
			paths, err := filepath.Glob(filepath.Join(dir, pattern))
			if err != nil {
				s.Fatal(err)
			}
			for _, path := range paths {
				content, err := os.ReadFile(path)
				if err != nil {
					s.Fatal(err)
				}
				all.Write(content)
			}
		}
		for text, want := range map[string]bool{
			"stdout F serving": true, "Successfully assigned default/web": true, "Started kubelet": true,
			"hidden-value": false, "aGlkZGVuLXZhbHVl": false,
		} {
			if got := strings.Contains(all.String(), text); got != want {
				s.Errorf("%q saved: %t, want %t", text, got, want)
			}
		}
	})

	step("a released volume is deleted, after a reboot of the control plane", func(s subject) {
		data := s.kubectl("get", "pv", "--output=jsonpath={.items[0].spec.local.path}")
		s.must("exec", "n2", "--", "test", "-e", data+"/index.html")
		s.must("reboot", "n1")
		s.eventually("the API server is back", func() bool {
			return process.Run(s.command("run", "--", "kubectl", "get", "--raw=/readyz")) == nil
		})
		s.kubectl("delete", "pod/web", "pvc/web", "--timeout=3m")
		s.eventually("the volume is gone", func() bool { return s.kubectl("get", "pv", "--output=name") == "" })
		s.must("exec", "n2", "--", "test", "!", "-e", data)
	})

	s.must("down")
	s.wantNoTraces()
}
