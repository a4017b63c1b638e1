package controlplane

import (
	"encoding/json"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	coreac "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/pki"
	"github.com/kubenest-io/kubenest/internal/revision"
	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/internal/tenant/tenanttest"
)

const nodePort = "kubeInKubeConfig: {apiServerServiceType: nodePort}"

const (
	auth = `authentication: {jwt: [{issuer: {url: "https://id.test", audiences: [a]}, claimMappings: {username: {claim: sub, prefix: ""}}}]},
		authorization: {webhooks: [{name: w, url: "https://w.test", failurePolicy: Deny}]}`
	everySetting = `controlPlane: {featureGates: {A: true}, placement: {nodeSelector: {a: b}, tolerations: [{key: a}, {key: b, operator: Exists}]},
		patches: [{target: kube-apiserver, patch: "spec: {containers: [{name: kube-apiserver, env: [{name: GOGC, value: '70'}], resources: {limits: {memory: 1.5Gi}}}]}"}],
		apiServer: {` + auth + `, admission: {podSecurity: {enforce: baseline}}, audit: {webhook: {url: "https://a.test"}}, tracing: {endpoint: "t.test:4317"}}}`
)

var (
	now       = time.Now()
	rootFiles = sync.OnceValues(func() (pki.Files, error) { return pki.NewRootFiles(now) })
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// issued returns p with the certificates that the operator would give it next.
func issued(t *testing.T, p Plane, at time.Time) Plane {
	t.Helper()
	files, err := rootFiles()
	must(t, err)
	roots, err := pki.ParseRoots(files)
	must(t, err)
	p.Credentials, err = roots.Ensure(p.Tenant, p.Access, p.Credentials.Control, p.Credentials.Etcd, at)
	must(t, err)
	return p
}

func newPlane(t *testing.T, name, spec string) Plane {
	t.Helper()
	return issued(t, Plane{Tenant: tenanttest.New(t, name, spec), Access: tenanttest.Access(), Credentials: &pki.Credentials{}}, now)
}

func configurations(t *testing.T, p Plane) []runtime.ApplyConfiguration {
	t.Helper()
	egress, apiServer, err := p.APIServerObjects()
	must(t, err)
	auth, err := p.AuthFiles(nil)
	must(t, err)
	etcd, controllers, scheduler := p.EtcdStatefulSet(), p.ControllerManagerDeployment(), p.SchedulerDeployment()
	all := []runtime.ApplyConfiguration{etcd, egress, auth, apiServer, controllers, scheduler}
	for part, template := range map[tenant.Part]*coreac.PodTemplateSpecApplyConfiguration{
		tenant.PartEtcd: etcd.Spec.Template, tenant.PartAPIServer: apiServer.Spec.Template,
		tenant.PartControllerManager: controllers.Spec.Template, tenant.PartScheduler: scheduler.Spec.Template,
	} {
		settings, err := revision.Wanted(p.Tenant, part, nil)
		must(t, err)
		revised, err := settings.Over(template)
		must(t, err)
		*template = *revised
		for _, secret := range settings.Secrets() {
			all = append(all, secret)
		}
	}
	all = append(all, p.EtcdBootstrapConfig(EtcdBootstrap{}), p.Budget(tenant.PartEtcd, 2))
	if p.DNSOnHost {
		config, dns := p.DNSObjects()
		all = append(all, config, dns)
	}
	for _, service := range Services(p.Tenant) {
		all = append(all, service)
	}
	for _, secret := range p.Secrets() {
		all = append(all, secret)
	}
	return all
}

// objects returns the whole control plane by kind and name.
func objects(t *testing.T, p Plane) map[string]client.Object {
	t.Helper()
	all := map[string]client.Object{}
	for _, configuration := range configurations(t, p) {
		text, err := json.Marshal(configuration)
		must(t, err)
		decoded, kind, err := scheme.Codecs.UniversalDeserializer().Decode(text, nil, nil)
		must(t, err)
		object := decoded.(client.Object)
		all[kind.Kind+"/"+object.GetName()] = object
	}
	return all
}

// pods returns the pod templates by workload.
func pods(t *testing.T, p Plane) map[string]corev1.PodTemplateSpec {
	t.Helper()
	templates := map[string]corev1.PodTemplateSpec{}
	for _, object := range objects(t, p) {
		switch workload := object.(type) {
		case *appsv1.Deployment:
			templates[workload.Name] = workload.Spec.Template
		case *appsv1.StatefulSet:
			templates[workload.Name] = workload.Spec.Template
		}
	}
	return templates
}

func TestEqualInputGivesEqualObjects(t *testing.T) {
	p := newPlane(t, "t1", "")
	for range 5 {
		if diff := cmp.Diff(objects(t, p), objects(t, p)); diff != "" {
			t.Fatal(diff)
		}
	}
}

func TestTenantsShareANamespace(t *testing.T) {
	one, ten := newPlane(t, "t1", nodePort), newPlane(t, "t10", nodePort)
	theirs, everyPod := objects(t, ten), pods(t, one)
	maps.Copy(everyPod, pods(t, ten))
	for name, object := range objects(t, one) {
		if theirs[name] != nil {
			t.Errorf("both have %s", name)
		}
		var selector labels.Set
		switch object := object.(type) {
		case *corev1.Service:
			selector = object.Spec.Selector
		case *appsv1.Deployment:
			selector = object.Spec.Selector.MatchLabels
		case *appsv1.StatefulSet:
			selector = object.Spec.Selector.MatchLabels
			if owner, _ := TenantOfClaim(object.Spec.VolumeClaimTemplates[0].Name + "-" + object.Name + "-0"); owner != "t1" {
				t.Errorf("the claim of %s belongs to %q", name, owner)
			}
		default:
			continue
		}
		selected := slices.DeleteFunc(slices.Collect(maps.Keys(everyPod)), func(workload string) bool {
			return !selector.AsSelector().Matches(labels.Set(everyPod[workload].Labels))
		})
		if len(selected) != 1 || !strings.HasPrefix(selected[0], "t1-") {
			t.Errorf("%s selects the pods of %v", name, selected)
		}
	}
}

// mountedFiles returns the content of each file that container is given, by path.
func mountedFiles(p Plane, all map[string]client.Object, pod corev1.PodSpec, container corev1.Container) map[string]string {
	files := map[string]string{}
	for _, mount := range container.VolumeMounts {
		for _, volume := range pod.Volumes {
			switch {
			case volume.Name != mount.Name:
			case volume.ConfigMap != nil:
				for file, content := range all["ConfigMap/"+volume.ConfigMap.Name].(*corev1.ConfigMap).Data {
					files[path.Join(mount.MountPath, file)] = content
				}
			case volume.Secret != nil:
				for file, content := range all["Secret/"+volume.Secret.SecretName].(*corev1.Secret).Data {
					files[path.Join(mount.MountPath, file)] = string(content)
					files[path.Join(mount.MountPath, "..data", file)] = string(content) // Where the kubelet keeps it.
				}
			case volume.Projected != nil:
				for _, source := range volume.Projected.Sources {
					data := p.Credentials.Roots
					if source.Secret.Name != p.RootSecret() {
						data = all["Secret/"+source.Secret.Name].(*corev1.Secret).Data
					}
					for _, item := range source.Secret.Items {
						files[path.Join(mount.MountPath, item.Path)] = string(data[item.Key])
					}
				}
			}
		}
	}
	return files
}

func TestContainersGetTheFilesTheyNameAndNoOtherKeys(t *testing.T) {
	filePath := regexp.MustCompile(`/etc/(kubernetes|coredns)/[\w./-]+`)
	for mode, tunnelKeys := range map[string][2]string{"tcp": {"proxy-client.key ", "proxy-frontend.key "}, "uds": {}} {
		p := newPlane(t, "t1", "kubeInKubeConfig: {anpMode: "+mode+"}, "+everySetting)
		secrets := map[string]string{}
		for _, pod := range pods(t, p) {
			for _, container := range pod.Spec.Containers {
				files := mountedFiles(p, objects(t, p), pod.Spec, container)
				named := filePath.FindAllString(strings.Join(slices.AppendSeq(container.Args, maps.Values(files)), " "), -1)
				for _, file := range named {
					if files[file] == "" {
						t.Errorf("%s: %s names %s, which is missing or empty", mode, container.Name, file)
					}
				}
				var private []string
				for _, file := range slices.Sorted(maps.Keys(files)) {
					if slices.Contains([]string{".key", ".conf", ".json"}, path.Ext(file)) && path.Dir(file) == keyringDir {
						private = append(private, path.Base(file))
					}
				}
				secrets[container.Name] = strings.Join(private, " ")
			}
		}
		want := map[string]string{
			"etcd":                          "etcd-peer.key etcd-server.key",
			"kube-apiserver":                "apiserver-kubelet-client.key apiserver.key encryption.json etcd-client.key front-proxy-client.key " + tunnelKeys[0] + "sa.key",
			"konnectivity-server-container": tunnelKeys[1] + "proxy-reviewer.conf proxy-server.key",
			"kube-controller-manager":       "ca.key controller-manager.conf controller-manager.key sa.key",
			"kube-scheduler":                "scheduler.conf scheduler.key",
			"coredns":                       "coredns.conf",
		}
		if diff := cmp.Diff(want, secrets); diff != "" {
			t.Errorf("%s (-want +got):\n%s", mode, diff)
		}
	}
}

func TestExtraArgsReplaceKeepOrderAndStayText(t *testing.T) {
	const extra = `{extraArgs: ["--vmodule=a: b, #c", "--profiling=true", "--disabled-metrics=$(POD_IP) 'x'"]}`
	all := pods(t, newPlane(t, "t1", "controlPlane: {apiServer: "+extra+", controllerManager: "+extra+", scheduler: "+extra+"}"))
	want := []string{"--vmodule=a: b, #c", "--profiling=true", "--disabled-metrics=$$(POD_IP) 'x'"}
	for _, workload := range []string{"t1-apiserver", "t1-kube-controller-manager", "t1-virtualcluster-scheduler"} {
		if args := all[workload].Spec.Containers[0].Args; !slices.Equal(args[len(args)-len(want):], want) || slices.Contains(args, "--profiling=false") {
			t.Errorf("%s has %q", workload, args)
		}
	}
}

func TestAChangeRollsOnlyWhatItConcerns(t *testing.T) {
	before := newPlane(t, "t1", "")
	wantRolled := func(change string, after Plane, want string) {
		t.Helper()
		old, current := pods(t, before), pods(t, after)
		rolled := slices.DeleteFunc(slices.Sorted(maps.Keys(current)), func(name string) bool { return cmp.Equal(old[name], current[name]) })
		if got := strings.Join(rolled, " "); got != want {
			t.Errorf("%s rolls %q, want %q", change, got, want)
		}
	}
	for spec, want := range map[string]string{
		"promotePolicies: [{nodeCount: 3}], returnPolicy: Hold":                                           "",
		"datastore: {replicas: 5}":                                                                        "",
		"datastore: {quota: 100Mi}":                                                                       "t1-etcd",
		"kubeProxy: {mode: nftables}":                                                                     "",
		"kubeInKubeConfig: {useTenantDNS: true}":                                                          "",
		"controlPlane: {scheduler: {replicas: 3}}":                                                        "",
		"controlPlane: {scheduler: {extraArgs: [--v=2]}}":                                                 "t1-virtualcluster-scheduler",
		"controlPlane: {apiServer: {" + auth + "}}":                                                       "",
		"controlPlane: {apiServer: {audit: {stdout: true}}}":                                              "t1-apiserver",
		"controlPlane: {featureGates: {A: true}}":                                                         "t1-apiserver t1-kube-controller-manager t1-virtualcluster-scheduler",
		"controlPlane: {patches: [{target: etcd, patch: 'metadata: {labels: {custom.kosmos.io/a: b}}'}]}": "t1-etcd",
		"externalIP: a.test":                                                                              "t1-apiserver",
		"kubeInKubeConfig: {anpMode: uds}":                                                                "t1-apiserver",
		nodePort:                                                                                          "t1-apiserver",
		"images: {etcdVersion: v3}":                                                                       "t1-etcd",
		"kubernetesVersion: v1.34.9":                                                                      "t1-apiserver t1-kube-controller-manager t1-virtualcluster-scheduler",
	} {
		after := before
		after.Tenant = tenanttest.New(t, "t1", spec)
		// An edit keeps the size that was pinned, where a new tenant's would follow its machines.
		after.Etcd.Size = before.Etcd.Size
		wantRolled(spec, issued(t, after, now.Add(time.Hour)), want)
	}
	wantRolled("renewal", issued(t, before, before.Credentials.Due), "t1-apiserver t1-coredns t1-kube-controller-manager t1-virtualcluster-scheduler")
}
