package pki

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// authoritiesOf are the CAs that are replaced together. Those of etcd are apart, because it has to restart for them.
var authoritiesOf = map[v1alpha1.RotationTarget][]Name{
	v1alpha1.RotateCA:     {ClusterCA, FrontProxyCA, TunnelCA},
	v1alpha1.RotateEtcdCA: {EtcdCA, EtcdPeerCA},
}

// Expiry returns when the first of a target's CAs ends, or zero for a target that is a key.
func (r *Roots) Expiry(target v1alpha1.RotationTarget) time.Time {
	var first time.Time
	for _, name := range authoritiesOf[target] {
		if end := r.Authorities[name].Certificate.NotAfter; first.IsZero() || end.Before(first) {
			first = end
		}
	}
	return first
}

func (r *Rotation) authorities() []Name {
	var names []Name
	for _, target := range r.Targets {
		names = append(names, authoritiesOf[target]...)
	}
	return names
}

// changed returns the roots as change leaves a copy of them.
func (r *Roots) changed(change func(Files, *History) error) (Files, error) {
	files, history := maps.Clone(r.files), r.History
	history.Made = maps.Clone(r.Made)
	if r.Rotation != nil {
		history.Rotation = new(*r.Rotation)
	}
	if err := change(files, &history); err != nil {
		return nil, err
	}
	return files, history.store(files)
}

// Renew returns the roots with a note that every certificate made until now is to be replaced.
func (r *Roots) Renew(now time.Time) (Files, error) {
	return r.changed(func(_ Files, history *History) error {
		history.Renewed = stamp(now)
		history.Reissues++
		return nil
	})
}

// Begin returns the roots at the first stage of a rotation, with a successor for each of its targets.
func (r *Roots) Begin(rotation Rotation, now time.Time) (Files, error) {
	if r.Rotation != nil {
		return nil, errors.New("a rotation is under way")
	}
	return r.changed(func(files Files, history *History) (err error) {
		rotation.Stage, rotation.StageTime, history.Rotation = v1alpha1.RotationTrust, stamp(now), &rotation
		for _, target := range rotation.Targets {
			history.Made[target] = stamp(now)
		}
		for _, name := range rotation.authorities() {
			// Some TLS libraries take a certificate whose issuer has its own name for a root.
			successor, err := NewAuthority(fmt.Sprintf("%s%s@%d", commonNamePrefix, name, now.Unix()), now)
			if err != nil {
				return err
			}
			files.Put(next+name, successor.Pair)
			if files[(next + name).chain()], err = r.Authorities[name].vouchFor(successor, now); err != nil {
				return err
			}
		}
		if rotation.Replaces(v1alpha1.RotateEncryptionKey) {
			files[next+EncryptionKeyFile] = newEncryptionKey()
		}
		if rotation.Replaces(v1alpha1.RotateServiceAccountKey) {
			files[next+TokenKeyFile], err = NewTokenKey()
		}
		return err
	})
}

// checkSuccessors makes sure that a switch would find all that it needs.
func (r *Roots) checkSuccessors() error {
	if r.Rotation == nil || r.Rotation.Stage != v1alpha1.RotationTrust {
		return nil
	}
	for _, name := range r.Rotation.authorities() {
		if _, err := parseStored(r.files, next+name); err != nil {
			return err
		}
	}
	for _, file := range r.Rotation.files() {
		if _, found := r.files[next+file]; !found {
			return fmt.Errorf("%s is missing", next+file)
		}
	}
	return nil
}

// files returns the names of the files that a switch replaces.
func (r *Rotation) files() []string {
	var files []string
	for _, name := range r.authorities() {
		files = append(files, name.Cert(), name.Key(), name.chain())
	}
	if r.Replaces(v1alpha1.RotateServiceAccountKey) {
		files = append(files, TokenKeyFile)
	}
	if r.Replaces(v1alpha1.RotateEncryptionKey) {
		files = append(files, EncryptionKeyFile)
	}
	return files
}

// Advance returns the roots at the next stage of their rotation, or with none after the last.
func (r *Roots) Advance(now time.Time) (Files, error) {
	if r.Rotation == nil {
		return nil, errors.New("no rotation is under way")
	}
	return r.changed(func(files Files, history *History) error {
		rotation, stages := history.Rotation, v1alpha1.RotationStages()
		if rotation.Stage == v1alpha1.RotationRetire {
			history.Rotation, history.Ended = nil, stamp(now)
			return nil
		}
		rotation.Stage, rotation.StageTime = stages[slices.Index(stages, rotation.Stage)+1], stamp(now)
		switch rotation.Stage {
		case v1alpha1.RotationSwitch:
			return r.promote(files, history)
		case v1alpha1.RotationReissue:
			if rotation.Replaces(v1alpha1.RotateCA, v1alpha1.RotateServiceAccountKey) {
				history.Reissues++
			}
			if rotation.Replaces(v1alpha1.RotateCA) {
				history.AddonsCA = r.CAHash()
			}
		case v1alpha1.RotationRetire:
			retire(files, rotation)
		}
		return nil
	})
}

// EndUnchecked returns the roots without the rotation that is in its overlap, for a cluster that cannot run. The old
// encryption keys stay, since nobody can look whether a restore has brought Secrets that need them.
func (r *Roots) EndUnchecked(now time.Time) (Files, error) {
	if r.Rotation == nil || r.Rotation.Stage != v1alpha1.RotationOverlap {
		return nil, errors.New("no rotation is in its overlap")
	}
	return r.changed(func(files Files, history *History) error {
		retire(files, history.Rotation)
		if keys, found := r.files[previousKeysFile]; found {
			files[previousKeysFile] = keys
		}
		history.Rotation, history.Ended = nil, stamp(now)
		return nil
	})
}

// promote puts the successors in charge. The old signing keys go at once, since nothing needs them again.
func (r *Roots) promote(files Files, history *History) (err error) {
	rotation := history.Rotation
	for _, name := range rotation.authorities() {
		files[previous+name.Cert()] = files[name.Cert()]
	}
	for _, file := range rotation.files() {
		files[file] = files[next+file]
		delete(files, next+file)
	}
	if rotation.Replaces(v1alpha1.RotateCA) {
		history.Switched = rotation.StageTime
		history.FormerCAs = append([]string{r.CAHash()}, r.FormerCAs[:min(len(r.FormerCAs), maxChain-1)]...)
	}
	if rotation.Replaces(v1alpha1.RotateServiceAccountKey) {
		if files[previous+TokenVerifiersFile], err = encodePublicKeys(r.tokenKeys[0]); err != nil {
			return err
		}
	}
	if rotation.Replaces(v1alpha1.RotateEncryptionKey) {
		history.EncryptionKeyName = nameOfKey(files[EncryptionKeyFile])
		return addPreviousKeys(files, r.encryptionKeys[0])
	}
	return nil
}

func retire(files Files, rotation *Rotation) {
	for _, name := range rotation.authorities() {
		delete(files, previous+name.Cert())
	}
	if rotation.Replaces(v1alpha1.RotateServiceAccountKey) {
		delete(files, previous+TokenVerifiersFile)
	}
	if rotation.Replaces(v1alpha1.RotateEncryptionKey) {
		delete(files, previousKeysFile)
	}
}
