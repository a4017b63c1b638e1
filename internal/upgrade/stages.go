// Package upgrade decides how a tenant gets from one Kubernetes version to the next. It does no I/O.
package upgrade

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// Stage is a part of an upgrade.
type Stage string

// The stages.
const (
	Checks      Stage = "Checks"
	Backup      Stage = "Backup"
	APIServers  Stage = "APIServers"
	Controllers Stage = "Controllers"
	Addons      Stage = "Addons"
	Kubelets    Stage = "Kubelets"
)

// Stages are in order.
var Stages = []Stage{Checks, Backup, APIServers, Controllers, Addons, Kubelets}

// Health are the conditions that must hold before the API servers move.
var Health = []string{v1alpha1.ConditionEtcdReady, v1alpha1.ConditionControlPlaneReady, v1alpha1.ConditionAddonsReady}

// ReasonUpgrading is that of UpToDate while an upgrade makes progress, or waits for what should pass by itself.
const ReasonUpgrading = "Upgrading"

// NeedsPerson tells which reasons of UpToDate do not pass by themselves.
func NeedsPerson(reason string) bool {
	return slices.Contains([]string{v1alpha1.ReasonUpgradeRefused, v1alpha1.ReasonUpgradeBlocked, v1alpha1.ReasonBackupFailed, v1alpha1.ReasonKubeletFailed}, reason)
}

// StageOf returns the stage of the upgrade under way. From APIServers on, the parts' versions tell it.
func StageOf(status *v1alpha1.VirtualClusterStatus) Stage {
	switch u, operation := status.Upgrade, status.Operation(v1alpha1.OperationUpgrade); {
	case u.APIServer != u.To && operation != nil && operation.Stage == string(Backup):
		return Backup
	case u.APIServer != u.To:
		return Checks
	case u.Controllers != u.To:
		return APIServers
	case u.Addons != u.To:
		return Controllers
	case u.Kubelets != u.To:
		return Addons
	}
	return Kubelets
}

// Committed tells that an upgrade has moved the API servers and has not ended. It can then only go forward.
func Committed(u v1alpha1.UpgradeStatus) bool {
	return cmp.Or(u.From, u.Addons, u.APIServer) != u.APIServer
}

// MovesControlPlane tells that an upgrade is committed, and has more than kubelets left.
func MovesControlPlane(status *v1alpha1.VirtualClusterStatus) bool {
	return status.Operation(v1alpha1.OperationUpgrade) != nil && Committed(status.Upgrade) && StageOf(status) != Kubelets
}

// Target returns the version to work towards now, and why the one asked for is refused, if it is. Another minor version
// waits for the end of an upgrade that is committed.
func Target(asked string, u v1alpha1.UpgradeStatus) (string, error) {
	if asked == "" || asked == u.APIServer {
		return u.APIServer, nil
	}
	if err := Check(u.APIServer, asked); err != nil || Committed(u) && !SameMinor(asked, u.APIServer) {
		return u.APIServer, err
	}
	return asked, nil
}

// Check refuses downgrades and skips, as the CRD does.
func Check(from, to string) error {
	old, err := version.ParseGeneric(from)
	if err != nil {
		return err
	}
	wanted, err := version.ParseGeneric(to)
	switch {
	case err != nil:
		return err
	case wanted.LessThan(old):
		return fmt.Errorf("%s is older than %s, which may have written data that it cannot read", to, from)
	case wanted.Major() != old.Major() || wanted.Minor() > old.Minor()+1:
		return fmt.Errorf("%s to %s skips a minor version; go to v%d.%d first", from, to, old.Major(), old.Minor()+1)
	}
	return nil
}

// Older compares the numbers of two versions. One that cannot be read is older than any.
func Older(a, b string) bool {
	first, firstErr := version.ParseGeneric(a)
	second, secondErr := version.ParseGeneric(b)
	return secondErr == nil && (firstErr != nil || first.LessThan(second))
}

// SameMinor tells that two versions differ at most in their patch.
func SameMinor(a, b string) bool {
	first, firstErr := version.ParseGeneric(a)
	second, secondErr := version.ParseGeneric(b)
	return firstErr == nil && secondErr == nil && first.Major() == second.Major() && first.Minor() == second.Minor()
}
