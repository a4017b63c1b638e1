package cluster

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"time"

	"k8s.io/apimachinery/pkg/version"

	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/memberrights"
	"github.com/kubenest-io/kubenest/internal/members"
	"github.com/kubenest-io/kubenest/internal/observe"
)

const (
	// glanceInterval gathers the changes of many Nodes into one report. A glance sends no request.
	glanceInterval = 500 * time.Millisecond
	// A member is asked about its version, the root's rights and its CAs every inspectInterval, and every
	// troubleInterval while something is wrong with those.
	inspectInterval = time.Minute
	troubleInterval = 3 * time.Second
	requestTimeout  = 20 * time.Second
)

// health is what is known of a member that answers.
type health struct {
	// settings are those that the session began with.
	settings    string
	id, version string
	capacity    capacity
	lacks       []memberrights.Lack
	// expiry is zero for a credential that does not tell.
	expiry time.Time
	// renewed tells that the credential is the controller's to renew, and renewalFailure why that has failed.
	renewed        bool
	renewalFailure string
}

// observe is the session with a member.
func (r *reconciler) observe(ctx context.Context, member *members.Member, report func(health)) error {
	nodes, err := watchNodes(ctx, member.Clientset)
	if err != nil {
		return err
	}
	defer nodes.stop()
	now, reported := health{settings: settings(member.Cluster), id: member.ID}, health{}
	var inspected time.Time
	for {
		if err := nodes.update(&now.capacity); err != nil {
			return err
		}
		if !member.Cluster.IsRoot() {
			now.expiry = member.Expiry()
		}
		secret, due := r.renewable(ctx, member.Cluster)
		now.renewed = secret != nil
		troubled := len(now.lacks) > 0 || now.renewalFailure != ""
		if since := time.Since(inspected); since > inspectInterval || troubled && since > troubleInterval || due && !troubled || !now.expiry.Equal(reported.expiry) {
			if err := inspect(ctx, member, &now); err != nil {
				return err
			}
			if now.renewalFailure = ""; now.renewed {
				if err := r.renew(ctx, member, secret, due); err != nil {
					now.renewalFailure = err.Error()
				}
			}
			inspected = time.Now()
		}
		if ctx.Err() == nil && !reflect.DeepEqual(now, reported) {
			reported = now
			report(now)
		}
		if !observe.Pause(ctx, glanceInterval) {
			return nil
		}
	}
}

func inspect(ctx context.Context, member *members.Member, now *health) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	var server version.Info
	content, err := member.Clientset.CoreV1().RESTClient().Get().AbsPath("/version").DoRaw(ctx)
	if err == nil {
		err = json.Unmarshal(content, &server)
	}
	if err != nil {
		return fmt.Errorf("ask for its version: %w", err)
	}
	if now.version = condition.Clip(server.GitVersion, 63); !member.Cluster.IsRoot() {
		now.lacks, err = memberrights.Review(ctx, member.Clientset.AuthorizationV1(), memberrights.UsesOf(member.Cluster))
	}
	return err
}
