package installer

import (
	"testing"

	"github.com/kubenest-io/kubenest/internal/config"
)

func TestKeepalivedFollowsTheRegistryUnlessChosen(t *testing.T) {
	upstream := config.Default().Images.Keepalived
	var last settings
	for i, step := range []struct {
		options Options
		want    string
	}{
		{Options{Registry: new("a.test")}, "a.test/" + upstream},
		{Options{}, "a.test/" + upstream},
		{Options{Registry: new("b.test")}, "b.test/" + upstream},
		{Options{Registry: new("")}, upstream},
		{Options{Registry: new("a.test"), Config: []byte(`{"images": {"Keepalived": "own.test/vip:1"}}`)}, "own.test/vip:1"},
		{Options{Registry: new("b.test")}, "own.test/vip:1"},
		{Options{Config: []byte(`{"images": {"repository": "registry.k8s.io"}}`)}, upstream},
	} {
		next, _, err := last.with(step.options)
		if err != nil {
			t.Fatal(err)
		}
		parsed, err := config.Parse(next.config)
		if err != nil || parsed.Images.Keepalived != step.want {
			t.Errorf("installation %d has %q, want %q: %v", i+1, parsed.Images.Keepalived, step.want, err)
		}
		last = next
	}
}
