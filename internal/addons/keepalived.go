package addons

import (
	_ "embed"
	"fmt"
	"net/netip"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	coreac "k8s.io/client-go/applyconfigurations/core/v1"

	"github.com/kubenest-io/kubenest/internal/checksum"
	"github.com/kubenest-io/kubenest/internal/podspec"
	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

const (
	keepalivedName = "keepalived"
	keepalivedDir  = "/etc/kubenest-vip"
	// The scripts share a ConfigMap with a file for each Node, and no Node's name starts like these.
	startScript, checkScript = "_start.sh", "_check.sh"
)

//go:embed keepalived.sh
var keepalivedStart string

// Holder is a Node that may hold the tenant's virtual IP.
type Holder struct {
	Node string
	// Address is the Node's, in the family of the virtual IP.
	Address netip.Addr
}

// Keepalived returns what keeps the virtual IP on one of holders, and on the first while that is well.
func Keepalived(t *tenant.Tenant, access tenant.Access, holders []Holder) []runtime.ApplyConfiguration {
	if !access.VIP.IsValid() || t.Supplied.Keepalived {
		return nil
	}
	// It is kube-proxy that passes connections on, so a machine without it must let go.
	check := fmt.Sprintf("exec wget -q -O /dev/null http://127.0.0.1:%d/livez\n", proxyHealthPort)
	if t.Supplied.KubeProxy {
		check = "exit 0\n"
	}
	files := map[string]string{startScript: keepalivedStart, checkScript: check}
	for i, holder := range holders {
		files[holder.Node] = keepalivedConfig(access.VIP, holders, i)
	}

	container := podspec.Container(keepalivedName, t.Images.Keepalived, "sh", "NET_ADMIN", "NET_RAW", "NET_BROADCAST", "SETUID", "SETGID").
		WithArgs(keepalivedDir+"/"+startScript).
		WithEnv(podspec.FieldEnv("NODE_NAME", "spec.nodeName")).
		WithResources(podspec.Requests("5m", "16Mi")).
		WithVolumeMounts(podspec.Mount("config", keepalivedDir), coreac.VolumeMount().WithName("run").WithMountPath("/run"))
	pod := asRoot().WithContainers(container).WithVolumes(podspec.ConfigMapVolume("config", keepalivedName),
		coreac.Volume().WithName("run").WithEmptyDir(coreac.EmptyDirVolumeSource().WithMedium(corev1.StorageMediumMemory)))
	daemonSet := onEveryMachine(keepalivedName, pod.WithNodeSelector(map[string]string{v1alpha1.LabelKeepalivedNode: "true"}))
	daemonSet.Spec.Template.WithAnnotations(map[string]string{podspec.ChecksumAnnotation: checksum.OfFiles(files)})
	return []runtime.ApplyConfiguration{
		coreac.ServiceAccount(keepalivedName, namespace), coreac.ConfigMap(keepalivedName, namespace).WithData(files), daemonSet,
	}
}

// keepalivedConfig uses unicast, so that it cannot disturb the network's own routers or another tenant.
func keepalivedConfig(vip netip.Addr, holders []Holder, self int) string {
	var peers []string
	for i, holder := range holders {
		if i != self {
			peers = append(peers, holder.Address.String())
		}
	}
	if len(peers) == 0 {
		peers = []string{nowhere(vip)}
	}
	bytes := vip.AsSlice()
	return fmt.Sprintf(`global_defs {
    vrrp_version 3
    script_user root
    enable_script_security
}
vrrp_script proxy {
    script "/bin/sh %s/%s"
    interval 1
    timeout 3
    fall 3
    rise 1
}
vrrp_instance api {
    interface $INTERFACE
    virtual_router_id %d
    priority %d
    advert_int 1
    unicast_src_ip %s
    unicast_peer {
        %s
    }
    virtual_ipaddress {
        %s
    }
    track_script {
        proxy
    }
}
`, keepalivedDir, checkScript, int(bytes[len(bytes)-1])%255+1, 150-25*self, holders[self].Address, strings.Join(peers, "\n        "), vipAddress(vip))
}

// nowhere returns an address that no host has. With no peer at all, keepalived would fall back to multicast.
func nowhere(like netip.Addr) string {
	if like.Is4() {
		return "192.0.2.0"
	}
	return "100::1"
}

// vipAddress marks an IPv6 address as deprecated, or the machine would use it for connections of its own.
func vipAddress(vip netip.Addr) string {
	if vip.Is4() {
		return vip.String() + "/32"
	}
	return vip.String() + "/128 preferred_lft 0"
}
