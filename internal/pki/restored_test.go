package pki

import (
	"bytes"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

func TestRootsOfTheFirstFormat(t *testing.T) {
	files := maps.Clone(newRoots(t).files)
	delete(files, historyFile)
	roots := opened(t)(files, nil)
	if roots.Format() != Format || roots.EncryptedPrefix() != "k8s:enc:secretbox:v1:key1:" || !roots.Made[v1alpha1.RotateEncryptionKey].Equal(stamp(start)) {
		t.Errorf("got the format %s and the history %+v", roots.Format(), roots.History)
	}
	states := state{}.follow(t, "before", roots, start).rotated(t, start.Add(time.Minute), v1alpha1.RotateCA)
	if after := states[len(states)-1].roots; after.Format() != RootsFormat || after.EncryptedPrefix() != roots.EncryptedPrefix() || !after.Made[v1alpha1.RotateEncryptionKey].Equal(stamp(start)) {
		t.Errorf("a new CA led to the format %s and the history %+v", after.Format(), after.History)
	}
}

func TestAnyBackupCanBeReadAtAnyStage(t *testing.T) {
	states := firstState(t).rotated(t, start, v1alpha1.RotationTargets()...)
	states = append(states, states[len(states)-1].rotated(t, start.Add(time.Second), v1alpha1.RotateEncryptionKey)[1:]...)
	for _, backup := range states {
		wantReadable := func(where string, roots *Roots) {
			t.Helper()
			var names []string
			for _, key := range roots.encryptionKeys {
				names = append(names, key.Name)
			}
			if len(slices.Compact(slices.Sorted(slices.Values(names)))) != len(names) {
				t.Errorf("a backup from %s, in %s: the keys are called %v", backup.name, where, names)
			}
			for _, key := range backup.roots.encryptionKeys {
				if !slices.Contains(roots.encryptionKeys, key) {
					t.Errorf("a backup from %s, in %s: %s is missing", backup.name, where, key.Name)
				}
			}
		}
		for _, current := range states {
			restored := opened(t)(RootsForRestore(current.roots.files, backup.roots.files))
			wantReadable(current.name, restored)
			if restored.EncryptedPrefix() != current.roots.EncryptedPrefix() || restored.MachineTrust() != current.roots.MachineTrust() {
				t.Errorf("a backup from %s changed what is in use at %s", backup.name, current.name)
			}
			if again := opened(t)(RootsForRestore(restored.files, backup.roots.files)); !maps.EqualFunc(again.files, restored.files, bytes.Equal) {
				t.Errorf("a backup from %s changed the roots at %s twice", backup.name, current.name)
			}
		}
		twin := opened(t)(RootsForCopy(backup.roots.files, start))
		wantReadable("a copy", twin)
		if twin.Rotation != nil || twin.Knows(backup.roots.CAHash()) || slices.Contains(backup.roots.TokenKeyIDs(), twin.TokenKeyIDs()[0]) ||
			backup.roots.Reads(twin.EncryptionKeyName) || !twin.HasPast() {
			t.Errorf("a copy from %s shares more with its original than keys to read with", backup.name)
		}
	}
}
