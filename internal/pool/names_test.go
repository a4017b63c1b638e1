package pool_test

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/kubenest-io/kubenest/internal/pool"
)

func TestNamesAreValidAndApart(t *testing.T) {
	if root, member := pool.Names("", "n2")[0], pool.Names("east", "n2")[0]; root != "n2" || member != "n2.east" {
		t.Errorf("the first choices are %s and %s", root, member)
	}
	seen := map[string]bool{}
	long := strings.Repeat("a", 49)
	for _, home := range []string{"east", "west", strings.Repeat("c", 63)} {
		for _, node := range []string{"n2", "n2.east", long + "." + long, long + "-" + long, long + "-" + long + "2"} {
			for _, name := range pool.Names(home, node) {
				if problems := append(validation.IsDNS1123Subdomain(name), validation.IsValidLabelValue(name)...); len(problems) > 0 || seen[name] {
					t.Errorf("%s of %s is called %s: taken %t, %v", node, home, name, seen[name], problems)
				}
				seen[name] = true
			}
		}
	}
}
