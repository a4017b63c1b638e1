// Package shard says which of several operators looks after a tenant.
package shard

import "sigs.k8s.io/controller-runtime/pkg/client"

// Main is the shard that has the tenants of no other, and does all that concerns more than one tenant.
const Main = ""

// Set is the operators of one installation. Its zero value is the main one, alone.
type Set struct {
	// Own is this operator's shard.
	Own string
	// Names are those of all but Main.
	Names []string
	// MainLease is what the other shards' leases are named after.
	MainLease client.ObjectKey
}

// IsMain tells that this operator is.
func (s Set) IsMain() bool { return s.Own == Main }

// Lease names the one that a shard's leader holds.
func (s Set) Lease(shard string) client.ObjectKey {
	key := s.MainLease
	if shard != Main {
		key.Name += "-" + shard
	}
	return key
}
