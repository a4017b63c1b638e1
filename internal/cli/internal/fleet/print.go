package fleet

import (
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/kubenest-io/kubenest/internal/cli/internal/listing"
	"github.com/kubenest-io/kubenest/internal/condition"
)

// These keep a table on one screen, and one cause that hits hundreds of clusters from hiding another.
const (
	maxCauses   = 8
	maxPerCause = 3
	maxMessage  = 160
)

var marks = map[Level]string{Fault: "✗", Warning: "!", UnderWay: "…"}

// shortKinds are as `kosmosctl get` takes them.
var shortKinds = map[string]string{
	kindDeployment: "deployment", kindMember: "cluster", kindStore: "datastore", kindAccount: "cloudaccount",
	kindCluster: "vc", kindMachine: "node", kindPool: "vcpool", kindClaim: "vcclaim",
}

// Print writes what needs attention, what is under way, and the counts. Only wide has every item in full.
func (r *Report) Print(out io.Writer, wide bool) error {
	page := listing.NewPage(out, wide)
	work := slices.IndexFunc(r.Items, func(item Item) bool { return item.Level == UnderWay })
	if work < 0 {
		work = len(r.Items)
	}
	if work == 0 {
		page.Row("Nothing needs attention.")
	}
	printItems(page, "NEEDS ATTENTION", r.Items[:work], wide)
	printItems(page, "UNDER WAY", r.Items[work:], wide)
	page.Section()
	r.printCounts(page)
	return page.Flush()
}

func printItems(page *listing.Page, title string, items []Item, wide bool) {
	if len(items) == 0 {
		return
	}
	page.Section(title, "FOR", "REASON", "MESSAGE")
	row := func(item Item, message string) {
		page.Row(marks[item.Level]+" "+shortKinds[item.Kind]+" "+path.Join(item.Namespace, item.Name), listing.Age(item.Since.Time), item.Reason, message)
	}
	if wide {
		for _, item := range items {
			row(item, item.Message)
		}
		return
	}
	left := len(items)
	for i, alike := range byCause(items) {
		if i == maxCauses {
			page.Row(fmt.Sprintf("and %d more for other reasons, which -o wide shows", left))
			return
		}
		for _, item := range alike[:min(len(alike), maxPerCause)] {
			row(item, condition.Clip(item.Message, maxMessage))
		}
		if more := len(alike) - maxPerCause; more > 0 {
			page.Row(fmt.Sprintf("%s and %d more", marks[alike[0].Level], more), "", alike[0].Reason, "-o wide shows them")
		}
		left -= len(alike)
	}
}

// byCause keeps the order of items, within each group and of the groups' first ones.
func byCause(items []Item) (groups [][]Item) {
	places := map[Item]int{}
	for _, item := range items {
		cause := Item{Level: item.Level, Kind: item.Kind, Reason: item.Reason}
		if _, known := places[cause]; !known {
			places[cause], groups = len(groups), append(groups, nil)
		}
		groups[places[cause]] = append(groups[places[cause]], item)
	}
	return groups
}

type share struct {
	count int
	state string
}

func shares(total int, parts ...share) string {
	var texts []string
	for _, part := range parts {
		if part.count > 0 {
			texts = append(texts, fmt.Sprintf("%d %s", part.count, part.state))
		}
	}
	return strings.TrimSuffix(fmt.Sprintf("%d: %s", total, strings.Join(texts, ", ")), ": ")
}

func (r *Report) printCounts(page *listing.Page) {
	c, m := r.Clusters, r.Machines
	page.Row("Clusters", shares(c.Total, share{c.Ready, "ready"}, share{c.Stalled, "stalled"}, share{c.NotReady, "not ready"},
		share{c.Starting, "starting"}, share{c.Asleep, "asleep"}, share{c.Paused, "paused"}, share{c.Deleting, "deleting"}))
	var versions []string
	for _, version := range slices.Sorted(maps.Keys(r.Versions)) {
		versions = append(versions, fmt.Sprintf("%d on %s", r.Versions[version], version))
	}
	if len(versions) > 0 {
		page.Row("Versions", strings.Join(versions, ", "))
	}
	if m.Total > 0 {
		page.Row("Machines", shares(m.Total, share{m.Lent, "lent"}, share{m.Lendable, "lendable"}, share{m.Reserved, "reserved"},
			share{m.Moving, "moving"}, share{m.Held, "held"}, share{m.Unavailable, "unavailable"}))
	}
	for _, kind := range []struct {
		title string
		Count
	}{
		{"Warm pools", r.Pools}, {"Claims", r.Claims}, {"Members", r.Members}, {"DataStores", r.DataStores},
		{"CloudAccounts", r.CloudAccounts}, {"Deployments", r.Deployments},
	} {
		if kind.Total > 0 {
			page.Row(kind.title, shares(kind.Total, share{kind.Ready, "ready"}, share{kind.Total - kind.Ready, "not ready"}))
		}
	}
	unread := map[string][]string{}
	for _, kind := range slices.Sorted(maps.Keys(r.Unread)) {
		unread[r.Unread[kind]] = append(unread[r.Unread[kind]], kind+"s")
	}
	for _, why := range slices.Sorted(maps.Keys(unread)) {
		page.Row("Not shown", strings.Join(unread[why], ", ")+": "+why)
	}
}
