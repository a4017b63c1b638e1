package netclean

import (
	"context"
	"fmt"
	"slices"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"

	"github.com/kubenest-io/kubenest/node-agent/internal/routed"
)

var (
	clusterTables = []string{
		routed.Table, "kube-proxy", "kube-network-policies", "cni_hostport", "cni_plugins_masquerade",
		"flannel-ipv4", "flannel-ipv6", "calico", "kindnet-network-policies", "kindnet-ipmasq",
	}
	// iptablesTables are where iptables' nft backend keeps the cluster's chains beside the owner's.
	iptablesTables = []string{"filter", "nat", "mangle", "raw", "security"}
)

// batchSize keeps a transaction's acknowledgements within the socket's buffer.
const batchSize = 64

func findNFTables(context.Context) ([]leftover, error) {
	conn, err := nftables.New()
	if err != nil {
		return nil, err
	}
	tables, err := conn.ListTables()
	if err != nil {
		return nil, fmt.Errorf("list nftables tables: %w", err)
	}
	chains, err := conn.ListChains()
	if err != nil {
		return nil, fmt.Errorf("list nftables chains: %w", err)
	}
	var found []leftover
	for _, table := range tables {
		if slices.Contains(clusterTables, table.Name) {
			found = append(found, leftover{"nftables table " + table.Name, func() error {
				conn.DelTable(table)
				return conn.Flush()
			}})
			continue
		}
		var clusters, owners []*nftables.Chain
		for _, chain := range chains {
			switch {
			case chain.Table.Name != table.Name || chain.Table.Family != table.Family:
			case isClusterChain(chain.Name):
				clusters = append(clusters, chain)
			default:
				owners = append(owners, chain)
			}
		}
		if len(clusters) > 0 && slices.Contains(iptablesTables, table.Name) {
			found = append(found, leftover{
				fmt.Sprintf("iptables chains such as %s in table %s", clusters[0].Name, table.Name),
				func() error { return removeChains(conn, clusters, owners) },
			})
		}
	}
	return found, nil
}

// removeChains first removes every reference to the cluster's chains, since the kernel keeps one that is in use.
func removeChains(conn *nftables.Conn, clusters, owners []*nftables.Chain) error {
	var changes []func() error
	for _, chain := range owners {
		rules, err := conn.GetRules(chain.Table, chain)
		if err != nil {
			return fmt.Errorf("list the rules of chain %s: %w", chain.Name, err)
		}
		for _, rule := range rules {
			if slices.ContainsFunc(rule.Exprs, jumpsToCluster) {
				changes = append(changes, func() error { return conn.DelRule(rule) })
			}
		}
	}
	for _, change := range []func(*nftables.Chain){conn.FlushChain, conn.DelChain} {
		for _, chain := range clusters {
			changes = append(changes, func() error { change(chain); return nil })
		}
	}
	for batch := range slices.Chunk(changes, batchSize) {
		for _, change := range batch {
			if err := change(); err != nil {
				return err
			}
		}
		if err := conn.Flush(); err != nil {
			return err
		}
	}
	return nil
}

func jumpsToCluster(expression expr.Any) bool {
	verdict, ok := expression.(*expr.Verdict)
	return ok && isClusterChain(verdict.Chain)
}
