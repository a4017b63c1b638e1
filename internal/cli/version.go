package cli

import (
	"context"
	"fmt"
	"io"
	"path"
	"strings"

	"github.com/spf13/cobra"
	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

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
	var operator appsv1.Deployment
	if err := h.Get(ctx, client.ObjectKey{Namespace: namespace, Name: chart.Operator}, &operator); client.IgnoreNotFound(err) != nil {
		return "", err
	}
	if !chart.Made(&operator) {
		return "", fmt.Errorf("the namespace %s has no operator of Kubenest; name the right one with -n", namespace)
	}
	_, tag, tagged := strings.Cut(path.Base(operator.Spec.Template.Spec.Containers[0].Image), ":")
	if !tagged {
		return "latest", nil
	}
	return tag, nil
}
