package ociimage

import (
	"debug/elf"
	"fmt"
	"path/filepath"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
)

const buildHint = "build it with CGO_ENABLED=0 GOOS=linux"

var architectures = map[elf.Machine]string{elf.EM_X86_64: "amd64", elf.EM_AARCH64: "arm64"}

// Programs names those of Kubenest's programs that run in pods. The image of each has its name.
func Programs() []string {
	return []string{"kubenest-operator", "kubenest-cloud-controller", "kubenest-backup", "kubenest-clustertree", "kubenest-clusterlink", "node-agent"}
}

// Program describes the image of one of Programs, for the architecture of its binary in dir. The image holds no C library,
// so the binary must be static.
func Program(dir, name string) (Spec, error) {
	binary, entrypoint := filepath.Join(dir, name), "/"+name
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

// ProgramIndex returns the multi-architecture image of one of Programs. Each of dirs has it for another architecture.
func ProgramIndex(name string, dirs ...string) (v1.ImageIndex, error) {
	var images []mutate.IndexAddendum
	for _, dir := range dirs {
		spec, err := Program(dir, name)
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(images, func(other mutate.IndexAddendum) bool { return other.Platform.Architecture == spec.Architecture }) {
			return nil, fmt.Errorf("%s has a second %s for %s", dir, name, spec.Architecture)
		}
		image, err := spec.Build(Layer.Compressed)
		if err != nil {
			return nil, err
		}
		images = append(images, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: spec.Architecture}}})
	}
	return mutate.AppendManifests(empty.Index, images...), nil
}
