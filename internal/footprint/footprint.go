// Package footprint keeps a long-running program's resident memory to what it uses.
package footprint

import (
	"os"
	"runtime/debug"
)

// gcPercent lets the heap grow by half between collections, where Go lets it double. Most of it is caches that stay.
const gcPercent = 50

// Limit has the collector run sooner, unless GOGC says otherwise.
func Limit() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
}

// Shed gives back what only the start needed: its garbage, and the pages of the program's file that initialising every
// library has touched. The kernel maps those again that are used.
func Shed() error {
	debug.FreeOSMemory()
	return unmapProgram()
}
