package globalnode

import (
	"testing"
	"time"
)

func TestReceipts(t *testing.T) {
	full := receipt{settings: "abc", due: time.Unix(1000, 0), reissues: 2, expiry: time.Unix(2000, 0)}
	for text, want := range map[string]receipt{
		full.String():              full,
		"abc/1000":                 {settings: "abc", due: full.due},
		"":                         {},
		"abc/x/y/9999999999999999": {settings: "abc"},
	} {
		if got := parseReceipt(text); got != want {
			t.Errorf("%q reads as %+v, want %+v", text, got, want)
		}
	}
}

func TestKubeletsOfATenantRestartOneAfterAnother(t *testing.T) {
	var restarts pacer
	now := time.Now()
	if first, neighbour := restarts.wait("a", time.Minute, now), restarts.wait("b", time.Minute, now); first != 0 || neighbour != 0 {
		t.Errorf("the first machines of two tenants wait %s and %s", first, neighbour)
	}
	if early, later := restarts.wait("a", time.Minute, now.Add(time.Second)), restarts.wait("a", time.Minute, now.Add(time.Minute)); early != 59*time.Second || later != 0 {
		t.Errorf("the second waits %s, and then %s", early, later)
	}
	for _, machines := range []int{0, 1, 2, 50, 5000} {
		for _, validity := range []time.Duration{5 * time.Minute, 8760 * time.Hour} {
			if gap := gapBetweenRestarts(machines, validity); gap <= 0 || gap*time.Duration(machines) > min(validity/6, restartRound) {
				t.Errorf("%d machines with certificates for %s restart %s apart", machines, validity, gap)
			}
		}
	}
}
