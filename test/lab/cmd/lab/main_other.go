//go:build !linux

package main

import (
	"fmt"
	"os"
)

func main() {
	fmt.Fprintln(os.Stderr, "The lab needs Linux, for its namespaces and cgroups. "+
		"To try Kubenest without the lab, use `kosmosctl install` on an existing cluster (see README.md).")
	os.Exit(1)
}
