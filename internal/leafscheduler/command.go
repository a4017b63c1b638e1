// Package leafscheduler makes the stock kube-scheduler aware of leaf Nodes: an extender that applies the distribution
// policies, and an admission webhook that sends pods to that scheduler with the toleration that they need.
package leafscheduler

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"time"

	"github.com/spf13/cobra"
	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/kubenest-io/kubenest/internal/readiness"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// Name is that of the scheduler's profile, and of its Service, Secret and MutatingWebhookConfiguration.
const Name = "kosmos-scheduler"

// Options are the flags of the command.
type Options struct {
	ExtenderAddress, AdmissionAddress, ProbeAddress string
	Namespace                                       string
	AllPods                                         bool
}

// NewCommand returns the subcommand that runs beside kube-scheduler.
func NewCommand() *cobra.Command {
	var options Options
	var kubeconfig string
	cmd := &cobra.Command{
		Use:   "scheduler-extender",
		Short: "Apply the distribution policies for a kube-scheduler in the same pod",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			log.SetLogger(klog.Background())
			root, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
			if err != nil {
				return fmt.Errorf("read the kubeconfig: %w", err)
			}
			return Run(cmd.Context(), root, options)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&kubeconfig, "kubeconfig", "", "Kubeconfig of the root (default: the pod's service account).")
	flags.StringVar(&options.ExtenderAddress, "extender-address", "127.0.0.1:8888", "Loopback address on which kube-scheduler finds the extender.")
	flags.StringVar(&options.AdmissionAddress, "admission-address", ":9443", "Address of the admission webhook.")
	flags.StringVar(&options.ProbeAddress, "health-probe-bind-address", ":8081", "Address of /healthz and /readyz.")
	flags.StringVar(&options.Namespace, "namespace", "kosmos-system", "Namespace of the webhook's Service and Secret, "+Name+".")
	flags.BoolVar(&options.AllPods, "all-pods", false, "Have the webhook send pods to "+Name+" even if no policy selects them.")
	return cmd
}

func (o Options) validate() error {
	if address, err := netip.ParseAddrPort(o.ExtenderAddress); err != nil || !address.Addr().IsLoopback() {
		return fmt.Errorf("--extender-address is %q; it must be a loopback address and a port, since callers are not authenticated", o.ExtenderAddress)
	}
	return nil
}

// Run serves until ctx ends. It writes nothing but its certificate, so any number may run.
func Run(ctx context.Context, root *rest.Config, options Options) error {
	if err := options.validate(); err != nil {
		return err
	}
	mgr, err := newManager(root, options)
	if err != nil {
		return fmt.Errorf("connect to the root: %w", err)
	}
	for _, kind := range []client.Object{&corev1.Node{}, &corev1.PersistentVolumeClaim{}, &storagev1.StorageClass{}, &v1alpha1.DistributionPolicy{}, &v1alpha1.ClusterDistributionPolicy{}} {
		if _, err := mgr.GetCache().GetInformer(ctx, kind); err != nil {
			return fmt.Errorf("find Kubenest's API in the root; `kosmosctl install -m scheduler` adds it: %w", err)
		}
	}
	listener, err := (&net.ListenConfig{}).Listen(ctx, "tcp", options.ExtenderAddress)
	if err != nil {
		return err
	}
	defer listener.Close()
	if err := addAdmission(mgr, options); err != nil {
		return err
	}
	server := &http.Server{Handler: extender{mgr.GetCache()}.routes(), ReadTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute}
	if err := errors.Join(
		mgr.Add(&manager.Server{Name: "extender", Server: server, Listener: listener, ShutdownTimeout: new(5 * time.Second)}),
		mgr.AddHealthzCheck("ping", healthz.Ping),
		mgr.AddReadyzCheck("cache", readiness.CacheSynced(mgr.GetCache())),
	); err != nil {
		return err
	}
	return mgr.Start(ctx)
}

func newManager(root *rest.Config, options Options) (manager.Manager, error) {
	scheme := runtime.NewScheme()
	if err := errors.Join(clientgoscheme.AddToScheme(scheme), v1alpha1.AddToScheme(scheme)); err != nil {
		return nil, err
	}
	// The rights to the Secret and the webhook's configuration hold for this one name.
	own := fields.OneTermEqualSelector(metav1.ObjectNameField, Name)
	return manager.New(root, manager.Options{
		Scheme: scheme,
		Cache: cache.Options{DefaultTransform: cache.TransformStripManagedFields(), ByObject: map[client.Object]cache.ByObject{
			&corev1.Node{}:   {Transform: withoutStatus},
			&corev1.Secret{}: {Field: own, Namespaces: map[string]cache.Config{options.Namespace: {}}},
			&admissionregistrationv1.MutatingWebhookConfiguration{}: {Field: own},
		}},
		Controller:             config.Controller{SkipNameValidation: new(true)},
		HealthProbeBindAddress: options.ProbeAddress,
		Metrics:                metricsserver.Options{BindAddress: "0"},
	})
}

func withoutStatus(item any) (any, error) {
	if node, ok := item.(*corev1.Node); ok {
		node.ManagedFields, node.Annotations, node.Status = nil, nil, corev1.NodeStatus{}
	}
	return item, nil
}
