package cli_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kubenest-io/kubenest/internal/cli"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// everyCommand returns those that the help shows, by what is typed after "kosmosctl".
func everyCommand(t *testing.T) map[string]*cobra.Command {
	all := map[string]*cobra.Command{}
	var visit func(*cobra.Command)
	visit = func(cmd *cobra.Command) {
		if !cmd.Hidden {
			all[strings.TrimSpace(strings.TrimPrefix(cmd.CommandPath(), "kosmosctl"))] = cmd
			for _, child := range cmd.Commands() {
				visit(child)
			}
		}
	}
	if visit(cli.Commands()); len(all) < 50 {
		t.Fatalf("found only %d commands", len(all))
	}
	return all
}

func onlyHoldsOthers(cmd *cobra.Command) bool {
	return !cmd.HasParent() || cmd.HasSubCommands() && !cmd.HasAvailableLocalFlags()
}

func TestEveryCommandHasHelp(t *testing.T) {
	isolate(t)
	for line, cmd := range everyCommand(t) {
		contains(t, kosmosctl(t, line+" --help").exits(0), "Examples:")
		if cmd.Parent() == cmd.Root() && cmd.GroupID == "" {
			t.Errorf("%s is in none of the topics, so the reference would lack it", line)
		}
	}
}

func TestEveryListingTakesTheFormats(t *testing.T) {
	isolate(t)
	// A command that is new counts as a listing until it is named here.
	others := []string{
		"backup create", "backup delete", "backup key", "certs renew", "certs rotate-ca", "claim", "completion", "create vc", "delete claim", "delete vc",
		"export service", "get credential", "get kubeconfig", "image pull", "image push", "import service", "install", "join cluster", "join node", "join nodes",
		"join token", "logs", "migrate", "node exec", "node free", "node logs", "node release", "node reserve", "node shell", "restore", "roll", "scale vc",
		"sleep", "support-bundle", "token create", "token delete", "uninstall", "unjoin cluster", "unjoin node", "upgrade apply", "wake",
	}
	arguments := map[string]string{"get": "vc", "backup verify": "demo"}
	for line, cmd := range everyCommand(t) {
		if onlyHoldsOthers(cmd) || slices.Contains(others, line) {
			continue
		}
		t.Run(line, func(t *testing.T) {
			typed := line + " " + arguments[line]
			if strings.HasPrefix(cmd.Use, cmd.Name()+" NAME") {
				typed += "demo"
			}
			kosmosctl(t, typed+" -o sideways").exits(2, "sideways")
			for _, format := range []string{"json", "yaml", "wide"} {
				// It gets as far as looking for a host.
				if run := kosmosctl(t, typed, "-o", format); line == "version" {
					contains(t, run.exits(0, "no kubeconfig"), "dev")
				} else {
					run.exits(1, "no kubeconfig")
				}
			}
		})
	}
}

// freeText are the flags whose values are no names of things that exist. A command may stand before one.
var freeText = []string{
	"as", "as-group", "backup create name", "analysis cluster name", "bucket", "ca-cert-hash", "cni", "default-nic", "dst-image-repository", "endpoint",
	"field-selector", "global-cidr", "group", "host-selector", "image", "image-repository", "kubernetes-version", "label-columns", "max-size", "node-name",
	"pod-cidr", "prefix", "private-image-registry", "region", "request-timeout", "restore file", "selector", "service-cidr", "set", "since-time", "sort-by",
	"template", "token", "user", "version", "from-registry", "private-registry", "coredns-version", "platform", "username",
}

// suggestions returns what the shell would offer for the next word, or "FILE" for its own files.
func suggestions(t *testing.T, line string) []string {
	t.Helper()
	words := strings.Split(strings.TrimSpace(kosmosctl(t, "__complete "+line, "").exits(0)), "\n")
	if len(words) == 1 && words[0] == ":0" {
		return []string{"FILE"}
	}
	return words[:len(words)-1]
}

