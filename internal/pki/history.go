package pki

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/kubenest-io/kubenest/internal/checksum"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

const (
	historyFile = "history.json"
	// firstKeyName is what roots with no history call their encryption key.
	firstKeyName = "key1"
)

// History is stored with the roots, so that one write changes both, and a backup of them knows where it stands.
type History struct {
	// Made tells when the newest of each target was made.
	Made map[v1alpha1.RotationTarget]time.Time `json:"made"`
	// Renewed is the time before which no certificate is kept.
	Renewed time.Time `json:"renewed"`
	// Reissues counts the times that every machine has had to get new certificates and tokens.
	Reissues          int    `json:"reissues,omitempty"`
	EncryptionKeyName string `json:"encryptionKeyName"`
	// Switched is when the cluster's CA took over from the first of FormerCAs, which are hashes.
	Switched  time.Time `json:"switched,omitzero"`
	FormerCAs []string  `json:"formerCAs,omitempty"`
	// AddonsCA is the hash of the last CA for which the add-ons were to restart.
	AddonsCA string    `json:"addonsCA,omitempty"`
	Rotation *Rotation `json:"rotation,omitempty"`
	// Ended is when the last rotation ended.
	Ended time.Time `json:"ended,omitzero"`
}

// Rotation is the replacement of some of the roots.
type Rotation struct {
	Targets []v1alpha1.RotationTarget `json:"targets"`
	// Asked is the time of the latest request that it answers, or of its start if it is Automatic.
	Asked time.Time `json:"asked"`
	// Automatic tells that it replaces the cluster's CA although nobody asked for that.
	Automatic bool                   `json:"automatic,omitempty"`
	Stage     v1alpha1.RotationStage `json:"stage"`
	StageTime time.Time              `json:"stageTime"`
}

// Replaces tells whether any of these is among the targets.
func (r *Rotation) Replaces(targets ...v1alpha1.RotationTarget) bool {
	return slices.ContainsFunc(targets, func(target v1alpha1.RotationTarget) bool { return slices.Contains(r.Targets, target) })
}

// stamp returns a time as certificates and the API hold it.
func stamp(t time.Time) time.Time { return t.UTC().Truncate(time.Second) }

func firstHistory(made time.Time) History {
	history := History{Made: map[v1alpha1.RotationTarget]time.Time{}, Renewed: stamp(made), EncryptionKeyName: firstKeyName}
	for _, target := range v1alpha1.RotationTargets() {
		history.Made[target] = stamp(made)
	}
	return history
}

func (r *Roots) parseHistory() error {
	content, found := r.files[historyFile]
	if !found {
		r.History = firstHistory(IssueTime(r.Authorities[ClusterCA].Certificate))
		return nil
	}
	if json.Unmarshal(content, &r.History) != nil || r.Made == nil || r.EncryptionKeyName == "" ||
		r.Rotation != nil && !slices.Contains(v1alpha1.RotationStages(), r.Rotation.Stage) {
		return fmt.Errorf("%s is not a history of the roots", historyFile)
	}
	return nil
}

func (h History) store(files Files) (err error) {
	files[historyFile], err = json.Marshal(h)
	return err
}

// MachineTrust changes whenever the machines need other CAs, or new certificates before theirs are due.
func (r *Roots) MachineTrust() string {
	return checksum.Of(r.Trusted(ClusterCA), fmt.Append(nil, r.Reissues))
}
