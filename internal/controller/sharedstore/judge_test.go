package sharedstore

import (
	"cmp"
	"errors"
	"testing"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/datastore"
)

func TestJudge(t *testing.T) {
	type state = datastore.SharedState
	now, down := time.Now(), datastore.SharedMember{Err: errors.New("connection refused")}
	release := func(version string) func(*state) { return func(s *state) { s.Members[1].Status.Version = version } }
	for name, test := range map[string]struct {
		change         func(*state)
		refusal, worry string
		distrusted     bool
	}{
		"well":            {change: func(*state) {}},
		"one down":        {change: func(s *state) { s.Members[0] = down }, worry: "MemberDown"},
		"one cut off":     {change: func(s *state) { s.Members[0].Status.Leader = 0 }, worry: "MemberDown"},
		"all down":        {change: func(s *state) { s.Members = []datastore.SharedMember{down} }, refusal: "EtcdUnreachable", distrusted: true},
		"no quorum":       {change: func(s *state) { s.Err = rpctypes.ErrTimeout }, refusal: "NoQuorum", distrusted: true},
		"no admin":        {change: func(s *state) { s.Err = rpctypes.ErrUserNotFound }, refusal: "NotAdmin", distrusted: true},
		"two clusters":    {change: func(s *state) { s.Members[2].Status.Header.ClusterId = 2 }, refusal: "EndpointsDiffer", distrusted: true},
		"one distrusts":   {change: func(s *state) { s.Members[2].Distrust = down.Err }, refusal: "ClientCANotTrusted", distrusted: true},
		"open to all":     {change: func(s *state) { s.Authenticates = false }, refusal: "AuthenticationOff"},
		"full":            {change: func(s *state) { s.Members[0].Status.Errors = []string{"memberID:1 alarm:NOSPACE"} }, refusal: "EtcdFull"},
		"corrupt":         {change: func(s *state) { s.Members[0].Status.Errors = []string{"memberID:1 alarm:CORRUPT"} }, refusal: "EtcdCorrupt"},
		"nearly full":     {change: func(s *state) { s.Members[0].Status.DbSizeInUse = 81 }, worry: "NearlyFull"},
		"3.4":             {change: release("3.4.99"), refusal: "EtcdTooOld"},
		"3.5 with a hole": {change: release("3.5.32"), refusal: "EtcdTooOld"},
		"3.5 mended":      {change: release("3.5.33")},
		"3.6 with a hole": {change: release("3.6.5"), refusal: "EtcdTooOld"},
		"3.7 with a hole": {change: release("3.7.0"), refusal: "EtcdTooOld"},
		"a later line":    {change: release("3.8.0")},
		"no version":      {change: release(""), refusal: "EtcdTooOld"},
	} {
		s := state{Authenticates: true}
		for range 3 {
			s.Members = append(s.Members, datastore.SharedMember{Status: &etcdserverpb.StatusResponse{
				Header: &etcdserverpb.ResponseHeader{ClusterId: 1}, Leader: 1, Version: "3.6.14", DbSizeQuota: 100,
			}})
		}
		test.change(&s)
		view, none := judge(s, now.AddDate(1, 0, 0), now), &condition.Obstacle{}
		if cmp.Or(view.Refusal, none).Reason != test.refusal || cmp.Or(view.Worry, none).Reason != test.worry || view.Trusted == test.distrusted {
			t.Errorf("%s: got %+v", name, view)
		}
		if soon := judge(s, now.AddDate(0, 0, 29), now).Worry; name == "well" && cmp.Or(soon, none).Reason != "CredentialsExpiring" {
			t.Errorf("a month before the credentials end: got %v", soon)
		}
	}
}
