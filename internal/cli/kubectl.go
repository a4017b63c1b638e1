package cli

import (
	"cmp"
	"context"
	"errors"
	"net/http"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	"k8s.io/client-go/rest"
	cmdutil "k8s.io/kubectl/pkg/cmd/util"

	"github.com/kubenest-io/kubenest/internal/cli/internal/host"
	"github.com/kubenest-io/kubenest/internal/cli/internal/membership"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

func (a *app) addClusterFlag(cmd *cobra.Command, target *string) {
	cmd.Flags().StringVar(target, "cluster", "", "A joined Cluster, or a VirtualCluster as NAME or NAMESPACE/NAME. -n is then a namespace in it.")
}

// asKubectl runs one of kubectl's commands against the host, or against the cluster that target names.
func (a *app) asKubectl(ctx context.Context, h *host.Host, target string, run func(cmdutil.Factory) error) (err error) {
	var other *membership.Target
	if target != "" && target != v1alpha1.RootCluster {
		if other, err = a.findTarget(ctx, h, target); err != nil {
			return err
		}
		*a.kubeconfig.Namespace = cmp.Or(*a.kubeconfig.Namespace, metav1.NamespaceDefault)
	}
	a.kubeconfig.WrapConfigFn = func(config *rest.Config) *rest.Config {
		if timeout := config.Timeout; other != nil {
			config = rest.CopyConfig(other.Config)
			config.Timeout = timeout
		}
		config.WarningHandler = rest.NewWarningWriter(a.ErrOut, rest.WarningWriterOptions{Deduplicate: true})
		config.Wrap(func(next http.RoundTripper) http.RoundTripper { return interruptible(ctx, next) })
		return config
	}
	err = run(cmdutil.NewFactory(a.kubeconfig))
	if several, ok := errors.AsType[utilerrors.Aggregate](err); ok {
		err = errors.Join(utilerrors.Flatten(several).Errors()...) // which, unlike an Aggregate, lets explain see its parts
	}
	if other != nil {
		return other.Explain(err)
	}
	return err
}

func (a *app) findTarget(ctx context.Context, h *host.Host, name string) (*membership.Target, error) {
	key, err := a.tenantKey("--cluster", name)
	if err != nil {
		return nil, err
	}
	target, err := membership.FindTarget(ctx, h, key)
	if err != nil {
		return nil, err
	}
	return target, target.Greet(ctx)
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

// interruptible ends requests when ctx does, since kubectl's get takes no context.
func interruptible(ctx context.Context, next http.RoundTripper) http.RoundTripper {
	return roundTripper(func(request *http.Request) (*http.Response, error) {
		requestCtx, cancel := context.WithCancel(request.Context())
		context.AfterFunc(ctx, cancel)
		return next.RoundTrip(request.WithContext(requestCtx))
	})
}
