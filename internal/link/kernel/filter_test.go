//go:build linux

package kernel

import (
	"testing"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

func TestARuleOfALaterReleaseIsRefusedWithTheCure(t *testing.T) {
	for want, rule := range map[string]v1alpha1.LinkRule{
		`the chain "later" is unknown; update the agent`:                                            {Chain: "later", Action: v1alpha1.ActionAccept},
		`rule 0 of the chain input cannot be used: the action "later" is unknown; update the agent`: {Chain: v1alpha1.ChainInput, Action: "later"},
	} {
		if _, err := newFilter(v1alpha1.NodeConfigSpec{Rules: []v1alpha1.LinkRule{rule}}); err == nil || err.Error() != want {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
