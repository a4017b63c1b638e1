//go:build linux

package agent

import (
	"testing"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

func TestANodeIsLostAndFoundByPingsInARow(t *testing.T) {
	for pings, want := range map[string]string{
		"y-y-y--y":               "......LL",
		"y--yy-yyy-":             "..LLLLLL..",
		"-------------------y":   "....................",
		"--------------------yy": "...................LLL",
	} {
		count, got := tally{LinkProbe: v1alpha1.LinkProbe{Misses: 2, Answers: 3}}, ""
		for _, ping := range pings {
			got += map[bool]string{true: "L", false: "."}[count.add(ping == 'y')]
		}
		if got != want {
			t.Errorf("%s gives %s, want %s", pings, got, want)
		}
	}
}
