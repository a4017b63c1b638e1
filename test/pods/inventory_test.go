package pods

import (
	"net/netip"
	"path"
	"strings"
	"testing"
	"time"

	"helm.sh/helm/v4/pkg/chart/common"
	chartutil "helm.sh/helm/v4/pkg/chart/common/util"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"helm.sh/helm/v4/pkg/engine"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	appsac "k8s.io/client-go/applyconfigurations/apps/v1"
	"sigs.k8s.io/yaml"

	"github.com/kubenest-io/kubenest/deploy"
	"github.com/kubenest-io/kubenest/internal/addons"
	"github.com/kubenest-io/kubenest/internal/backupjob"
	"github.com/kubenest-io/kubenest/internal/controlplane"
	"github.com/kubenest-io/kubenest/internal/migration"
	"github.com/kubenest-io/kubenest/internal/pki"
	"github.com/kubenest-io/kubenest/internal/restorejob"
	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/internal/tenant/tenanttest"
	"github.com/kubenest-io/kubenest/internal/upgrade"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

const (
	operatorNamespace = "kosmos-system"
	operatorName      = "virtual-cluster-operator"
	tag               = "v9"
	nodePort          = "kubeInKubeConfig: {apiServerServiceType: nodePort}"
)

// inventory holds pods by what they are.
type inventory map[string]corev1.PodTemplateSpec

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// ofChart returns the pods of the chart with every module on, on a host of the tenants' default version.
func ofChart(t *testing.T) inventory {
	t.Helper()
	chart := must(loader.Load("../../deploy/chart"))(t)
	values := must(loader.LoadValues(strings.NewReader(`{image: {tag: ` + tag + `}, clusterTree: {enabled: true}, clusterLink: {enabled: true},
		scheduler: {enabled: true}, hostCloudController: {account: a, clusterID: host}}`)))(t)
	capabilities := common.DefaultCapabilities.Copy()
	capabilities.KubeVersion = *must(common.ParseKubeVersion(tenanttest.New(t, "any", "").Version))(t)
	scope := must(chartutil.ToRenderValues(chart, values, common.ReleaseOptions{Namespace: operatorNamespace}, capabilities))(t)
	found := inventory{}
	for name, file := range must(engine.Engine{}.RenderWithContext(t.Context(), chart, scope))(t) {
		for document := range strings.SplitSeq(file, "\n---\n") {
			if path.Base(name) != "crds.yaml" && strings.Contains(document, " containers:") {
				found.addWorkload(t, []byte(document))
			}
		}
	}
	return found
}

// addWorkload takes any kind that has a spec.template.
func (i inventory) addWorkload(t *testing.T, manifest []byte) {
	t.Helper()
	var workload appsv1.Deployment
	if err := yaml.Unmarshal(manifest, &workload); err != nil || len(workload.Spec.Template.Spec.Containers) == 0 {
		t.Fatalf("%s has no pod: %v", workload.Name, err)
	}
	i[workload.Name] = workload.Spec.Template
}

func ofInstaller(t *testing.T) inventory {
	t.Helper()
	found := inventory{}
	found.addWorkload(t, deploy.Installer)
	return found
}

// operatorFlag returns what the chart tells the operator.
func operatorFlag(t *testing.T, chart inventory, name string) string {
	t.Helper()
	for _, arg := range chart[operatorName].Spec.Containers[0].Args {
		if value, found := strings.CutPrefix(arg, "--"+name+"="); found {
			return value
		}
	}
	t.Fatalf("the operator gets no --%s", name)
	return ""
}

func newPlane(t *testing.T, name, spec string) controlplane.Plane {
	t.Helper()
	plane := controlplane.Plane{Tenant: tenanttest.New(t, name, spec), Access: tenanttest.Access()}
	plane.Tree = true
	roots := must(pki.ParseRoots(must(pki.NewRootFiles(time.Now()))(t)))(t)
	plane.Credentials = must(roots.Ensure(plane.Tenant, plane.Access, nil, nil, time.Now()))(t)
	return plane
}

// ofControlPlane returns the pods that run for a tenant in the host.
func ofControlPlane(t *testing.T, chart inventory, plane controlplane.Plane) inventory {
	t.Helper()
	_, apiServer, err := plane.APIServerObjects()
	must(apiServer, err)(t)
	_, tree, err := plane.TreeObjects(controlplane.Tree{Image: operatorFlag(t, chart, "clustertree-image"), APIServer: apiServer.Spec.Template})
	must(tree, err)(t)
	_, dns := plane.DNSObjects()
	_, cloud := plane.CloudControllerObjects(controlplane.CloudController{Namespace: operatorNamespace, Image: operatorFlag(t, chart, "cloud-controller-image")})
	etcd := plane.EtcdStatefulSet().Spec.Template
	scout := must(plane.EtcdScout(etcd))(t)
	server := Of(t, apiServer.Spec.Template)
	return inventory{
		"apiserver": server, "etcd": Of(t, etcd), "scout": {ObjectMeta: scout.ObjectMeta, Spec: scout.Spec},
		"controller manager": Of(t, plane.ControllerManagerDeployment().Spec.Template), "scheduler": Of(t, plane.SchedulerDeployment().Spec.Template),
		"DNS": Of(t, dns.Spec.Template), "tree": Of(t, tree.Spec.Template), "cloud controller": Of(t, cloud.Spec.Template),
		"trial": upgrade.Trial(plane.Names, []upgrade.Program{{Pod: server.Spec, Image: plane.ComingImages.APIServer}}, "").Spec.Template,
	}
}

// ofJobs returns the pods that back a tenant up, restore it and move it.
func ofJobs(t *testing.T, chart inventory, plane controlplane.Plane) inventory {
	t.Helper()
	image, cluster := operatorFlag(t, chart, "backup-image"), tenanttest.Cluster(t, plane.Name, "")
	location := v1alpha1.BackupLocation{Storage: v1alpha1.BackupStorage{Volume: &v1alpha1.VolumeStorage{ClaimName: "backups"}}}
	cluster.Status.Restore, cluster.Status.Migration = &v1alpha1.RestoreRecord{}, &v1alpha1.MigrationRecord{}
	cluster.Status.Restore.Source.Location = location
	take, shared := backupjob.NewPod(image, backupjob.SiteOf(cluster)), plane
	take.Spec.WithContainers(take.Take(cluster, location, "cluster"))
	shared.Tenant = new(*plane.Tenant)
	shared.Store = tenant.Store{Name: "shared"}
	pod := func(job *batchv1.Job, err error) corev1.PodTemplateSpec { return must(job, err)(t).Spec.Template }
	return inventory{
		"backup":         pod(take.Job(metav1.ObjectMeta{}, cluster.Name, time.Hour)),
		"verification":   pod(restorejob.Verification{Image: image, Location: location}.Job(&v1alpha1.VirtualClusterRestore{})),
		"restore":        pod(restorejob.Replace(image, cluster, plane, time.Now())),
		"shared restore": pod(restorejob.Replace(image, cluster, shared, time.Now())),
		"move":           pod(migration.Job(image, cluster, plane)),
		"shared move":    pod(migration.Job(image, cluster, shared)),
	}
}

// ofAddons returns the pods inside a tenant that has every add-on.
func ofAddons(t *testing.T) inventory {
	t.Helper()
	owner, access := tenanttest.New(t, "full", "kubeInKubeConfig: {useTenantDNS: true, useNodeLocalDNS: true}"), tenanttest.Access()
	access.VIP = netip.MustParseAddr("192.0.2.100")
	found := inventory{}
	for _, object := range append(must(addons.Objects(owner, access))(t), addons.Keepalived(owner, access, nil)...) {
		switch workload := object.(type) {
		case *appsac.DaemonSetApplyConfiguration:
			found[*workload.Name] = Of(t, workload.Spec.Template)
		case *appsac.DeploymentApplyConfiguration:
			found[*workload.Name] = Of(t, workload.Spec.Template)
		}
	}
	return found
}
