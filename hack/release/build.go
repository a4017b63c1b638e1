package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"time"

	"github.com/kubenest-io/kubenest/internal/ociimage"
)

const (
	cliProgram   = "kosmosctl"
	agentProgram = "node-agent"
)

func (r release) programsOf(p platform) string { return filepath.Join(r.programs, p.String()) }

func (r release) build(ctx context.Context, p platform, trimPath bool) error {
	args := []string{
		"build", "-buildvcs=false", "-trimpath=" + strconv.FormatBool(trimPath), "-o", r.programsOf(p) + "/",
		"-ldflags=-s -w -X github.com/kubenest-io/kubenest/internal/version.stamped=" + r.version, "./cmd/" + cliProgram,
	}
	for _, program := range ociimage.Programs() {
		switch {
		case p.os != "linux":
		case program == agentProgram:
			args = append(args, "./"+program)
		default:
			args = append(args, "./cmd/"+program)
		}
	}
	build := exec.CommandContext(ctx, "go", args...)
	build.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+p.os, "GOARCH="+p.architecture)
	return run(build)
}

func (r release) writePackages(ctx context.Context, p platform, packager string) error {
	if p.os != "linux" {
		return nil
	}
	return run(exec.CommandContext(ctx, packager, "--programs", r.programsOf(p), "--output", r.output,
		"--version", r.semanticVersion(), "--architecture", p.architecture, "--time", r.date.Format(time.RFC3339)))
}

func run(cmd *exec.Cmd) error {
	cmd.Stdout, cmd.Stderr = os.Stderr, os.Stderr
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("%s: %w", cmd.Args[0], err)
	}
	return nil
}
