// Package netclean removes what a cluster put into the machine's network stack. It goes by the names
// that Kubernetes and well-known CNI plugins use, so that whatever the owner made stays.
package netclean

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
)

// leftover is something of a cluster that is on the machine.
type leftover struct {
	name   string
	remove func() error
}

type finder func(context.Context) ([]leftover, error)

// Rules go before the sets that they use, and routes before the links that would take them along.
var (
	filterFinders = []finder{findNFTables, findLegacyIPTables, findIPSets}
	linkFinders   = []finder{findClusterLink, findRoutes, findLinks}
)

// Remove deletes the cluster's packet-filter rules, tracked connections, routes and links. To podRanges,
// if any are known, it adds those on the cluster's bridges.
func Remove(ctx context.Context, podRanges []netip.Prefix) error {
	filterErr := remove(ctx, filterFinders)
	// The links tell the pod ranges, so they must stay until this has worked.
	if err := forgetConnections(podRanges); err != nil {
		return errors.Join(filterErr, err)
	}
	return errors.Join(filterErr, remove(ctx, linkFinders))
}

func remove(ctx context.Context, finders []finder) error {
	var errs []error
	for _, find := range finders {
		found, err := find(ctx)
		errs = append(errs, err)
		for _, item := range found {
			if err := item.remove(); err != nil {
				errs = append(errs, fmt.Errorf("remove %s: %w", item.name, err))
			}
		}
	}
	return errors.Join(errs...)
}

// Leftovers names the rules, routes and links that Remove would delete.
func Leftovers(ctx context.Context) ([]string, error) {
	var names []string
	for _, find := range slices.Concat(filterFinders, linkFinders) {
		found, err := find(ctx)
		if err != nil {
			return nil, err
		}
		for _, item := range found {
			names = append(names, item.name)
		}
	}
	return names, nil
}

func isClusterChain(name string) bool {
	return slices.ContainsFunc([]string{"KUBE-", "CNI-", "FLANNEL-", "cali-", "CILIUM_", "OLD_CILIUM_", "WEAVE", "ANTREA-", "KIND-"},
		func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}
