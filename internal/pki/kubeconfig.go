package pki

import (
	clientcmdv1 "k8s.io/client-go/tools/clientcmd/api/v1"
	"sigs.k8s.io/yaml"

	"github.com/kubenest-io/kubenest/internal/tenant"
)

func (c *Credentials) addKubeconfigs(t *tenant.Tenant, access tenant.Access) error {
	// The name holds the namespace too, so that the kubeconfigs of all tenants can be merged.
	name := t.Name + "." + t.Namespace
	kubeconfig := func(identity Name, server string) ([]byte, error) {
		pair := c.Control.Pair(identity)
		return Kubeconfig(name, string(identity),
			clientcmdv1.Cluster{Server: server, CertificateAuthorityData: c.Control[ClusterCA.Cert()]},
			clientcmdv1.AuthInfo{ClientCertificateData: pair.Cert, ClientKeyData: pair.Key})
	}
	clients := []Name{ControllerManager, Scheduler, TunnelReviewer, DNS}
	if t.Cloud.Used() {
		clients = append(clients, CloudController)
	}
	if t.Tree {
		clients = append(clients, Tree)
	}
	var err error
	for _, identity := range clients {
		if c.Control[identity.Kubeconfig()], err = kubeconfig(identity, access.InternalURL()); err != nil {
			return err
		}
	}
	if c.AdminKubeconfig, err = kubeconfig(Admin, access.URL()); err != nil {
		return err
	}
	c.InternalKubeconfig, err = kubeconfig(Admin, access.InternalURL())
	return err
}

// Kubeconfig writes a kubeconfig with one cluster, one user and one context.
func Kubeconfig(clusterName, userName string, cluster clientcmdv1.Cluster, user clientcmdv1.AuthInfo) ([]byte, error) {
	userName += "@" + clusterName
	return yaml.Marshal(clientcmdv1.Config{
		APIVersion:     "v1",
		Kind:           "Config",
		Clusters:       []clientcmdv1.NamedCluster{{Name: clusterName, Cluster: cluster}},
		AuthInfos:      []clientcmdv1.NamedAuthInfo{{Name: userName, AuthInfo: user}},
		Contexts:       []clientcmdv1.NamedContext{{Name: userName, Context: clientcmdv1.Context{Cluster: clusterName, AuthInfo: userName}}},
		CurrentContext: userName,
	})
}
