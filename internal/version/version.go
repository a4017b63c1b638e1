// Package version tells which build of Kubenest is running.
package version

import (
	"runtime/debug"
	"strings"
)

// stamped is set by the linker in builds made by make.
var stamped string

// String returns the stamped version, else the module version that `go install` recorded, else "dev".
func String() string {
	if stamped != "" {
		return stamped
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "dev"
}

// Tag returns the tag of this build's images, which cannot hold the plus sign of a build from a modified checkout.
func Tag() string { return strings.ReplaceAll(String(), "+", "_") }
