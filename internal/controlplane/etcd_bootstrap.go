package controlplane

import (
	"strconv"

	corev1 "k8s.io/api/core/v1"
	coreac "k8s.io/client-go/applyconfigurations/core/v1"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

const (
	envInitialCluster = "ETCD_INITIAL_CLUSTER"
	envInitialState   = "ETCD_INITIAL_CLUSTER_STATE"
	envForceNew       = "ETCD_FORCE_NEW_CLUSTER"

	stateNew, stateExisting = "new", "existing"
	bootstrapFormat         = "1"
)

// EtcdBootstrap is what etcd's containers are told each time they start. It is no part of the pods' template, so
// that a change of members restarts nobody.
type EtcdBootstrap struct {
	// InitialCluster names the servers that may start without data. They found a cluster if Founding, and else join one.
	InitialCluster string
	Founding       bool
	// Alone has a server with data drop all other members.
	Alone bool
}

// Env returns b as etcd reads it.
func (b EtcdBootstrap) Env() map[string]string {
	state := stateExisting
	if b.Founding {
		state = stateNew
	}
	return map[string]string{envInitialCluster: b.InitialCluster, envInitialState: state, envForceNew: strconv.FormatBool(b.Alone)}
}

// EtcdBootstrapConfig returns the ConfigMap that holds b.
func (p Plane) EtcdBootstrapConfig(b EtcdBootstrap) *coreac.ConfigMapApplyConfiguration {
	return coreac.ConfigMap(p.EtcdBootstrapConfigMap(), p.Namespace).
		WithAnnotations(map[string]string{v1alpha1.AnnotationFormat: bootstrapFormat}).WithData(b.Env())
}

// EtcdJoiners returns the InitialCluster in config, or "" if that is one for founding.
func EtcdJoiners(config *corev1.ConfigMap) string {
	if config.Data[envInitialState] != stateExisting {
		return ""
	}
	return config.Data[envInitialCluster]
}

// etcdBootstrapEnv names each key, so that a container does not start without one: etcd's defaults found a cluster.
func (p Plane) etcdBootstrapEnv() (env []*coreac.EnvVarApplyConfiguration) {
	for _, name := range []string{envInitialCluster, envInitialState, envForceNew} {
		env = append(env, coreac.EnvVar().WithName(name).WithValueFrom(coreac.EnvVarSource().
			WithConfigMapKeyRef(coreac.ConfigMapKeySelector().WithName(p.EtcdBootstrapConfigMap()).WithKey(name))))
	}
	return env
}
