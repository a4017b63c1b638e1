package cli

import (
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/spf13/cobra"

	"github.com/kubenest-io/kubenest/internal/airgap"
)

type imagePushFlags struct {
	artifact, registry, listPath, username string
	client                                 airgap.Client
}

func (a *app) imagePushCommand() *cobra.Command {
	var f imagePushFlags
	cmd := &cobra.Command{
		Use:   "push --private-registry REGISTRY",
		Short: "Put the images of an archive into a private registry",
		Long: `Put the images of "kosmosctl image pull", or of a release, where "kosmosctl install
--private-image-registry" looks for them, and print their new names. Repeating it sends
only what is missing. The archive is unpacked under TMPDIR, and checked before anything is sent.`,
		Example: `  kosmosctl image push -r registry.example.com/kubenest
  kosmosctl image push -r registry.example.com/kubenest -a tenants.tar.gz -u robot < password.txt`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(cmd *cobra.Command, _ []string) error { return a.pushImages(cmd.Context(), f) },
	}
	flags := cmd.Flags()
	flags.StringVarP(&f.artifact, "artifact", "a", imageArchive, "The archive.")
	flags.StringVarP(&f.registry, "private-registry", "r", "", "Host and path under which the images go.")
	flags.StringVarP(&f.listPath, "image-list", "d", "", "File with an image on each line; only those of the archive are pushed.")
	flags.StringVarP(&f.username, "username", "u", "", "User at the registry, whose password is read from standard input (default: your Docker credentials).")
	flags.BoolVar(&f.client.PlainHTTP, "plain-http", false, "Allow a registry without TLS.")
	addKosmosImageFlags(flags)
	return cmd
}

func (a *app) pushImages(ctx context.Context, f imagePushFlags) error {
	registry, err := parseRegistry("private-registry", f.registry)
	if err != nil {
		return err
	}
	var only []string
	if f.listPath != "" {
		if only, err = readImageList(f.listPath); err != nil {
			return err
		}
	}
	if f.username != "" {
		password, err := a.readPassword(ctx)
		if err != nil {
			return fmt.Errorf("read the password of --username from standard input: %w", err)
		}
		f.client.Login = &authn.Basic{Username: f.username, Password: password}
	}
	archive, err := airgap.NewArchive(os.TempDir())
	if err != nil {
		return err
	}
	defer archive.Close()
	var images []airgap.Stored
	if err := a.report.Step("Checking "+f.artifact, func() error {
		images, err = loadImages(ctx, archive, f.artifact, only)
		return err
	}); err != nil {
		return fmt.Errorf("--artifact %s: %w", f.artifact, err)
	}
	for _, image := range images {
		reference := registry + "/" + image.Path
		if err := a.report.Step("Pushing "+image.Path, func() error { return f.client.Push(ctx, reference, image.Content) }); err != nil {
			return fmt.Errorf("push %s: %w", reference, err)
		}
		fmt.Fprintln(a.Out, reference)
	}
	a.report.Printf("\nOnce the registry has both Kubenest's images and the tenants':\n\n  kosmosctl install --private-image-registry %s", registry)
	return nil
}

// loadImages returns those that only names, or all if it is empty.
func loadImages(ctx context.Context, archive *airgap.Archive, path string, only []string) ([]airgap.Stored, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if err := archive.Load(ctx, file); err != nil {
		return nil, err
	}
	all, err := archive.Images()
	if err != nil || len(only) == 0 {
		return all, err
	}
	var chosen []airgap.Stored
	for _, reference := range only {
		i := slices.IndexFunc(all, func(image airgap.Stored) bool { return image.Source == reference })
		if i < 0 {
			return nil, fmt.Errorf("it lacks %s, which --image-list names", reference)
		}
		chosen = append(chosen, all[i])
	}
	return chosen, nil
}
