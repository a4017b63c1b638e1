package virtualcluster

import (
	"slices"
	"testing"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

func TestAnAccountWakesOnlyTheTenantsWhoseMarksChanged(t *testing.T) {
	mark := func(name string, state v1alpha1.MarkState) v1alpha1.CloudMark {
		return v1alpha1.CloudMark{Mark: "of-" + name, Name: name, State: state}
	}
	before := []v1alpha1.CloudMark{mark("stays", v1alpha1.MarkInUse), mark("ends", v1alpha1.MarkInUse), mark("goes", v1alpha1.MarkRemoved)}
	after := []v1alpha1.CloudMark{mark("comes", v1alpha1.MarkInUse), mark("stays", v1alpha1.MarkInUse), mark("ends", v1alpha1.MarkRemoved)}
	var woken []string
	for _, changed := range changedMarks(before, after) {
		woken = append(woken, changed.Name)
	}
	if want := []string{"comes", "ends", "goes"}; !slices.Equal(woken, want) {
		t.Errorf("got %v, want %v", woken, want)
	}
}
