package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/kubenest-io/kubenest/internal/agentapi"
)

const helperProgram = "kosmosctl"

// Open gets a pass for the machines from the host. It leaves that to kosmosctl, with hostFlags, because a Kubernetes
// client in this program would take up memory in every agent.
func Open(ctx context.Context, capability agentapi.Capability, machines, hostFlags []string, stderr io.Writer) ([]agentapi.Door, error) {
	path, err := findHelper()
	if err != nil {
		return nil, err
	}
	helper := exec.CommandContext(ctx, path, slices.Concat([]string{"node", "pass"}, hostFlags, []string{"--", string(capability)}, machines)...)
	helper.Stderr = stderr
	answer, err := helper.Output()
	if err != nil {
		return nil, fmt.Errorf("got no access through %s: %w", path, err)
	}
	var pass agentapi.Pass
	if err := json.Unmarshal(answer, &pass); err != nil {
		return nil, fmt.Errorf("%s did not print a pass; use kosmosctl and node-agent of one release", path)
	}
	return pass.Doors()
}

func findHelper() (string, error) {
	if self, err := os.Executable(); err == nil {
		if path, err := exec.LookPath(filepath.Join(filepath.Dir(self), helperProgram)); err == nil {
			return path, nil
		}
	}
	path, err := exec.LookPath(helperProgram)
	if err != nil {
		return "", errors.New("found no kosmosctl beside node-agent or on PATH; it is needed to ask the host for access")
	}
	return path, nil
}
