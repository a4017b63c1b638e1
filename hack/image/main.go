// Command image builds the image of one of Kubenest's programs, and pushes it with the user's Docker credentials.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"path"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/spf13/cobra"

	"github.com/kubenest-io/kubenest/internal/ociimage"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := newCommand().ExecuteContext(ctx)
	stop()
	if err != nil {
		os.Exit(1)
	}
}

func newCommand() *cobra.Command {
	var binary string
	cmd := &cobra.Command{
		Use:     "image REGISTRY/REPOSITORY:TAG",
		Short:   "Build the image of one of Kubenest's programs, push it, and print its digest",
		Example: "  go run ./hack/image --binary bin/kubenest-operator registry.example.com/kubenest/kubenest-operator:v0.1.0",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			cmd.SilenceUsage = true
			pushed, err := push(cmd.Context(), binary, args[0])
			if err == nil {
				fmt.Fprintln(cmd.OutOrStdout(), pushed)
			}
			return err
		},
	}
	cmd.Flags().StringVar(&binary, "binary", "bin/kubenest-operator", "kubenest-operator, kubenest-cloud-controller, kubenest-backup, kubenest-clustertree, kubenest-clusterlink or node-agent, built for Linux with CGO_ENABLED=0")
	return cmd
}

func push(ctx context.Context, binary, reference string) (name.Digest, error) {
	tag, err := name.NewTag(reference, name.StrictValidation)
	if err != nil {
		return name.Digest{}, fmt.Errorf("%q is not of the form REGISTRY/REPOSITORY:TAG: %w", reference, err)
	}
	describe := ociimage.Operator
	switch path.Base(tag.RepositoryStr()) {
	case "node-agent":
		describe = ociimage.Agent
	case "kubenest-cloud-controller":
		describe = ociimage.CloudController
	case "kubenest-backup":
		describe = ociimage.Backup
	case "kubenest-clustertree":
		describe = ociimage.ClusterTree
	case "kubenest-clusterlink":
		describe = ociimage.ClusterLink
	}
	spec, err := describe(binary)
	if err != nil {
		return name.Digest{}, err
	}
	image, err := spec.Build(ociimage.Layer.Compressed)
	if err != nil {
		return name.Digest{}, err
	}
	if err := remote.Write(tag, image, remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain)); err != nil {
		return name.Digest{}, fmt.Errorf("pushing %s: %w", tag, err)
	}
	digest, err := image.Digest()
	return tag.Digest(digest.String()), err
}
