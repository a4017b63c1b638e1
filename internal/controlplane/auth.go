package controlplane

import (
	coreac "k8s.io/client-go/applyconfigurations/core/v1"

	"github.com/kubenest-io/kubenest/internal/apiconfig"
	"github.com/kubenest-io/kubenest/internal/pki"
	"github.com/kubenest-io/kubenest/internal/podspec"
)

const (
	authDir = "/etc/kubernetes/auth"
	// The kubelet swaps this link at once, and only then links new files into authDir. An API server that misses a
	// file in between does not try that configuration again.
	currentAuthDir = authDir + "/..data"
	issuerFlag     = "service-account-issuer"
)

// ownUsers are those of a control plane's components. A kubelet asks about KubeletClientUser before it serves logs or exec.
var ownUsers = []string{
	"system:kube-controller-manager", "system:kube-scheduler",
	pki.TunnelUser, pki.DNSUser, pki.KubeletClientUser, pki.CloudControllerUser, pki.TreeUser,
}

func (p Plane) tokenIssuer() string { return "https://kubernetes.default.svc." + p.Network.DNSDomain }

// AuthFiles returns the Secret with the API server's authentication and authorization. Every API server gets both
// files, and no pod's checksum covers them, so that even the first issuer or webhook needs no restart.
func (p Plane) AuthFiles(secrets apiconfig.Secrets) (*coreac.SecretApplyConfiguration, error) {
	settings := p.Settings.APIServer
	authorizer := apiconfig.Authorizer{KubernetesVersion: p.Versions.OldestAPIServer(), Dir: currentAuthDir, Secrets: secrets, OwnUsers: ownUsers}
	files, err := authorizer.Files(settings.Authorization)
	if err != nil {
		return nil, err
	}
	issuers := append([]string{p.tokenIssuer()}, podspec.FlagValues(settings.ExtraArgs, issuerFlag)...)
	if files[apiconfig.AuthenticationFile], err = apiconfig.Authentication(settings.Authentication, p.Versions.OldestAPIServer(), issuers); err != nil {
		return nil, err
	}
	return coreac.Secret(p.AuthSecret(), p.Namespace).WithData(files), nil
}
