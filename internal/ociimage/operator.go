package ociimage

import (
	"debug/elf"
	"fmt"
	"slices"
)

const buildHint = "build it with CGO_ENABLED=0 GOOS=linux"

var architectures = map[elf.Machine]string{elf.EM_X86_64: "amd64", elf.EM_AARCH64: "arm64"}

// Operator describes the operator's image, for the architecture that binary was built for.
func Operator(binary string) (Spec, error) { return single(binary, "/kubenest-operator") }

// Agent describes the image of the pods that install the node-agent.
func Agent(binary string) (Spec, error) { return single(binary, "/node-agent") }

// CloudController describes the cloud controller's image.
func CloudController(binary string) (Spec, error) {
	return single(binary, "/kubenest-cloud-controller")
}

// Backup describes the image of the pods that take and restore backups.
func Backup(binary string) (Spec, error) { return single(binary, "/kubenest-backup") }

// ClusterTree describes the image of the tree's manager.
func ClusterTree(binary string) (Spec, error) { return single(binary, "/kubenest-clustertree") }

// ClusterLink describes the image of the link's manager and agents.
func ClusterLink(binary string) (Spec, error) { return single(binary, "/kubenest-clusterlink") }

// single describes an image of one program. It holds no C library, so the binary must be static.
func single(binary, entrypoint string) (Spec, error) {
	program, err := elf.Open(binary)
	if err != nil {
		return Spec{}, fmt.Errorf("%s is not a Linux program (%w): %s", binary, err, buildHint)
	}
	defer program.Close()
	if slices.ContainsFunc(program.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
		return Spec{}, fmt.Errorf("%s is dynamically linked: %s", binary, buildHint)
	}
	architecture, ok := architectures[program.Machine]
	if !ok {
		return Spec{}, fmt.Errorf("%s is built for %s: build it for amd64 or arm64", binary, program.Machine)
	}
	return Spec{
		Architecture: architecture,
		Layers:       []Layer{{{Path: entrypoint, Source: binary}}},
		Entrypoint:   []string{entrypoint},
		User:         "65532:65532",
	}, nil
}
