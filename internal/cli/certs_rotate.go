package cli

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubenest-io/kubenest/internal/cli/internal/await"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// shortOverlap is the longest that the command sits through.
const shortOverlap = 2 * time.Minute

var rotationTitles = map[v1alpha1.RotationStage]string{
	v1alpha1.RotationTrust:   "Trust: accept the old and the new",
	v1alpha1.RotationSwitch:  "Switch: sign and encrypt with the new",
	v1alpha1.RotationReissue: "Reissue: replace what the old has made",
	v1alpha1.RotationOverlap: "Overlap: let the last users of the old catch up",
	v1alpha1.RotationRetire:  "Retire: stop accepting the old",
}

// rotation is what the command asks for, and then follows.
type rotation struct {
	targets           []v1alpha1.RotationTarget
	noOverlap, finish bool
	// since is a time that each target's key is not older than, once the rotation has begun.
	since metav1.Time
	// began is when the rotation that --finish ends began. Newer keys are those of the next.
	began metav1.Time
}

func (a *app) rotateCommand() *cobra.Command {
	var r rotation
	cmd := &cobra.Command{
		Use:   "rotate-ca NAME",
		Short: "Replace a cluster's CA, or its keys for tokens and Secrets",
		Long: `Replace a cluster's CA, or its keys for tokens and Secrets, while the cluster keeps running.

Old kubeconfigs and tokens work until the overlap ends, by default a day later. The command returns when
the overlap begins. Run again before then, it follows the rotation that is under way. With --no-overlap it
always asks for new keys, which come after that rotation.`,
		Example: `  kosmosctl certs rotate-ca demo
  kosmosctl certs rotate-ca demo --finish

  # After a leak: everything, and shut the old out as soon as possible
  kosmosctl certs rotate-ca demo --service-account-key --encryption-key --etcd-ca --no-overlap

  # One key alone
  kosmosctl certs rotate-ca demo --ca=false --encryption-key`,
	}
	flags := cmd.Flags()
	chosen := map[v1alpha1.RotationTarget]*bool{
		v1alpha1.RotateCA:                flags.Bool("ca", true, "Replace the CAs of the cluster, the front proxy and the tunnel."),
		v1alpha1.RotateEtcdCA:            flags.Bool("etcd-ca", false, "Replace etcd's CAs. Its members restart, which may fail requests."),
		v1alpha1.RotateServiceAccountKey: flags.Bool("service-account-key", false, "Replace the key that signs service-account tokens."),
		v1alpha1.RotateEncryptionKey:     flags.Bool("encryption-key", false, "Replace the key that encrypts Secrets."),
	}
	flags.BoolVar(&r.noOverlap, "no-overlap", false, "Shut old kubeconfigs and tokens out as soon as the cluster itself is done with them.")
	flags.BoolVar(&r.finish, "finish", false, "Start nothing, and end the overlap of the rotation that is under way.")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		r.targets = slices.DeleteFunc(v1alpha1.RotationTargets(), func(target v1alpha1.RotationTarget) bool { return !*chosen[target] })
		if r.finish && slices.ContainsFunc([]string{"ca", "etcd-ca", "service-account-key", "encryption-key", "no-overlap"}, flags.Changed) {
			return usagef("--finish ends the rotation that is under way, and goes with no flag that starts one")
		}
		if len(r.targets) == 0 {
			return usagef("--ca=false needs --etcd-ca, --service-account-key or --encryption-key")
		}
		return nil
	}
	return a.clusterCommand(cmd, "the overlap begins, or the rotation ends", func(ctx context.Context, c *cluster, f waitFlags) error {
		var done string
		if err := c.request(ctx, func(vc *v1alpha1.VirtualCluster) (err error) {
			done, err = r.ask(c, vc, time.Now())
			return err
		}); err != nil {
			return err
		}
		fmt.Fprintf(a.Out, "virtualcluster.kosmos.io/%s %s\n", c.key.Name, done)
		if !f.wait {
			return nil
		}
		return r.follow(ctx, c, f.timeout)
	})
}

// ask writes the request into the spec, and says what it comes to.
func (r *rotation) ask(c *cluster, vc *v1alpha1.VirtualCluster, now time.Time) (string, error) {
	spec, status := &vc.Spec.Certificates, &vc.Status.Certificates
	running := status.Rotation
	switch {
	case r.finish && running == nil:
		return "", fmt.Errorf("the cluster %s has no rotation to finish", c.key)
	case r.finish:
		r.targets, r.began = running.Targets, newestKey(status)
		endOverlap(spec, r.began, now)
		return "end of the overlap requested", nil
	case running != nil && !r.noOverlap:
		if !r.repeats(running) {
			return "", fmt.Errorf("the cluster %s is at the stage %s of a rotation of %v\nWait for its end, or hasten that with `kosmosctl certs rotate-ca %s --finish`. After a leak, add --no-overlap",
				c.key, running.Stage, running.Targets, c.args())
		}
		return "rotation is under way already", nil
	}
	at := after(now, newestKey(status))
	r.since = at
	for _, target := range r.targets {
		if status.Key(target) == nil {
			return "", fmt.Errorf("the cluster %s has no %s of its own: its etcd is a shared DataStore", c.key, target)
		}
		*spec.RotateAt.Of(target) = &at
	}
	if r.noOverlap {
		spec.EndOverlapAt = &at
	}
	if running != nil {
		// What has leaked may be the keys that it brings.
		return "rotation requested, to follow the one under way", nil
	}
	return "rotation requested", nil
}

