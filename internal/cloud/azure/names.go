package azure

import (
	"cmp"
	"crypto/sha256"
	"encoding/base32"
	"encoding/hex"
	"fmt"
	"net/netip"
	"regexp"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/network/armnetwork/v8"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/kubenest-io/kubenest/internal/cloud"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

const (
	maxNameLength = 80
	markLength    = 32
)

var (
	randomUUID  = regexp.MustCompile(`^[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}$`)
	leadingMark = regexp.MustCompile(`^a[0-9a-f]{31}(-|$)`)
	// stampedName matches what any cluster has put into a resource that it shares.
	stampedName = regexp.MustCompile(`(?i)^kn-[a-z2-7]{16}-`)
	unfitInName = regexp.MustCompile(`[^-A-Za-z0-9_.]`)
)

// mark stands for a Service in names and tags.
type mark string

// upkeep stands for the changes that are no single Service's, such as the members of a pool.
const upkeep mark = ""

// markOf is Kubernetes' default name for a Service's balancer. A UID that no API server would make is hashed first.
func markOf(uid types.UID) mark {
	digits := strings.ReplaceAll(string(uid), "-", "")
	if !randomUUID.MatchString(string(uid)) {
		sum := sha256.Sum256([]byte(uid))
		digits = hex.EncodeToString(sum[:])
	}
	return mark("a" + digits[:markLength-1])
}

// markAfter returns the mark that follows prefix in a name.
func markAfter(prefix string, name *string) (mark, bool) {
	rest, found := strings.CutPrefix(lower(name), prefix)
	if !found || !leadingMark.MatchString(rest) {
		return "", false
	}
	return mark(rest[:markLength]), true
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return strings.ToLower(base32.StdEncoding.EncodeToString(sum[:10]))
}

// fit makes a name that Azure accepts. One that is too long ends in a hash, so that distinct names stay distinct.
func fit(name string) string {
	fitted := unfitInName.ReplaceAllString(strings.ReplaceAll(name, ":", "."), "_")
	if len(fitted) > maxNameLength || strings.HasSuffix(fitted, ".") || strings.HasSuffix(fitted, "-") {
		hash := "-" + digest(name)[:8]
		return cut(fitted, maxNameLength-len(hash)) + hash
	}
	return fitted
}

func cut(text string, length int) string {
	return strings.ToValidUTF8(text[:min(len(text), length)], "")
}

// lower is the form in which names and ids are compared, since Azure does not keep their case.
func lower[S ~string](text *S) string { return strings.ToLower(string(ptr.Deref(text, ""))) }

func lastSegment(id string) string { return id[strings.LastIndex(id, "/")+1:] }

type family armnetwork.IPVersion

const (
	ipv4 = family(armnetwork.IPVersionIPv4)
	ipv6 = family(armnetwork.IPVersionIPv6)
)

var families = []family{ipv4, ipv6}

func familyOf(address netip.Addr) family {
	if address.Is4() {
		return ipv4
	}
	return ipv6
}

func familyOfVersion(version *armnetwork.IPVersion) family {
	if lower(version) == "ipv6" {
		return ipv6
	}
	return ipv4
}

func (f family) suffix() string {
	if f == ipv6 {
		return "-IPv6"
	}
	return ""
}

// addressIn is the invalid address if the field holds none.
func addressIn(field *string) netip.Addr {
	address, _ := netip.ParseAddr(ptr.Deref(field, ""))
	return address
}

// scope is all that names and plans depend on, beside the Services and what exists.
type scope struct {
	account v1alpha1.AzureAccount
	cluster cloud.Cluster
	// stamp starts the name of all that the cluster puts into a shared resource. The id itself would leave no room.
	stamp string
}

func newScope(account v1alpha1.AzureAccount, cluster cloud.Cluster) scope {
	return scope{account: account, cluster: cluster, stamp: "kn-" + digest(cluster.ID) + "-"}
}

// isOthers tells that a name has another cluster's stamp.
func (s scope) isOthers(name *string) bool {
	return stampedName.MatchString(lower(name)) && !strings.HasPrefix(lower(name), s.stamp)
}

func (s scope) group() string { return string(s.account.ResourceGroup) }

func (s scope) groupOf(resource v1alpha1.AzureResource) string {
	return cmp.Or(string(resource.ResourceGroup), s.group())
}

func (s scope) networkID(group, kind, name string) string {
	return fmt.Sprintf("/subscriptions/%s/resourceGroups/%s/providers/Microsoft.Network/%s/%s", s.account.SubscriptionID, group, kind, name)
}

func (s scope) virtualNetworkID() string {
	return s.networkID(s.groupOf(s.account.VirtualNetwork), "virtualNetworks", string(s.account.VirtualNetwork.Name))
}

func (s scope) edgeZone() *armnetwork.ExtendedLocation {
	if s.account.EdgeZone == "" {
		return nil
	}
	return &armnetwork.ExtendedLocation{Name: new(string(s.account.EdgeZone)), Type: new(armnetwork.ExtendedLocationTypesEdgeZone)}
}
