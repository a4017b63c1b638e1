//go:build linux

package lab

import (
	"bytes"
	"context"
	"crypto/sha256"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/kubenest-io/kubenest/internal/ociimage"
	"github.com/kubenest-io/kubenest/test/lab/internal/cache"
	"github.com/kubenest-io/kubenest/test/lab/internal/images"
	"github.com/kubenest-io/kubenest/test/lab/internal/process"
	"github.com/kubenest-io/kubenest/test/lab/internal/progress"
)

const (
	agentProgram = "node-agent"
	cliProgram   = "kosmosctl"

	// ImageRegistry is the value of --private-image-registry in the lab.
	ImageRegistry = "lab.test/kubenest"
)

// OperatorConfig is the KubeNestConfiguration that suits the lab.
//
//go:embed operator-config.yaml
var OperatorConfig []byte

// Install rolls the programs in BinDir into the lab, installs Kubenest as a user would, and joins every machine to the pool,
// where all but n1 are free. It may be repeated. Progress goes to out, which may be nil.
func (l *Lab) Install(ctx context.Context, out io.Writer) error {
	if !l.state.Cluster {
		return fmt.Errorf("lab %q has no cluster to install in: start it without --no-cluster", l.Name)
	}
	if err := l.checkPrograms(); err != nil {
		return err
	}
	reporting := *l
	reporting.progress = progress.New(out)
	unlock, err := reporting.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	return reporting.install(ctx)
}

// InstallArgs returns the kosmosctl command with which Install installs the operator that is now in BinDir.
func (l *Lab) InstallArgs() ([]string, error) {
	tag, err := l.imageTag()
	return []string{cliProgram, "install", "--private-image-registry", ImageRegistry, "--version", tag, "--config", l.configFile()}, err
}

func (l *Lab) configFile() string { return filepath.Join(l.dir(), "operator-config.yaml") }

func (l *Lab) checkPrograms() error {
	for _, name := range append(ociimage.Programs(), cliProgram) {
		if _, err := os.Stat(filepath.Join(l.BinDir, name)); err != nil {
			return fmt.Errorf("%w: `make lab-up` builds it; or name its directory with --bin, or skip the install with --bare", err)
		}
	}
	return nil
}

func (l *Lab) install(ctx context.Context) error {
	if err := l.progress.Step("Delivering Kubenest's programs", func() error {
		if err := l.publishPrograms(ctx); err != nil {
			return err
		}
		return onEach(ctx, l.everyMachine(), func(ctx context.Context, m Machine) error { return m.updatePrograms(ctx) })
	}); err != nil {
		return err
	}
	if err := l.progress.Step("Installing Kubenest", func() error {
		args, err := l.InstallArgs()
		if err := errors.Join(err, os.WriteFile(l.configFile(), OperatorConfig, 0o644)); err != nil {
			return err
		}
		return process.Run(l.Command(ctx, args...))
	}); err != nil {
		return err
	}
	return l.progress.Step("Joining the machines to the pool", func() error { return onEach(ctx, l.Machines(), l.joinPool) })
}

// imageTag changes with any program, since their images share it.
func (l *Lab) imageTag() (string, error) {
	hash := sha256.New()
	for _, name := range ociimage.Programs() {
		binary, err := os.Open(filepath.Join(l.BinDir, name))
		if err != nil {
			return "", err
		}
		_, err = io.Copy(hash, binary)
		if err := errors.Join(err, binary.Close()); err != nil {
			return "", err
		}
	}
	return fmt.Sprintf("build-%x", hash.Sum(nil)[:6]), nil
}

func (l *Lab) publishPrograms(ctx context.Context) error {
	tag, err := l.imageTag()
	if err != nil {
		return err
	}
	catalog := images.Catalog{}
	for _, name := range ociimage.Programs() {
		if catalog[ImageRegistry+"/"+name+":"+tag], err = ociimage.Program(l.BinDir, name); err != nil {
			return err
		}
	}
	// Every build is another layer, so these go with the lab instead of filling the shared cache.
	return images.Publish(ctx, cache.Cache(filepath.Join(l.dir(), "layers")), l.registry(), catalog)
}

func (m Machine) updatePrograms(ctx context.Context) error {
	if _, err := m.updateProgram(cliProgram); err != nil {
		return err
	}
	replaced, err := m.updateProgram(agentProgram)
	if err != nil || !replaced {
		return err
	}
	// try-restart refuses a unit that does not exist, as on a machine that never joined.
	units, err := process.Output(m.Command(ctx, "systemctl", "list-units", "--no-legend", agentProgram+".service"))
	if err != nil || len(bytes.TrimSpace(units)) == 0 {
		return err
	}
	return process.Run(m.Command(ctx, "systemctl", "try-restart", agentProgram))
}

// updateProgram copies a program from BinDir, and reports whether it took the place of a different one.
func (m Machine) updateProgram(name string) (replaced bool, err error) {
	built, err := os.ReadFile(filepath.Join(m.lab.BinDir, name))
	if err != nil {
		return false, err
	}
	target := "/usr/local/bin/" + name
	installed, err := m.readFile(target)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return false, err
	}
	if bytes.Equal(built, installed) {
		return false, nil
	}
	return installed != nil, m.writeFile(target, bytes.NewReader(built), 0o755)
}

func (l *Lab) joinPool(ctx context.Context, m Machine) error {
	agentReady, err := process.Output(l.Command(ctx, "kubectl", "get", "globalnodes.kosmos.io", m.Name, "--ignore-not-found",
		`--output=jsonpath={.status.conditions[?(@.type=="AgentReady")].status}`))
	if err != nil || string(agentReady) == "True" {
		return err
	}
	line, err := process.Output(l.Command(ctx, cliProgram, "join", "token", m.Name))
	if err != nil {
		return fmt.Errorf("kosmosctl join token: %w", err)
	}
	if err := process.Run(m.Command(ctx, strings.Fields(string(line))...)); err != nil {
		return fmt.Errorf("kosmosctl join node: %w", err)
	}
	if m.runsControlPlane() {
		return nil
	}
	if err := process.Run(l.Command(ctx, cliProgram, "node", "free", m.Name)); err != nil {
		return fmt.Errorf("kosmosctl node free: %w", err)
	}
	return nil
}