// repeats tells that the command may be the one that began the running rotation, which returns at the overlap.
func (r *rotation) repeats(running *v1alpha1.RotationStatus) bool {
	return running.Stage != v1alpha1.RotationOverlap && running.Stage != v1alpha1.RotationRetire &&
		!slices.ContainsFunc(r.targets, func(target v1alpha1.RotationTarget) bool { return !slices.Contains(running.Targets, target) })
}

// newestKey returns when the last rotation began, or else when the cluster got its keys.
func newestKey(status *v1alpha1.CertificatesStatus) (made metav1.Time) {
	for _, key := range status.Keys {
		if made.Before(&key.CreationTime) {
			made = key.CreationTime
		}
	}
	return made
}

// endOverlap cuts the overlap of the running rotation, and leaves that of a queued one as it is. A cut counts for
// that one only if it has the time of its request.
func endOverlap(spec *v1alpha1.Certificates, began metav1.Time, now time.Time) {
	at := after(now, began)
	if cut := spec.EndOverlapAt; cut != nil && began.Before(cut) && !at.Before(cut) {
		return
	}
	for slices.ContainsFunc(v1alpha1.RotationTargets(), func(target v1alpha1.RotationTarget) bool { return at.Equal(*spec.RotateAt.Of(target)) }) {
		at.Time = at.Add(time.Second)
	}
	spec.EndOverlapAt = &at
}

// past tells that the rotation has left a stage behind.
func (r *rotation) past(vc *v1alpha1.VirtualCluster, stage v1alpha1.RotationStage) bool {
	status, stages := &vc.Status.Certificates, v1alpha1.RotationStages()
	if key := status.Key(r.targets[0]); key != nil && key.CreationTime.Before(&r.since) {
		return false
	}
	if r.finish && newestKey(status).After(r.began.Time) {
		return true
	}
	if status.Rotation == nil {
		return stage != v1alpha1.RotationRetire || certificatesInUse(vc)
	}
	return slices.Index(stages, status.Rotation.Stage) > slices.Index(stages, stage)
}

func (r *rotation) follow(ctx context.Context, c *cluster, timeout time.Duration) error {
	for _, stage := range v1alpha1.RotationStages() {
		if stage == v1alpha1.RotationOverlap {
			if end, err := r.overlapEnd(ctx, c, timeout); err != nil || time.Until(end) > shortOverlap {
				if err == nil {
					c.report.Printf("The cluster uses the new. Old kubeconfigs and tokens work until %s.\n"+
						"Get a new kubeconfig with `kosmosctl get kubeconfig %[2]s`.\nShut the old out earlier with `kosmosctl certs rotate-ca %[2]s --finish`.",
						end.UTC().Format(time.RFC3339), c.args())
				}
				return err
			}
		}
		if err := c.awaitState(ctx, timeout, rotationTitles[stage], func(vc *v1alpha1.VirtualCluster) (bool, error) { return r.past(vc, stage), nil }); err != nil {
			return err
		}
	}
	if slices.Contains(r.targets, v1alpha1.RotateCA) {
		c.report.Printf("Old kubeconfigs no longer work. Get a new one with `kosmosctl get kubeconfig %[1]s`.\n"+
			"`kosmosctl certs check-expiration %[1]s` lists the pods that started before the new CA.", c.args())
	}
	return nil
}

// overlapEnd returns zero if the overlap is over.
func (r *rotation) overlapEnd(ctx context.Context, c *cluster, timeout time.Duration) (end time.Time, err error) {
	ctx, cancel := await.WithTimeout(ctx, timeout)
	defer cancel()
	err = c.await(ctx, "the end time of the overlap of "+c.key.String(), func(ctx context.Context) (await.State, error) {
		vc, err := c.getLiving(ctx)
		if err != nil || r.past(vc, v1alpha1.RotationOverlap) {
			return await.State{Done: err == nil}, err
		}
		if running := vc.Status.Certificates.Rotation; running != nil && running.OverlapEndTime != nil && vc.Status.ObservedGeneration == vc.Generation {
			end = running.OverlapEndTime.Time
			return await.State{Done: true}, nil
		}
		return c.pending(vc, time.Now())
	})
	return end, err
}
