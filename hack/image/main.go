// Command image builds the images of Kubenest's programs, and pushes them with the user's Docker credentials.
package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kubenest-io/kubenest/internal/airgap"
	"github.com/kubenest-io/kubenest/internal/ociimage"
	"github.com/kubenest-io/kubenest/internal/version"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := newCommand().ExecuteContext(ctx)
	stop()
	if err != nil {
		os.Exit(1)
	}
}

type options struct {
	dirs   []string
	tag    string
	client airgap.Client
}

func newCommand() *cobra.Command {
	var o options
	cmd := &cobra.Command{
		Use:     "image REGISTRY",
		Short:   "Build the images of Kubenest's programs, push them, and print their digests",
		Example: "  go run ./hack/image --programs bin --tag v0.1.0 registry.example.com/kubenest",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			cmd.SilenceUsage = true
			return o.push(cmd.Context(), strings.TrimRight(args[0], "/"), cmd.OutOrStdout())
		},
	}
	cmd.Flags().StringArrayVar(&o.dirs, "programs", []string{"bin"}, "Directory with the programs, built for Linux with CGO_ENABLED=0; repeat it for each architecture.")
	cmd.Flags().StringVar(&o.tag, "tag", version.Tag(), "Tag of the images.")
	cmd.Flags().BoolVar(&o.client.PlainHTTP, "plain-http", false, "Allow a registry without TLS.")
	return cmd
}

func (o options) push(ctx context.Context, registry string, out io.Writer) error {
	references := airgap.Own(registry, o.tag)
	for i, program := range ociimage.Programs() {
		index, err := ociimage.ProgramIndex(program, o.dirs...)
		if err != nil {
			return err
		}
		if err := o.client.Push(ctx, references[i], index); err != nil {
			return fmt.Errorf("pushing %s: %w", references[i], err)
		}
		digest, err := index.Digest()
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "%s@%s\n", references[i], digest)
	}
	return nil
}
