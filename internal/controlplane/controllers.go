package controlplane

import (
	"maps"

	appsac "k8s.io/client-go/applyconfigurations/apps/v1"
	coreac "k8s.io/client-go/applyconfigurations/core/v1"

	"github.com/kubenest-io/kubenest/internal/pki"
	"github.com/kubenest-io/kubenest/internal/podspec"
	"github.com/kubenest-io/kubenest/internal/tenant"
)

const (
	controllerManagerPort = 10257
	schedulerPort         = 10259
)

// ControllerManagerDeployment returns kube-controller-manager.
func (p Plane) ControllerManagerDeployment() *appsac.DeploymentApplyConfiguration {
	keys := p.keyring("pki")
	flags := clientFlags(keys, pki.ControllerManager)
	maps.Copy(flags, podspec.Flags{
		"cluster-name":                     p.Name,
		"controllers":                      "*,bootstrapsigner,tokencleaner",
		"use-service-account-credentials":  "true",
		"service-account-private-key-file": keys.root(pki.TokenKeyFile),
		"root-ca-file":                     keys.control(pki.ClusterCA.Cert()),
		"cluster-signing-cert-file":        keys.signer(pki.ClusterCA),
		"cluster-signing-key-file":         keys.root(pki.ClusterCA.Key()),
		"cluster-signing-duration":         p.CertificateValidity.String(),
		"allocate-node-cidrs":              "true",
		"cluster-cidr":                     tenant.JoinRanges(p.Network.Pods),
		"service-cluster-ip-range":         tenant.JoinRanges(p.Network.Services),
		// Before any controller works, each needs an account and a token. At the default rate that takes five seconds.
		"kube-api-qps":   "100",
		"kube-api-burst": "200",
	})
	container := podspec.Container("kube-controller-manager", p.Images.ControllerManager, "kube-controller-manager").
		WithArgs(flags.Args()...).
		WithResources(podspec.Requests("20m", "64Mi"))
	podspec.Probed(container, https(controllerManagerPort, "/healthz"), https(controllerManagerPort, "/healthz"))
	return p.clientDeployment(tenant.PartControllerManager, p.ControllerManager.Replicas, container, keys)
}

// SchedulerDeployment returns kube-scheduler.
func (p Plane) SchedulerDeployment() *appsac.DeploymentApplyConfiguration {
	keys := p.keyring("pki")
	container := podspec.Container("kube-scheduler", p.Images.Scheduler, "kube-scheduler").
		WithArgs(clientFlags(keys, pki.Scheduler).Args()...).
		WithResources(podspec.Requests("10m", "32Mi"))
	podspec.Probed(container, https(schedulerPort, "/readyz"), https(schedulerPort, "/livez"))
	return p.clientDeployment(tenant.PartScheduler, p.Scheduler.Replicas, container, keys)
}

// clientFlags are those that the controller manager and the scheduler share.
func clientFlags(keys *keyring, identity pki.Name) podspec.Flags {
	kubeconfig := keys.control(identity.Kubeconfig())
	return podspec.Flags{
		"kubeconfig":                kubeconfig,
		"authentication-kubeconfig": kubeconfig,
		"authorization-kubeconfig":  kubeconfig,
		// With the CA at hand, starting while the API server is away is a wait instead of a crash loop.
		"client-ca-file":             keys.control(pki.ClusterCA.Cert()),
		"authentication-skip-lookup": "true",
		"leader-elect":               "true",
		"profiling":                  "false",
		"tls-min-version":            "VersionTLS13",
		// Otherwise each start makes up two RSA keys, for a certificate that nobody could verify either.
		"tls-cert-file":        keys.control(identity.Cert()),
		"tls-private-key-file": keys.control(identity.Key()),
	}
}

func (p Plane) clientDeployment(part tenant.Part, replicas int32, container *coreac.ContainerApplyConfiguration, keys *keyring) *appsac.DeploymentApplyConfiguration {
	// Go lets a heap double, although most of these is caches that stay. No request waits for their collector.
	container.WithEnv(coreac.EnvVar().WithName(podspec.HeadroomVariable).WithValue("25"))
	pod := p.pod(part).WithContainers(container.WithVolumeMounts(keys.mount())).WithVolumes(keys.asVolume())
	return p.deployment(part, replicas, keys.checksum(), pod)
}
