package live

import (
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	cloudproviderapi "k8s.io/cloud-provider/api"

	"github.com/kubenest-io/kubenest/internal/cloud"
	"github.com/kubenest-io/kubenest/internal/cloudconfig"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

type openedDriver struct {
	cloud.Driver
	config cloud.Config
}

func TestOnlyNewSettingsMakeANewDriver(t *testing.T) {
	opened, announced := 0, 0
	config := New(func(c cloud.Config) (cloud.Driver, error) {
		if c.Settings.CertificateAuthority == "bad" {
			return nil, errors.New("no certificate")
		}
		opened++
		return &openedDriver{config: c}, nil
	})
	config.OnChange(func() { announced++ })
	document := cloudconfig.Document{Cluster: cloud.Cluster{ID: "a"}}
	check := func(after, want string) {
		t.Helper()
		state := config.State()
		key := state.Driver.(*openedDriver).config.Credentials().Get("key")
		if got := fmt.Sprintf("opened=%d announced=%d key=%s machines=%d ca=%s", opened, announced, key, len(state.Machines), state.Account.CertificateAuthority); got != want {
			t.Errorf("after %s:\n got %s\nwant %s", after, got, want)
		}
	}

	config.SetDocument(document)
	if config.Reject(errors.New("no Secret")); config.Ready() == nil || !strings.Contains(config.Ready().Error(), "no Secret") {
		t.Errorf("without credentials it says %v", config.Ready())
	}
	config.SetCredentials(cloud.Credentials{"key": []byte("1")})
	<-config.Loaded()
	config.SetDocument(document)
	config.SetCredentials(cloud.Credentials{"key": []byte("1")})
	check("the same again", "opened=1 announced=1 key=1 machines=0 ca=")

	config.SetCredentials(cloud.Credentials{"key": []byte("2")})
	check("new credentials", "opened=1 announced=2 key=2 machines=0 ca=")
	document.Machines = []cloud.Machine{{Name: "n1"}}
	config.SetDocument(document)
	check("a new machine", "opened=1 announced=3 key=2 machines=1 ca=")
	document.Account.CertificateAuthority = "new"
	config.SetDocument(document)
	check("new settings", "opened=2 announced=4 key=2 machines=1 ca=new")

	document.Account.CertificateAuthority = "bad"
	config.SetDocument(document)
	document.Account.CertificateAuthority, document.Cluster.ID = "newer", "b"
	config.SetDocument(document)
	check("bad settings and another id", "opened=2 announced=4 key=2 machines=1 ca=new")
	if err := config.Ready(); err != nil {
		t.Errorf("with the old configuration in force it says %v", err)
	}
}

func TestOnlyTheHostsNodesAreBelieved(t *testing.T) {
	node := func(name string) *corev1.Node {
		return &corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: map[string]string{cloudproviderapi.AnnotationAlphaProvidedIPAddr: "10.0.0.8,fd00::8"}},
			Spec:       corev1.NodeSpec{ProviderID: "claimed"},
			Status: corev1.NodeStatus{Addresses: []corev1.NodeAddress{
				{Type: corev1.NodeExternalIP, Address: "203.0.113.9"}, {Type: corev1.NodeInternalIP, Address: "10.0.0.9"},
			}},
		}
	}
	host := NewState(cloudconfig.Document{}, nil)
	tenant := NewState(cloudconfig.Document{
		Cluster:  cloud.Cluster{Allowance: &v1alpha1.CloudAllowance{}},
		Machines: []cloud.Machine{{Name: "lent", Addresses: []netip.Addr{netip.MustParseAddr("10.0.0.1")}}},
	}, nil)
	for want, got := range map[string]string{
		"{any claimed [10.0.0.9 fd00::8]} true": fmt.Sprint(host.Machine(node("any"))),
		"{lent  [10.0.0.1]} true":               fmt.Sprint(tenant.Machine(node("lent"))),
		"{other  []} false":                     fmt.Sprint(tenant.Machine(node("other"))),
	} {
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
