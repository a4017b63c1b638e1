package cli

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/kubenest-io/kubenest/internal/cli/internal/chart"
	"github.com/kubenest-io/kubenest/internal/cli/internal/host"
	"github.com/kubenest-io/kubenest/internal/cli/internal/installer"
	"github.com/kubenest-io/kubenest/internal/cli/internal/preflight"
	"github.com/kubenest-io/kubenest/internal/config"
	"github.com/kubenest-io/kubenest/internal/version"
	"github.com/kubenest-io/kubenest/internal/yamlfile"
)

var (
	registryPattern = regexp.MustCompile(`^([a-z0-9][a-z0-9.-]*(:[0-9]+)?(/[a-z0-9][a-z0-9._-]*)*)?$`)
	tagPattern      = regexp.MustCompile(`^\w[\w.-]{0,127}$`)
)

type installFlags struct {
	namespace, registry, tag, configPath       string
	modules, settings, pullSecrets, skipChecks []string
	waitSeconds                                uint32
	dryRun                                     bool
	link                                       linkFlags
}

func (a *app) installCommand() *cobra.Command {
	var f installFlags
	cmd := &cobra.Command{
		Use:   "install",
		Short: "Install or upgrade Kubenest and its modules on the host",
		Long: `Check the host, apply Kubenest's CRDs and operator, and wait for the operator to start.
-m adds a module, at the version that is installed unless --version says otherwise.

Repeating it is safe. Modules stay until "uninstall -m" removes them. --config, --set,
--private-image-registry and --image-pull-secret keep their last values when left out;
give one as "" to reset it.`,
		Example: `  kosmosctl install
  kosmosctl install --config kubenest.yaml --private-image-registry registry.example.com/kubenest
  kosmosctl install -m clustertree -m scheduler --set clusterTree.multiClusterService=true
  kosmosctl install --dry-run > manifests.yaml`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			opts, err := f.options(cmd.Flags())
			if err != nil {
				return err
			}
			return a.install(cmd.Context(), opts, f)
		},
	}
	a.addSystemNamespaceFlag(cmd, &f.namespace)
	addModuleFlag(cmd, &f.modules)
	flags := cmd.Flags()
	addKosmosInstallFlags(flags)
	f.link.addTo(cmd, "the host")
	flags.StringArrayVar(&f.settings, "set", nil, "A module's value in the chart, such as clusterTree.daemonSetController=true; may be repeated.")
	flags.StringVar(&f.registry, "private-image-registry", "",
		"Registry of the operator's image (default ghcr.io/kubenest-io), and of tenants' images unless --config sets images.repository.")
	flags.StringVar(&f.tag, "version", version.Tag(), "Tag of the operator's image.")
	flags.StringVar(&f.configPath, "config", "", "File with the operator's "+config.Kind+".")
	flags.StringSliceVar(&f.pullSecrets, "image-pull-secret", nil, "Secret in the operator's namespace for pulling its image; may be repeated.")
	flags.StringSliceVar(&f.skipChecks, "skip-checks", nil, "Checks of the host to leave out: "+strings.Join(preflight.Names(), ", ")+".")
	addWaitTimeFlags(cmd, &f.waitSeconds, "; 0 does not wait")
	flags.BoolVar(&f.dryRun, "dry-run", false, "Print the manifests and change nothing.")
	completeWith(cmd, "skip-checks", preflight.Names()...)
	return cmd
}