// testCompletion needs one object of each kind that has names.
func testCompletion(t *testing.T, h testHost) {
	h.create(t, machine("some-machine"), &corev1.Node{ObjectMeta: named("", "some-node")}, &corev1.Secret{ObjectMeta: named("default", "some-secret")},
		&corev1.Secret{ObjectMeta: named("kosmos-system", "pull-secret")}, &v1alpha1.Cluster{ObjectMeta: named("", "some-member"), Spec: v1alpha1.ClusterSpec{CredentialsSecret: "absent"}},
		&corev1.Pod{ObjectMeta: named("default", "some-pod"), Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "some-container", Image: "none"}}}},
		&corev1.PersistentVolumeClaim{ObjectMeta: named("default", "some-volume"), Spec: corev1.PersistentVolumeClaimSpec{
			AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
			Resources:   corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}},
		}},
		&v1alpha1.VirtualClusterBackup{ObjectMeta: named("default", "some-backup"), Spec: v1alpha1.VirtualClusterBackupSpec{VirtualCluster: "demo"}},
		&v1alpha1.VirtualClusterPool{ObjectMeta: named("default", "some-pool"), Spec: v1alpha1.VirtualClusterPoolSpec{Size: 1}},
		&v1alpha1.VirtualClusterClaim{ObjectMeta: named("default", "some-claim"), Spec: v1alpha1.VirtualClusterClaimSpec{Pool: v1alpha1.PoolReference{Name: "some-pool"}}},
		&v1alpha1.DataStore{ObjectMeta: named("", "some-store"), Spec: v1alpha1.DataStoreSpec{Endpoints: []v1alpha1.EtcdEndpoint{"https://etcd.test:2379"}, CredentialsSecret: "absent"}},
		&v1alpha1.CloudAccount{ObjectMeta: named("", "some-account"), Spec: v1alpha1.CloudAccountSpec{
			CredentialsSecret: "absent", CloudSettings: v1alpha1.CloudSettings{Alibaba: &v1alpha1.AlibabaAccount{Region: "cn-test", VPCID: "vpc-1", VSwitchID: "vsw-1"}},
		}})

	tried := map[string]bool{}
	for line, cmd := range everyCommand(t) {
		_, operands, _ := strings.Cut(cmd.Use, " ")
		if operands != "" && operands[0] != '-' && line != "create vc" {
			if offered := suggestions(t, line); len(offered) == 0 || offered[0] == "FILE" {
				t.Errorf("`%s` offers %q for %s", line, offered, operands)
			}
		}
		cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
			text := strings.HasPrefix(flag.Value.Type(), "string")
			if !text || flag.Hidden || tried[flag.Name+flag.Usage] || slices.Contains(freeText, flag.Name) || slices.Contains(freeText, line+" "+flag.Name) {
				return
			}
			tried[flag.Name+flag.Usage] = true
			if typed := strings.Replace(line, "logs", "logs some-pod", 1); len(suggestions(t, typed+" --"+flag.Name)) == 0 {
				t.Errorf("`%s --%s` offers nothing: give it a completion, or add it to freeText", line, flag.Name)
			}
		})
	}

	other := writeFile(t, "{contexts: [{name: elsewhere, context: {cluster: c}}]}")
	for line, want := range map[string]string{
		"create vc a --datastore": "some-store", "create vc a --cloud-account": "some-account", "migrate some-member --to": "some-member",
		"restore a --volume-claim": "some-volume", "restore a --key-secret": "some-secret", "restore a --key-file": "FILE",
		"install --image-pull-secret": "pull-secret", "check --src-node": "some-node", "claim": "default/some-pool",
		"get": "virtualclusterpools", "get nodes": "some-machine", "get nodes.v1.": "some-node", "get vcbackup": "some-backup", "get pvc": "some-volume",
		"get pods --cluster": "default/demo", "get nodes --cluster " + v1alpha1.RootCluster: "some-node", "logs some-pod": "some-container",
		"export service": "kubernetes", "join cluster --kubeconfig " + other + " --context": "elsewhere", "check --dst-kubeconfig " + other + " --dst-context": "elsewhere",
	} {
		if offered := suggestions(t, line); !slices.Contains(offered, want) {
			t.Errorf("`%s` offers %q, want %s", line, offered, want)
		}
	}
}
