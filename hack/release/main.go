// Command release builds all that a release holds into one directory. `make release` runs it in the checkout.
package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
)

var (
	supported      = []string{"linux/amd64", "linux/arm64", "darwin/amd64", "darwin/arm64"}
	versionPattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9.-]{0,99}$`)
)

type platform struct{ os, architecture string }

func (p platform) String() string { return p.os + "_" + p.architecture }

// release is what to make, and where.
type release struct {
	version   string
	date      time.Time
	platforms []platform
	// checkout is the source's directory, and programs has one directory for each platform.
	checkout, programs, output string
}

type options struct {
	version, output, packager string
	platforms                 []string
	trimPath                  bool
}

func main() {
	var o options
	cmd := &cobra.Command{
		Use: "release", Args: cobra.NoArgs, SilenceUsage: true,
		RunE: func(cmd *cobra.Command, _ []string) error { return o.run(cmd.Context()) },
	}
	cmd.Flags().StringVar(&o.version, "version", "", "The version, which is also the images' tag.")
	cmd.Flags().StringSliceVar(&o.platforms, "platforms", supported, "The platforms to build for.")
	cmd.Flags().BoolVar(&o.trimPath, "trimpath", true, "Keep the builder's paths out of the programs, which then are the same wherever they are built.")
	cmd.Flags().StringVar(&o.packager, "packager", "bin/packages", "The program of hack/packages.")
	cmd.Flags().StringVar(&o.output, "output", "dist", "The directory to fill. An earlier release in it is replaced.")
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := cmd.ExecuteContext(ctx)
	stop()
	if err != nil {
		os.Exit(1)
	}
}

func (o options) run(ctx context.Context) error {
	r, err := o.plan()
	if err != nil {
		return err
	}
	if r.date, err = sourceDate(ctx); err != nil {
		return err
	}
	if err := checkReplaceable(o.output); err != nil {
		return err
	}
	// Beside the output, so that it can take that one's place at the end.
	parent := filepath.Dir(filepath.Clean(o.output))
	if err := os.MkdirAll(parent, 0o755); err != nil {
		return err
	}
	work, err := os.MkdirTemp(parent, ".release-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(work)
	r.programs, r.output = work, filepath.Join(work, "output")
	if err := os.Mkdir(r.output, 0o755); err != nil {
		return err
	}
	for _, p := range r.platforms {
		fmt.Fprintln(os.Stderr, "Building for", p)
		if err := r.build(ctx, p, o.trimPath); err != nil {
			return err
		}
		if err := r.writePackages(ctx, p, o.packager); err != nil {
			return err
		}
	}
	if err := r.assemble(ctx); err != nil {
		return err
	}
	if err := replace(o.output, r.output); err != nil {
		return err
	}
	fmt.Fprintln(os.Stderr, "The release", r.version, "is in", o.output)
	return nil
}

// replace looks at the directory again, since a person may have put files there during the build.
func replace(dir, with string) error {
	if err := checkReplaceable(dir); err != nil {
		return err
	}
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	return os.Rename(with, dir)
}

func (o options) plan() (release, error) {
	r := release{version: o.version, checkout: "."}
	if !versionPattern.MatchString(o.version) {
		return r, fmt.Errorf("the version %q must be at most 100 letters, digits, dots and hyphens, such as v1.2.3", o.version)
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(strings.Fields(strings.Join(o.platforms, " "))))) {
		if !slices.Contains(supported, name) {
			return r, fmt.Errorf("the platform %q is none of %s", name, strings.Join(supported, ", "))
		}
		system, architecture, _ := strings.Cut(name, "/")
		r.platforms = append(r.platforms, platform{system, architecture})
	}
	if len(r.platforms) == 0 {
		return r, fmt.Errorf("name a platform: %s", strings.Join(supported, ", "))
	}
	return r, nil
}

// sourceDate is the date of every file, so that building twice gives the same bytes.
func sourceDate(ctx context.Context) (time.Time, error) {
	text := os.Getenv("SOURCE_DATE_EPOCH")
	if text == "" {
		committed, err := exec.CommandContext(ctx, "git", "log", "-1", "--format=%ct").Output()
		if err != nil {
			return time.Time{}, fmt.Errorf("ask git for the commit's date: %w; outside a checkout, set SOURCE_DATE_EPOCH", err)
		}
		text = string(committed)
	}
	seconds, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
	if err != nil {
		return time.Time{}, fmt.Errorf("SOURCE_DATE_EPOCH must be a number of seconds, not %q", text)
	}
	return time.Unix(seconds, 0).UTC(), nil
}
