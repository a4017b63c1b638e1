package pki

import (
	"fmt"
	"slices"
	"time"

	apiserverv1 "k8s.io/apiserver/pkg/apis/apiserver/v1"
)

// RootsForCopy returns new roots that can read the Secrets in a backup's data, and that accept none of its credentials.
func RootsForCopy(backup Files, now time.Time) (Files, error) {
	fresh, err := NewRootFiles(now)
	if err != nil {
		return nil, err
	}
	return RootsForRestore(fresh, backup)
}

// RootsForRestore returns current, able to read the Secrets in a backup's data as well. Either may be at any stage of a
// rotation. Calling it on its own result changes nothing. The added keys go with the next rotation of the encryption key.
func RootsForRestore(current, backup Files) (Files, error) {
	ours, err := ParseRoots(current)
	if err != nil {
		return nil, fmt.Errorf("the cluster's keys: %w", err)
	}
	theirs, err := ParseRoots(backup)
	if err != nil {
		return nil, fmt.Errorf("the backup's keys: %w", err)
	}
	missing := slices.DeleteFunc(theirs.encryptionKeys, func(key apiserverv1.Key) bool { return slices.Contains(ours.encryptionKeys, key) })
	if len(missing) == 0 {
		return current, nil
	}
	return ours.changed(func(files Files, _ *History) error { return addPreviousKeys(files, missing...) })
}
