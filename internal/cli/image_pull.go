package cli

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/spf13/cobra"

	"github.com/kubenest-io/kubenest/internal/airgap"
)

type imagePullFlags struct {
	selection imageSelection
	output    string
	platforms []string
	dryRun    bool
	client    airgap.Client
}

func (a *app) imagePullCommand() *cobra.Command {
	var f imagePullFlags
	cmd := &cobra.Command{
		Use:   "pull",
		Short: "Save the images that Kubenest and its tenants run in one file",
		Long: `Save the images that Kubenest and its tenants run in one file, for "kosmosctl image push".
It needs no container runtime and no cluster, and uses your Docker credentials if you have any.`,
		Example: `  kosmosctl image pull --platform linux/amd64
  kosmosctl image pull --dry-run > images.txt
  kosmosctl image pull --tenants-only --kubernetes-version v1.33.4,v1.34.3 -o tenants.tar.gz`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			images, err := f.selection.images(cmd.Flags())
			if err != nil {
				return err
			}
			return a.pullImages(cmd.Context(), images, f)
		},
	}
	f.selection.addTo(cmd)
	flags := cmd.Flags()
	flags.StringVarP(&f.output, "output", "o", imageArchive, "File to write, or a directory for "+imageArchive+".")
	flags.StringSliceVar(&f.platforms, "platform", []string{"linux/amd64", "linux/arm64"}, "Platform of the site's machines; may be repeated.")
	flags.BoolVar(&f.client.PlainHTTP, "plain-http", false, "Allow registries without TLS.")
	flags.BoolVar(&f.dryRun, "dry-run", false, "Print the images, as --image-list reads them, and pull nothing.")
	addKosmosImageFlags(flags)
	flags.String("eps-version", "", "")
	_ = flags.MarkDeprecated("eps-version", "Kubenest has no such image")
	return cmd
}

func (a *app) pullImages(ctx context.Context, images []airgap.Image, f imagePullFlags) error {
	platforms, err := parsePlatforms(f.platforms)
	if err != nil {
		return err
	}
	if f.dryRun {
		for _, image := range images {
			fmt.Fprintln(a.Out, image.Source)
		}
		return nil
	}
	if info, err := os.Stat(f.output); f.output == "" || err == nil && info.IsDir() {
		f.output = filepath.Join(f.output, imageArchive)
	}
	archive, err := airgap.NewArchive(filepath.Dir(f.output))
	if err != nil {
		return fmt.Errorf("--output %s: %w", f.output, err)
	}
	defer archive.Close()
	for _, image := range images {
		err := a.report.Step("Pulling "+image.Source, func() error {
			content, err := f.client.Pull(ctx, image.Source, platforms)
			if err != nil {
				return err
			}
			return archive.Add(image, content)
		})
		if err != nil {
			return fmt.Errorf("pull %s: %w\nKubenest's own images are chosen by --from-registry, --version and --tenants-only, and the others by --config", image.Source, err)
		}
	}
	if err := a.report.Step("Writing "+f.output, func() error { return archive.Save(ctx, f.output) }); err != nil {
		return err
	}
	a.report.Printf("\nCarry the file to the site, and run there:\n\n  kosmosctl image push --artifact %s --private-registry REGISTRY", filepath.Base(f.output))
	return nil
}

func parsePlatforms(texts []string) ([]v1.Platform, error) {
	if len(texts) == 0 {
		return nil, usagef("--platform needs a platform such as linux/amd64")
	}
	var platforms []v1.Platform
	for _, text := range texts {
		platform, err := v1.ParsePlatform(strings.ToLower(strings.TrimSpace(text)))
		if err != nil || platform.OS == "" || platform.Architecture == "" {
			return nil, usagef("--platform %q is not a platform such as linux/amd64", text)
		}
		platforms = append(platforms, *platform)
	}
	return platforms, nil
}
