package cli_test

import (
	"os"
	"regexp"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubenest-io/kubenest/internal/addons"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

func TestTokens(t *testing.T) {
	h := startHost(t)
	kosmosctl(t, "token create demo").exits(1, "there is no VirtualCluster demo")
	h.create(t, cluster("default", "demo"))
	kosmosctl(t, "token create demo").exits(1, "not up yet")
	kosmosctl(t, "token create demo --ttl 25h").exits(2, "at most 24h")
	kosmosctl(t, "token delete demo ../x").exits(2, "ID")

	// The host stands in for the tenant. Using the plugin or the file would fail every request.
	file, err := clientcmd.LoadFromFile(os.Getenv("KUBECONFIG"))
	must(t, err)
	user := file.AuthInfos[file.Contexts[file.CurrentContext].AuthInfo]
	user.Exec, user.TokenFile = &clientcmdapi.ExecConfig{Command: "absent"}, "absent"
	kubeconfig, err := clientcmd.Write(*file)
	must(t, err)
	h.create(t, &corev1.Secret{ObjectMeta: named("default", v1alpha1.AdminConfigSecret("demo")), Data: map[string][]byte{v1alpha1.KubeconfigKey: kubeconfig}})

	start := time.Now().Truncate(time.Second)
	create := kosmosctl(t, "token create demo --ttl 10m")
	line := create.exits(0, "pod network")
	parts := regexp.MustCompile(`^kubeadm join 127\.0\.0\.1:\d+ --token ([a-z0-9]{6})\.([a-z0-9]{16}) --discovery-token-ca-cert-hash sha256:[0-9a-f]{64}\n$`).FindStringSubmatch(line)
	if parts == nil {
		t.Fatalf("stdout is %q", line)
	}
	id, secret := parts[1], parts[2]
	stored := fetch(t, h, &corev1.Secret{ObjectMeta: named("kube-system", "bootstrap-token-"+id)}).Data
	expiry, err := time.Parse(time.RFC3339, string(stored["expiration"]))
	must(t, err)
	if issued := expiry.Add(-10 * time.Minute); issued.Before(start) || issued.After(time.Now()) ||
		string(stored["token-secret"]) != secret || string(stored["auth-extra-groups"]) != addons.BootstrapGroup {
		t.Errorf("the Secret holds %s", stored)
	}

	listing := kosmosctl(t, "token list demo").exits(0)
	contains(t, listing, id, string(stored["expiration"]))
	wide, structured := kosmosctl(t, "token list demo -o wide").exits(0), kosmosctl(t, "token list demo -o yaml").exits(0)
	contains(t, wide, addons.BootstrapGroup)
	contains(t, structured, "tokens:", id, "expiryTime:", "- "+addons.BootstrapGroup)
	lacks(t, listing, addons.BootstrapGroup)
	lacks(t, listing+wide+structured+create.stderr.String(), secret)
	contains(t, kosmosctl(t, "__complete token delete demo", "").exits(0), id+"\n")
	lacks(t, kosmosctl(t, "token delete demo", id+"."+secret).exits(0), secret)
	kosmosctl(t, "token delete demo", id).exits(1, "has no token")
}
