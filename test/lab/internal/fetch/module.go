//go:build linux

package fetch

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"

	"github.com/kubenest-io/kubenest/test/lab/internal/cache"
	"github.com/kubenest-io/kubenest/test/lab/internal/process"
)

// Module is a Go module under hack/ that pins third-party programs.
type Module struct {
	name     string
	patterns []string
}

// The modules that the lab builds.
var (
	Etcd         = Module{name: "etcd", patterns: []string{".", "tool"}}
	CoreDNS      = Module{name: "coredns", patterns: []string{"."}}
	Konnectivity = Module{name: "konnectivity", patterns: []string{"tool"}}

	MetricsServer = Module{name: "metrics-server", patterns: []string{"tool"}}
	Webhook       = Module{name: "webhook", patterns: []string{"."}}
)

// Module returns a directory that holds the module's programs, statically linked.
func (f Fetcher) Module(ctx context.Context, module Module) (string, error) {
	source, err := module.locate()
	if err != nil {
		return "", err
	}
	files, err := os.ReadDir(source)
	if err != nil {
		return "", err
	}
	inputs := []string{runtime.GOARCH}
	for _, file := range files {
		if ext := filepath.Ext(file.Name()); ext == ".go" || ext == ".mod" || ext == ".sum" {
			content, err := os.ReadFile(filepath.Join(source, file.Name()))
			if err != nil {
				return "", err
			}
			inputs = append(inputs, string(content))
		}
	}
	title := fmt.Sprintf("Building %s (once; it can take minutes)", module.name)
	return f.get(ctx, cache.Key(module.name, inputs...), title, func(dir string) error {
		build := exec.CommandContext(ctx, "go", append([]string{"build", "-buildvcs=false", "-ldflags=-s -w", "-o", dir + "/"}, module.patterns...)...)
		build.Dir = source
		build.Env = append(os.Environ(), "CGO_ENABLED=0", "GOWORK=off", "GOOS=linux", "GOARCH="+runtime.GOARCH)
		err := process.Run(build)
		if errors.Is(err, exec.ErrNotFound) {
			return errors.New(`go is not on PATH; under sudo, keep it with: sudo env "PATH=$PATH" COMMAND`)
		}
		return err
	})
}

// locate finds the module in the checkout that holds the executable or the working directory.
func (m Module) locate() (string, error) {
	for _, start := range []func() (string, error){os.Executable, os.Getwd} {
		dir, err := start()
		for ; err == nil && dir != "/"; dir = filepath.Dir(dir) {
			source := filepath.Join(dir, "hack", m.name)
			if _, err := os.Stat(filepath.Join(source, "go.mod")); err == nil {
				return source, nil
			}
		}
	}
	return "", fmt.Errorf("cannot find hack/%s: run the lab from a Kubenest checkout", m.name)
}
