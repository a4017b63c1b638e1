package main

import (
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"helm.sh/helm/v4/pkg/chart/v2/loader"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"

	"github.com/kubenest-io/kubenest/internal/airgap"
	"github.com/kubenest-io/kubenest/internal/ociimage"
	"github.com/kubenest-io/kubenest/internal/tgz"
)

// assemble adds the archives, the images and the chart to the output, and then the checksums of all that is there.
func (r release) assemble(ctx context.Context) error {
	var linux []string
	for _, p := range r.platforms {
		err := r.writeArchive(ctx, cliProgram, p)
		if p.os == "linux" {
			linux = append(linux, r.programsOf(p))
			err = errors.Join(err, r.writeArchive(ctx, agentProgram, p))
		}
		if err != nil {
			return err
		}
	}
	if len(linux) > 0 {
		if err := r.writeImages(ctx, linux); err != nil {
			return fmt.Errorf("make the images: %w", err)
		}
	}
	if err := r.writeChart(); err != nil {
		return fmt.Errorf("package the chart: %w", err)
	}
	return writeChecksums(r.output)
}

func (r release) writeArchive(ctx context.Context, program string, p platform) error {
	return tgz.Archive{Date: r.date, Level: gzip.DefaultCompression, Files: []tgz.File{
		{Name: program, Source: filepath.Join(r.programsOf(p), program), Executable: true},
		{Name: "LICENSE", Source: filepath.Join(r.checkout, "LICENSE")},
	}}.Write(ctx, filepath.Join(r.output, fmt.Sprintf("%s_%s_%s.tar.gz", program, r.version, p)))
}

func (r release) writeImages(ctx context.Context, dirs []string) error {
	images, err := airgap.Place(airgap.Own(airgap.DefaultRegistry, r.version), airgap.DefaultRegistry)
	if err != nil {
		return err
	}
	archive, err := airgap.NewArchive(r.programs)
	if err != nil {
		return err
	}
	defer archive.Close()
	for i, program := range ociimage.Programs() {
		index, err := ociimage.ProgramIndex(program, dirs...)
		if err == nil {
			err = errors.Join(archive.Add(images[i], index), ctx.Err())
		}
		if err != nil {
			return err
		}
	}
	return archive.Save(ctx, filepath.Join(r.output, "kubenest-images_"+r.version+".tar.gz"))
}

func (r release) writeChart() error {
	chart, err := loader.LoadDir(filepath.Join(r.checkout, "deploy", "chart"))
	if err != nil {
		return err
	}
	chart.Metadata.Version, chart.Metadata.AppVersion = r.semanticVersion(), r.version
	chart.StampModTimes(r.date)
	_, err = chartutil.Save(chart, r.output)
	return err
}
