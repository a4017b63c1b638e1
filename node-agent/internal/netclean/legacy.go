package netclean

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"

	"github.com/vishvananda/netlink"
)

// findLegacyIPTables runs the machine's iptables programs, as the legacy backend has no netlink interface.
// It does so only for the tables that exist.
func findLegacyIPTables(ctx context.Context) ([]leftover, error) {
	var found []leftover
	for _, family := range []string{"ip", "ip6"} {
		names, err := os.ReadFile("/proc/net/" + family + "_tables_names")
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		for table := range strings.FieldsSeq(string(names)) {
			program, err := legacyProgram(ctx, family+"tables")
			if err != nil {
				return nil, err
			}
			saved, err := run(ctx, "", program+"-save", "-t", table)
			if err != nil {
				return nil, err
			}
			if script := removalScript(table, saved); script != "" {
				found = append(found, leftover{fmt.Sprintf("legacy %stables chains in table %s", family, table), func() error {
					_, err := run(ctx, script, program+"-restore", "--noflush", "--wait")
					return err
				}})
			}
		}
	}
	return found, nil
}

func legacyProgram(ctx context.Context, name string) (string, error) {
	if _, err := exec.LookPath(name + "-legacy-save"); err == nil {
		return name + "-legacy", nil
	}
	if version, err := run(ctx, "", name, "--version"); err == nil && !strings.Contains(version, "nf_tables") {
		return name, nil
	}
	return "", fmt.Errorf("the machine has legacy %s tables and no program to read them; install %s-legacy", name, name)
}

func run(ctx context.Context, input, program string, args ...string) (string, error) {
	var stderr bytes.Buffer
	command := exec.CommandContext(ctx, program, args...)
	command.Stdin, command.Stderr = strings.NewReader(input), &stderr
	output, err := command.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w: %s", program, err, bytes.TrimSpace(stderr.Bytes()))
	}
	return string(output), nil
}

var (
	savedChain = regexp.MustCompile(`(?m)^:(\S+) `)
	// A jump to a chain takes no options, so it ends its line.
	savedJump = regexp.MustCompile(`(?m)^-A ((\S+) (?:.* )?-[jg] ([^\s"]+)) ?$`)
)

// removalScript turns the output of iptables-save into the input for iptables-restore --noflush that
// removes the cluster's chains and the jumps to them. It is empty if there are none.
func removalScript(table, saved string) string {
	var flushes, jumps, deletions []string
	for _, match := range savedChain.FindAllStringSubmatch(saved, -1) {
		if isClusterChain(match[1]) {
			flushes = append(flushes, ":"+match[1]+" - [0:0]")
			deletions = append(deletions, "-X "+match[1])
		}
	}
	if len(flushes) == 0 {
		return ""
	}
	for _, match := range savedJump.FindAllStringSubmatch(saved, -1) {
		if !isClusterChain(match[2]) && isClusterChain(match[3]) {
			jumps = append(jumps, "-D "+match[1])
		}
	}
	return strings.Join(slices.Concat([]string{"*" + table}, flushes, jumps, deletions, []string{"COMMIT\n"}), "\n")
}

var clusterSet = regexp.MustCompile(`^(KUBE-|cali[46]0|weave-|cilium_|ANTREA-)`)

func findIPSets(context.Context) ([]leftover, error) {
	if _, _, err := netlink.IpsetProtocol(); err != nil {
		return nil, nil //nolint:nilerr // A kernel without IP sets holds none.
	}
	sets, err := netlink.IpsetListAll()
	if err != nil {
		return nil, fmt.Errorf("list IP sets: %w", err)
	}
	var found []leftover
	for _, set := range sets {
		// A large set is listed in several parts.
		name := "IP set " + set.SetName
		if clusterSet.MatchString(set.SetName) && (len(found) == 0 || found[len(found)-1].name != name) {
			found = append(found, leftover{name, func() error { return netlink.IpsetDestroy(set.SetName) }})
		}
	}
	return found, nil
}
