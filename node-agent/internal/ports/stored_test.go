package ports

import (
	"slices"
	"testing"

	"github.com/kubenest-io/kubenest/internal/agentapi"
	"github.com/kubenest-io/kubenest/node-agent/internal/durable"
)

func TestOpensFormat1(t *testing.T) {
	got, err := durable.Load[additions]("testdata/format-1/reserved-ports.json", recordVersion)
	if err != nil || got.Boot != "6f1c0c5e-0b7a-4d0e-8f43-2a9d5c7e1b30\n" {
		t.Fatalf("got %+v, %v", got, err)
	}
	if ports, err := agentapi.ParsePorts(got.Ports); err != nil || !slices.Equal(ports, []uint16{20000, 20001, 20002, 33001}) {
		t.Errorf("got the ports %v, %v", ports, err)
	}
}
