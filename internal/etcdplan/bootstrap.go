package etcdplan

import (
	"fmt"
	"strings"
)

// What follows gives the values of etcd's --initial-cluster, which only a server without data reads. One that does not
// find its own name there exits.

// NoData is in the last words of such a server.
const NoData = "couldn't find local name"

// Nobody lets no server start without data.
const Nobody = "nobody=https://nobody.invalid:2380"

// Founders lets every server start a new cluster with the others.
func (f *Facts) Founders() string {
	var entries []string
	for _, s := range f.Slots[:f.Size] {
		entries = append(entries, s.Name+"="+s.PeerURL)
	}
	return strings.Join(entries, ",")
}

// Joiners admits the members that have never started. Any other would come back under its old ID, having forgotten
// its votes and the writes that it has acknowledged. It needs a quorum.
func (f *Facts) Joiners() string {
	if f.first((*Slot).joining) == nil {
		return Nobody
	}
	var entries []string
	for _, s := range f.all((*Slot).listed) {
		// etcd compares only the URLs with the cluster's.
		name := fmt.Sprintf("peer.%d", s.Ordinal)
		if s.joining() {
			name = s.Name
		}
		entries = append(entries, name+"="+s.PeerURL)
	}
	return strings.Join(entries, ",")
}

// Alone tells that a server with data is to drop all other members when it starts. That reaches every server, so it
// holds only while just one has data.
func (f *Facts) Alone() bool {
	survivor := f.marked()
	return !f.Quorate() && survivor != nil && survivor.Mark != MarkAsked && f.rivalOf(survivor) == nil
}
