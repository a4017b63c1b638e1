package sharedstore

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/datastore"
)

const (
	reasonAuthenticationOff = "AuthenticationOff"

	// nearlyFull is the share of the quota from which the data is a worry.
	nearlyFull = 0.8
	// expiryNotice is how long before the end of the admin's certificates Healthy says so.
	expiryNotice = 30 * 24 * time.Hour
)

// isolating has the first release of each line in which neither a transaction nor a watch gets around a role.
var isolating = []*version.Version{version.MustParse("3.5.33"), version.MustParse("3.6.14"), version.MustParse("3.7.1")}

func isolates(release *version.Version) bool {
	for _, first := range isolating {
		if release.Major() == first.Major() && release.Minor() == first.Minor() {
			return release.AtLeast(first)
		}
	}
	return release.AtLeast(isolating[len(isolating)-1])
}

// judge returns all of a View but its connection.
func judge(state datastore.SharedState, expiry, now time.Time) View {
	if unusable := unusable(state); unusable != nil {
		return View{Refusal: unusable}
	}
	view := View{Trusted: true, Worry: worry(state, expiry, now)}
	for _, member := range state.Answering() {
		if view.Version == "" || parse(member.Status.Version).LessThan(parse(view.Version)) {
			view.Version = member.Status.Version
		}
	}
	old := slices.IndexFunc(state.Members, func(member datastore.SharedMember) bool {
		return member.Err == nil && !isolates(parse(member.Status.Version))
	})
	switch {
	case !state.Authenticates:
		view.Refusal = condition.Stalled(reasonAuthenticationOff,
			"etcd's authentication is off, so any cluster could read the others; run `etcdctl auth enable`, or set spec.enableAuthentication")
	case old >= 0:
		view.Refusal = condition.Stalled("EtcdTooOld", "%s runs etcd %.32s, whose users can get around their roles; upgrade it to at least 3.5.33, 3.6.14 or 3.7.1",
			state.Members[old].Endpoint, state.Members[old].Status.Version)
	case state.Raised(etcdserverpb.AlarmType_CORRUPT):
		view.Refusal = condition.Stalled("EtcdCorrupt", "etcd has found that its members' data differs, and refuses requests; replace the member that `etcdctl alarm list` names")
	case state.Raised(etcdserverpb.AlarmType_NOSPACE):
		view.Refusal = condition.Waiting("EtcdFull", "etcd has reached its quota and refuses writes. The operator compacts and defragments it; "+
			"if the live data leaves too little room, raise --quota-backend-bytes or delete a cluster")
	}
	return view
}

func parse(release string) *version.Version {
	if parsed, err := version.ParseGeneric(release); err == nil {
		return parsed
	}
	return version.MajorMinor(0, 0)
}

// unusable says why tenants must not be given these endpoints and credentials.
func unusable(state datastore.SharedState) *condition.Obstacle {
	answering := state.Answering()
	switch {
	case errors.Is(cmp.Or(state.Err, state.Members[0].Err), rpctypes.ErrUserEmpty):
		return condition.Stalled("NoCertificateAuthentication", "etcd does not take its users' names from their certificates; start it with --client-cert-auth")
	case len(answering) == 0:
		return condition.Waiting("EtcdUnreachable", "No member answers; check that etcd runs, and spec.endpoints and the certificates in spec.credentialsSecret: %s", silent(state))
	case errors.Is(state.Err, rpctypes.ErrPermissionDenied) || errors.Is(state.Err, rpctypes.ErrUserNotFound):
		return condition.Stalled("NotAdmin", "The common name of tls.crt is not an etcd user with the role root; grant it with `etcdctl user grant-role`")
	}
	for _, member := range answering {
		if member.Status.Header.ClusterId != answering[0].Status.Header.ClusterId {
			return condition.Stalled("EndpointsDiffer", "%s and %s belong to different etcd clusters; correct spec.endpoints", answering[0].Endpoint, member.Endpoint)
		}
		if member.Distrust != nil {
			return condition.Stalled("ClientCANotTrusted", "%s refuses certificates from client-ca.crt; add that to its --trusted-ca-file and restart it: %v", member.Endpoint, member.Distrust)
		}
	}
	if state.Err != nil {
		return condition.Waiting("NoQuorum", "etcd does not act on requests (%v); most of its members must run and reach each other", state.Err)
	}
	return nil
}

func silent(state datastore.SharedState) string {
	var causes []string
	for _, member := range state.Members {
		if member.Err != nil {
			causes = append(causes, fmt.Sprintf("%s: %v", member.Endpoint, member.Err))
		} else if member.Status.Leader == 0 {
			causes = append(causes, member.Endpoint+": it has no leader")
		}
	}
	return strings.Join(causes, "; ")
}

// worry says what an admin should mend in a store that still serves.
func worry(state datastore.SharedState, expiry, now time.Time) *condition.Obstacle {
	if causes := silent(state); causes != "" {
		return condition.Waiting("MemberDown", "Not every member serves, so none is defragmented; see its log: %s", causes)
	}
	for _, member := range state.Members {
		if quota := member.Status.DbSizeQuota; quota > 0 && float64(member.Status.DbSizeInUse) > nearlyFull*float64(quota) {
			return condition.Waiting("NearlyFull", "The data takes over %.0f%% of the quota of %s; raise --quota-backend-bytes, or delete a cluster", 100*nearlyFull, member.Endpoint)
		}
	}
	if expiry.Sub(now) < expiryNotice {
		return condition.Waiting("CredentialsExpiring", "tls.crt or client-ca.crt ends on %s; replace it in spec.credentialsSecret", expiry.UTC().Format(time.DateOnly))
	}
	return nil
}
