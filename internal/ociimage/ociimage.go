// Package ociimage builds container images from local files, without a container engine.
// Equal inputs give equal digests.
package ociimage

import (
	"archive/tar"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// File is one entry of a layer. It is owned by root and readable by everyone.
// Set one of Source, Content, LinkTo and TempDir.
type File struct {
	// Path is the absolute path in the image.
	Path string
	// Source is a local program or library to copy.
	Source string
	// Content is the text of a plain file.
	Content string
	// LinkTo is the target of a symbolic link.
	LinkTo string
	// TempDir makes a directory that every user may write to.
	TempDir bool
	// BindsLowPorts gives a program the net_bind_service file capability.
	BindsLowPorts bool
}

// Layer is a list of files. Their parent directories are implied.
type Layer []File

// netBindService is cap_net_bind_service=ep, encoded as the kernel's struct vfs_cap_data, revision 2.
const netBindService = "\x01\x00\x00\x02" + "\x00\x04\x00\x00\x00\x00\x00\x00" + "\x00\x00\x00\x00\x00\x00\x00\x00"

// WriteTar writes the layer as an uncompressed archive.
func (l Layer) WriteTar(w io.Writer) error {
	archive := tar.NewWriter(w)
	directories := map[string]bool{".": true}
	for _, file := range l {
		name := strings.TrimLeft(path.Clean(file.Path), "/")
		if err := writeDirectory(archive, path.Dir(name), directories); err != nil {
			return err
		}
		if err := file.write(archive, name); err != nil {
			return fmt.Errorf("adding %s to an image: %w", file.Path, err)
		}
	}
	return archive.Close()
}

// Compressed returns the layer with gzip compression, which every registry accepts.
func (l Layer) Compressed() (v1.Layer, error) {
	return tarball.LayerFromOpener(func() (io.ReadCloser, error) {
		r, w := io.Pipe()
		go func() { w.CloseWithError(l.WriteTar(w)) }()
		return r, nil
	}, tarball.WithMediaType(types.OCILayer), tarball.WithCompressedCaching)
}

func writeDirectory(archive *tar.Writer, name string, written map[string]bool) error {
	if written[name] {
		return nil
	}
	written[name] = true
	if err := writeDirectory(archive, path.Dir(name), written); err != nil {
		return err
	}
	return archive.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: name + "/", Mode: 0o755})
}

func (f File) write(archive *tar.Writer, name string) error {
	switch {
	case f.TempDir:
		return archive.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: name + "/", Mode: 0o1777})
	case f.LinkTo != "":
		return archive.WriteHeader(&tar.Header{Typeflag: tar.TypeSymlink, Name: name, Linkname: f.LinkTo, Mode: int64(fs.ModePerm)})
	case f.Source != "":
		return f.copySource(archive, name)
	}
	if err := archive.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: int64(len(f.Content))}); err != nil {
		return err
	}
	_, err := io.WriteString(archive, f.Content)
	return err
}

func (f File) copySource(archive *tar.Writer, name string) error {
	source, err := os.Open(f.Source)
	if err != nil {
		return err
	}
	defer source.Close()
	info, err := source.Stat()
	if err != nil {
		return err
	}
	header := &tar.Header{Name: name, Mode: 0o755, Size: info.Size()}
	if f.BindsLowPorts {
		header.PAXRecords = map[string]string{"SCHILY.xattr.security.capability": netBindService}
	}
	if err := archive.WriteHeader(header); err != nil {
		return err
	}
	_, err = io.Copy(archive, source)
	return err
}

// Spec describes a Linux image.
type Spec struct {
	// Architecture is spelled as GOARCH is.
	Architecture string
	Layers       []Layer
	Entrypoint   []string
	Cmd          []string
	User         string
}

// Build assembles the image. pack chooses how layers are stored; Layer.Compressed is the usual choice.
func (s Spec) Build(pack func(Layer) (v1.Layer, error)) (v1.Image, error) {
	image := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
	image, err := mutate.ConfigFile(image, &v1.ConfigFile{
		OS:           "linux",
		Architecture: s.Architecture,
		RootFS:       v1.RootFS{Type: "layers"},
		Config: v1.Config{
			Env:        []string{"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"},
			Entrypoint: s.Entrypoint,
			Cmd:        s.Cmd,
			User:       s.User,
			WorkingDir: "/",
		},
	})
	if err != nil {
		return nil, err
	}
	packed := make([]v1.Layer, len(s.Layers))
	for i, layer := range s.Layers {
		if packed[i], err = pack(layer); err != nil {
			return nil, err
		}
	}
	return mutate.AppendLayers(image, packed...)
}
