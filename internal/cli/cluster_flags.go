package cli

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/kubenest-io/kubenest/internal/cli/internal/chart"
	"github.com/kubenest-io/kubenest/internal/cli/internal/host"
	"github.com/kubenest-io/kubenest/internal/cli/internal/membership"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// memberFlags are what `join cluster` and `unjoin cluster` share. As in Kosmos, --kubeconfig and --context choose the
// member there, and not the host.
type memberFlags struct {
	name, namespace     string
	kubeconfig, context string
	waitSeconds         uint32
}

func (a *app) addMemberFlags(cmd *cobra.Command, f *memberFlags, waitNote string) {
	flags := cmd.Flags()
	flags.StringVar(&f.name, "name", "", "Name of the Cluster.")
	flags.StringVarP(&f.namespace, "namespace", "n", "", "Namespace in the member for the root's service account (default: "+chart.Namespace+").")
	flags.StringVar(&f.kubeconfig, "kubeconfig", "", "Kubeconfig of an admin of the member. It is not stored.")
	flags.StringVar(&f.context, "context", "", "Context of the member.")
	a.addRootFlags(flags)
	addWaitTimeFlags(cmd, &f.waitSeconds, waitNote)
	completeFlag(cmd, "name", a.completeNames("clusters"))
}

var rootChoice = host.Choice{Role: "root", Flags: "--host-"}

// addRootFlags adds those of rootChoice, for a command whose --kubeconfig and --context mean another cluster.
func (a *app) addRootFlags(flags *pflag.FlagSet) {
	flags.StringVar(a.kubeconfig.KubeConfig, "host-kubeconfig", "", "Kubeconfig of the root (default: KUBECONFIG or ~/.kube/config).")
	flags.StringVar(a.kubeconfig.Context, "host-context", "", "Context of the root.")
}

func (f memberFlags) check() error {
	switch {
	case f.name == "":
		return usagef("--name is required")
	case len(validation.IsDNS1123Label(f.name)) > 0:
		return usagef("--name has at most 63 lower-case letters, digits and hyphens, and starts and ends with a letter or digit")
	case f.name == v1alpha1.RootCluster:
		return usagef("--name %s stands for the root itself, and the operator keeps it", f.name)
	}
	return checkNamespace(cmp.Or(f.namespace, chart.Namespace))
}

func (f memberFlags) namesMember() bool { return f.kubeconfig != "" || f.context != "" }

// connectBoth leaves Member nil unless the flags name one.
func (a *app) connectBoth(ctx context.Context, f memberFlags) (m *membership.Membership, err error) {
	m = &membership.Membership{Name: f.name, Namespace: f.namespace, Report: a.report, Wait: time.Duration(f.waitSeconds) * time.Second}
	if m.Root, err = rootChoice.Connect(ctx, a.kubeconfig); err != nil {
		return nil, err
	}
	if f.namesMember() {
		m.Member, err = a.connectOther(ctx, host.Choice{Role: "member", Flags: "--"}, f.kubeconfig, f.context)
	}
	return m, membership.InMember(err)
}

// tenantKey reads the value [NAMESPACE/]NAME of a flag.
func (a *app) tenantKey(flag, value string) (key membership.TenantName, err error) {
	parts := strings.Split(value, "/")
	for _, part := range parts {
		if len(parts) > 2 || len(validation.IsDNS1123Label(part)) > 0 {
			return key, usagef("%s takes NAME or NAMESPACE/NAME, in lower-case letters, digits and hyphens", flag)
		}
	}
	if key.Name = parts[len(parts)-1]; len(parts) == 2 {
		key.Namespace = parts[0]
	}
	if raw, err := a.kubeconfig.ToRawKubeConfigLoader().RawConfig(); err == nil { // -n is about the other cluster.
		if current := raw.Contexts[cmp.Or(*a.kubeconfig.Context, raw.CurrentContext)]; current != nil {
			key.Home = current.Namespace
		}
	}
	return key, nil
}
