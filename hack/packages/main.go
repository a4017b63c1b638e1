// Command packages wraps the node-agent and kosmosctl as .deb and .rpm files. `make release` runs it in the checkout.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/goreleaser/nfpm/v2"
	"github.com/goreleaser/nfpm/v2/deb"
	"github.com/goreleaser/nfpm/v2/files"
	"github.com/goreleaser/nfpm/v2/rpm"
)

type release struct {
	programs, output      string
	version, architecture string
	time                  time.Time
}

type product struct {
	name, program, description string
	scripts                    nfpm.Scripts
}

var products = []product{
	{
		name: "kubenest-node-agent", program: "node-agent", description: "Moves this machine between Kubernetes clusters, on the orders of Kubenest's operator",
		scripts: nfpm.Scripts{PostInstall: "hack/packages/node-agent/after-install.sh", PreRemove: "hack/packages/node-agent/before-remove.sh"},
	},
	{name: "kosmosctl", program: "kosmosctl", description: "Installs Kubenest, and manages its machines and clusters"},
}

func main() {
	var r release
	flag.StringVar(&r.programs, "programs", "", "directory with the programs")
	flag.StringVar(&r.output, "output", "", "directory for the packages")
	flag.StringVar(&r.version, "version", "", "semantic version")
	flag.StringVar(&r.architecture, "architecture", "", "the programs' GOARCH")
	flag.TextVar(&r.time, "time", time.Time{}, "date of every file, as in RFC 3339")
	flag.Parse()
	for _, p := range products {
		for _, packager := range []nfpm.Packager{deb.Default, rpm.DefaultRPM} {
			if err := r.write(p, packager); err != nil {
				fmt.Fprintf(os.Stderr, "package %s: %v\n", p.name, err)
				os.Exit(1)
			}
		}
	}
}

func (r release) write(p product, packager nfpm.Packager) error {
	info := nfpm.WithDefaults(&nfpm.Info{
		Name: p.name, Description: p.description, Version: r.version, Arch: r.architecture, MTime: r.time,
		Section: "admin", Maintainer: "The Kubenest authors", Homepage: "https://github.com/kubenest-io/kubenest", License: "Apache-2.0",
		Overridables: nfpm.Overridables{
			Scripts: p.scripts,
			// The default is the name of the machine that builds.
			RPM: nfpm.RPM{BuildHost: "localhost"},
			Contents: files.Contents{
				{Source: filepath.Join(r.programs, p.program), Destination: "/usr/bin/" + p.program, FileInfo: &files.ContentFileInfo{Mode: 0o755}},
				{Source: "LICENSE", Destination: "/usr/share/doc/" + p.name + "/LICENSE", FileInfo: &files.ContentFileInfo{Mode: 0o644}},
			},
		},
	})
	file, err := os.Create(filepath.Join(r.output, packager.ConventionalFileName(info)))
	if err != nil {
		return err
	}
	return errors.Join(packager.Package(info, file), file.Close())
}
