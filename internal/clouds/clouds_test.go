package clouds

import (
	"strings"
	"testing"

	"github.com/kubenest-io/kubenest/internal/cloud"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

func TestAnAccountIsOfExactlyOneCloud(t *testing.T) {
	for _, settings := range []v1alpha1.CloudSettings{{}, {Alibaba: &v1alpha1.AlibabaAccount{}, Azure: &v1alpha1.AzureAccount{}}} {
		if _, err := Open(cloud.Config{Settings: settings}); err == nil || !strings.Contains(err.Error(), "either alibaba or azure") {
			t.Errorf("%+v: got %v", settings, err)
		}
	}
}
