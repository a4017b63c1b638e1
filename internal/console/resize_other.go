//go:build !unix

package console

import "os"

// notifyResize does nothing where no signal tells of a new size. The remote terminal keeps its first one.
func notifyResize(chan<- os.Signal) {}
