package cloudcontroller

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"

	"github.com/kubenest-io/kubenest/internal/cloudconfig"
	"github.com/kubenest-io/kubenest/internal/cloudcontroller/source"
)

// origin holds the flags that say where the configuration and the credentials come from.
type origin struct {
	configMap, file, credentials string

	account, namespace, clusterID string
	clusterCIDRs                  []string
	routes                        bool
}

func (o *origin) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&o.configMap, "cloud-config-map", "", "NAMESPACE/NAME of the ConfigMap with the configuration, in the cluster that this pod runs in.")
	flags.StringVar(&o.file, "cloud-config", "", "Path of a file with the configuration.")
	flags.StringVar(&o.credentials, "credentials-dir", "", "Directory with a file for each key of the credentials, such as a mounted Secret.")
	flags.StringVar(&o.account, "cloud-account", "", "Name of a CloudAccount in the served cluster, to serve the host itself.")
	flags.StringVar(&o.namespace, "namespace", "kosmos-system", "With --cloud-account: the namespace of its Secret.")
	flags.StringVar(&o.clusterID, "cluster-id", "", "With --cloud-account: the mark on all that is made, unique in the account.")
	flags.StringSliceVar(&o.clusterCIDRs, "cluster-cidr", nil, "With --cloud-account: the cluster's pod ranges, with commas between them.")
	flags.BoolVar(&o.routes, "configure-cloud-routes", false, "With --cloud-account: route each Node's pod ranges to it.")
}

// check refuses flags that are missing, or that would have no effect.
func (o *origin) check(flags *pflag.FlagSet) error {
	if given := slices.DeleteFunc([]string{o.configMap, o.file, o.account}, func(value string) bool { return value == "" }); len(given) != 1 {
		return errors.New("pass exactly one of --cloud-config-map, --cloud-config and --cloud-account")
	}
	if o.account != "" {
		return o.checkAccount()
	}
	for _, name := range []string{"namespace", "cluster-id", "cluster-cidr", "configure-cloud-routes"} {
		if flags.Changed(name) {
			return fmt.Errorf("--%s goes only with --cloud-account; otherwise the configuration says it", name)
		}
	}
	switch {
	case o.credentials == "":
		return errors.New("pass --credentials-dir, a directory with a file for each key of the credentials")
	case o.configMap == "":
		return nil
	case !validName(o.configMapName()):
		return fmt.Errorf("--cloud-config-map %q must be NAMESPACE/NAME", o.configMap)
	case !flags.Changed("kubeconfig"):
		// Otherwise the host would be served with a tenant's configuration, and the tenant's balancers pruned.
		return errors.New("--cloud-config-map needs --kubeconfig, for the cluster to serve")
	}
	return nil
}

func (o *origin) checkAccount() error {
	switch {
	case o.credentials != "":
		return errors.New("--credentials-dir does not go with --cloud-account, which names its own Secret")
	case !validName(types.NamespacedName{Namespace: o.namespace, Name: o.account}):
		return fmt.Errorf("--cloud-account %q and --namespace %q must be names of objects", o.account, o.namespace)
	}
	_, err := o.hostDocument()
	return err
}

func (o *origin) sources(cluster *rest.Config) ([]source.Source, error) {
	switch {
	case o.account != "":
		document, err := o.hostDocument()
		return []source.Source{source.Account(cluster, o.account, o.namespace, document)}, err
	case o.file != "":
		return []source.Source{source.File(o.file), source.Directory(o.credentials)}, nil
	}
	host, err := rest.InClusterConfig()
	if err != nil {
		return nil, fmt.Errorf("--cloud-config-map works only in a pod with a service account; elsewhere, pass --cloud-config: %w", err)
	}
	return []source.Source{source.ConfigMap(host, o.configMapName()), source.Directory(o.credentials)}, nil
}

// hostDocument has all but the account.
func (o *origin) hostDocument() (cloudconfig.Document, error) {
	document := cloudconfig.Document{Format: cloudconfig.Format, Routes: o.routes}
	document.Cluster.ID = o.clusterID
	for _, text := range o.clusterCIDRs {
		if text = strings.TrimSpace(text); text == "" {
			continue
		}
		cidr, err := netip.ParsePrefix(text)
		if err != nil {
			return document, fmt.Errorf("--cluster-cidr %q must be a range such as 10.244.0.0/16", text)
		}
		document.Cluster.PodCIDRs = append(document.Cluster.PodCIDRs, cidr)
	}
	if err := cloudconfig.ValidateCluster(document.Cluster, document.Routes); err != nil {
		return document, errors.New(strings.NewReplacer("cluster.id", "--cluster-id", "cluster.podCIDRs", "--cluster-cidr").Replace(err.Error()))
	}
	return document, nil
}

func (o *origin) configMapName() (name types.NamespacedName) {
	name.Namespace, name.Name, _ = strings.Cut(o.configMap, "/")
	return name
}

func validName(name types.NamespacedName) bool {
	return len(validation.IsDNS1123Label(name.Namespace)) == 0 && len(validation.IsDNS1123Subdomain(name.Name)) == 0
}
