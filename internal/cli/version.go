package cli

import (
	"cmp"
	"context"
	"io"

	"github.com/spf13/cobra"

	"github.com/kubenest-io/kubenest/internal/cli/internal/chart"
	"github.com/kubenest-io/kubenest/internal/cli/internal/listing"
	"github.com/kubenest-io/kubenest/internal/version"
)

type versions struct {
	Client   string `json:"client"`
	Operator string `json:"operator,omitempty"`
}

func (v versions) Print(out io.Writer, _ bool) error {
	text := "kosmosctl: " + v.Client + "\n"
	if v.Operator != "" {
		text += "operator: " + v.Operator + "\n"
	}
	_, err := io.WriteString(out, text)
	return err
}

func (a *app) versionCommand() *cobra.Command {
	var namespace string
	var output listing.Format
	var clientOnly bool
	cmd := &cobra.Command{
		Use:   "version",
		Short: "Print the versions of kosmosctl and the operator",
		Example: `  kosmosctl version
  kosmosctl version --client -o json`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			found := versions{Client: version.String()}
			if !clientOnly {
				var err error
				if found.Operator, err = a.operatorVersion(cmd.Context(), namespace); err != nil {
					a.report.Warnf("the operator's version is unknown: %s", firstLine(err))
				}
			}
			return output.Write(a.Out, found)
		},
	}
	a.addSystemNamespaceFlag(cmd, &namespace)
	cmd.Flags().BoolVar(&clientOnly, "client", false, "Do not ask the host.")
	addOutputFlag(cmd, &output)
	return cmd
}

func (a *app) operatorVersion(ctx context.Context, namespace string) (string, error) {
	h, err := a.connect(ctx)
	if err != nil {
		return "", err
	}
	operator, err := chart.OperatorIn(ctx, h, namespace)
	if err != nil {
		return "", err
	}
	tag, digest := chart.VersionOf(operator)
	return cmp.Or(tag, digest, "latest"), nil
}
