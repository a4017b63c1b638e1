package cloudconfig

import (
	"encoding/json"
	"net/netip"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/kubenest-io/kubenest/internal/cloud"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

func sample(t *testing.T) string {
	content, err := os.ReadFile("testdata/tenant.yaml")
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func TestParseReadsADocumentHoweverItWasSaved(t *testing.T) {
	want := Document{
		Format:   1,
		Account:  v1alpha1.CloudSettings{Alibaba: &v1alpha1.AlibabaAccount{Region: "cn-hangzhou", VPCID: "vpc-bp1abc", VSwitchID: "vsw-bp1abc"}},
		Cluster:  cloud.Cluster{ID: "team-a", PodCIDRs: []netip.Prefix{netip.MustParsePrefix("10.244.0.0/16")}, Allowance: &v1alpha1.CloudAllowance{MaxServices: new(int32(5))}},
		Machines: []cloud.Machine{{Name: "n1", ProviderID: "cn-hangzhou.i-bp1abc", Addresses: []netip.Addr{netip.MustParseAddr("192.168.0.11")}}},
		Routes:   true,
	}
	encoded, err := json.Marshal(want)
	if err != nil {
		t.Fatal(err)
	}
	typed := strings.NewReplacer("format: 1", `format: "1"`, ": 5", ": '5'", "routes: true", `Routes: "true"`, "region: cn-hangzhou", `region: "cn-hangzhou "`).Replace(sample(t))
	for _, file := range []string{sample(t), typed, "\ufeff---\r\n" + strings.ReplaceAll(sample(t), "\n", " \r\n"), string(encoded)} {
		if got, err := Parse([]byte(file)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q gives %+v, %v", file, got, err)
		}
	}
}

func TestAnEmptyAllowanceIsStillATenant(t *testing.T) {
	document, err := Parse([]byte(strings.Replace(sample(t), "\n    maxServices: 5", " {}", 1)))
	if err != nil || !reflect.DeepEqual(document.Cluster.Allowance, &v1alpha1.CloudAllowance{}) {
		t.Errorf("got %+v, %v", document.Cluster, err)
	}
}

func TestParseNamesWhatIsWrong(t *testing.T) {
	for _, test := range []struct{ old, new, want string }{
		{"format: 1", "", `add the line "format: 1"`},
		{"format: 1", "format: 2\nnews: true", "format is 2"},
		{"routes:", "route:", `line 16: unknown key "route"`},
		{"maxServices", "maxService", `line 11: unknown key "cluster.allowance.maxService"`},
		{"    maxServices: 5\n", "", "cluster.allowance has no value"},
		{"maxServices: 5", "maxServices: -1", "must not be negative"},
		{"routes: true", "routes: true\nroutes: false", "already defined"},
		{"team-a", "Team A", `line 8: cluster.id "Team A"`},
		{"10.244.0.0/16", "10.244.0.1/16", "write 10.244.0.0/16"},
		{"10.244.0.0/16", "10.244.0.0", "10.244.0.0"},
		{"10.244.0.0/16", `""`, `line 9: cluster.podCIDRs[0]: "" is not a range`},
		{"10.244.0.0/16", "", "routes need cluster.podCIDRs"},
		{"account:", "account:\n  azure: {}", "either account.alibaba or account.azure"},
		{"    vpcID: vpc-bp1abc\n", "", "account.alibaba.vpcID is missing"},
		{"region: cn-hangzhou", "region: cn hangzhou", `line 4: account.alibaba.region "cn hangzhou"`},
		{"  alibaba:", "  alibaba:\n    endpoints: {slb: 'http://slb.test'}", "endpoints.slb must be an https URL"},
		{"name: n1", "name: N1", "machines[0].name"},
		{"machines:", "machines:\n  - name: n1", "n1 is listed twice"},
		{"192.168.0.11", "192.168.0.11, 192.168.0.12", "one IPv4 and one IPv6"},
		{"192.168.0.11", `""`, `line 15: machines[0].addresses[0]: "" is not an IP address`},
	} {
		if _, err := Parse([]byte(strings.Replace(sample(t), test.old, test.new, 1))); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("with %q for %q: got %v, want an error with %q", test.new, test.old, err, test.want)
		}
	}
}