func (f installFlags) options(flags *pflag.FlagSet) (installer.Options, error) {
	opts := installer.Options{Namespace: f.namespace, Tag: strings.TrimSpace(f.tag)}
	modules, base, moduleErr := parseModules(f.modules)
	settings, settingErr := parseSettings(f.settings)
	var linkErr error
	if opts.LinkOptions, linkErr = f.link.edit(flags); opts.LinkOptions != nil && f.dryRun {
		linkErr = usagef("--dry-run prints no Cluster, and so takes no flags for the link")
	}
	if err := errors.Join(moduleErr, settingErr, linkErr, refuseFlags(flags, kosmosInstallFlags), checkNamespace(f.namespace)); err != nil {
		return opts, err
	}
	opts.Modules, opts.Settings, opts.KeepTag = modules, settings, !base && !flags.Changed("version")
	if !tagPattern.MatchString(opts.Tag) {
		return opts, usagef("--version %q is not an image tag such as v1.2.3", f.tag)
	}
	for _, name := range f.skipChecks {
		name = strings.ToLower(strings.TrimSpace(name))
		if !slices.Contains(preflight.Names(), name) {
			return opts, usagef("--skip-checks: unknown check %q; the checks are %s", name, strings.Join(preflight.Names(), ", "))
		}
		opts.SkipChecks = append(opts.SkipChecks, name)
	}
	if flags.Changed("private-image-registry") {
		opts.Registry = new(strings.TrimRight(strings.TrimSpace(f.registry), "/"))
		if !registryPattern.MatchString(*opts.Registry) {
			return opts, usagef("--private-image-registry must be a host and path in lower case with no scheme or login, such as registry.example.com:5000/kubenest")
		}
	}
	if flags.Changed("image-pull-secret") {
		opts.PullSecrets = &[]string{}
		for _, name := range f.pullSecrets {
			if name = strings.TrimSpace(name); len(validation.IsDNS1123Subdomain(name)) > 0 {
				return opts, usagef("--image-pull-secret takes the name of a Secret")
			}
			if !slices.Contains(*opts.PullSecrets, name) {
				*opts.PullSecrets = append(*opts.PullSecrets, name)
			}
		}
	}
	if flags.Changed("config") {
		var err error
		if opts.Config, err = readConfig(f.configPath); err != nil {
			return opts, fmt.Errorf("--config %s: %w", f.configPath, err)
		}
	}
	return opts, nil
}

func readConfig(path string) ([]byte, error) {
	if path == "" {
		return []byte("{}"), nil
	}
	content, err := yamlfile.Read(path)
	if err != nil {
		return nil, err
	}
	if _, err := config.Parse(content); err != nil {
		return nil, err
	}
	return config.Document(content)
}

func (a *app) install(ctx context.Context, opts installer.Options, f installFlags) error {
	h, err := host.Connect(ctx, a.kubeconfig)
	if f.dryRun && (errors.Is(err, host.ErrNoKubeconfig) || errors.Is(err, host.ErrUnreachable)) {
		a.report.Warnf("the host is not checked, and an earlier installation's options are not kept: %s", firstLine(err))
	} else if err != nil {
		return err
	}
	installation, err := installer.Prepare(ctx, h, a.report, opts)
	if err != nil {
		return err
	}
	if f.dryRun {
		return installation.Print(ctx, a.Out)
	}
	if err := installation.Apply(ctx); err != nil {
		return err
	}
	if f.waitSeconds == 0 {
		a.report.Printf("\nKubenest is applied; the operator may still be starting.")
		return nil
	}
	if err := installation.Await(ctx, time.Duration(f.waitSeconds)*time.Second); err != nil {
		return err
	}
	var namespaceFlag string
	if opts.Namespace != chart.Namespace {
		namespaceFlag = " -n " + opts.Namespace
	}
	if slices.Contains(opts.Modules, chart.ClusterLink) {
		a.report.Printf("\nClusterLink is installed. Its tunnels are not encrypted. Connect another cluster's pods and Services:\n\n" +
			"  kosmosctl analysis cluster --kubeconfig FILE\n  kosmosctl join cluster --name NAME --kubeconfig FILE --enable-link")
		return nil
	}
	if slices.Contains(opts.Modules, chart.ClusterTree) {
		a.report.Printf("\nClusterTree is installed. Let another cluster appear as a Node:\n\n  kosmosctl join cluster --name NAME --kubeconfig FILE --enable-tree%s", namespaceFlag)
		return nil
	}
	a.report.Printf("\nKubenest is installed. Make a cluster, or add a machine to the pool:\n\n  kosmosctl create vc demo\n  kosmosctl join token NODE%s", namespaceFlag)
	return nil
}
