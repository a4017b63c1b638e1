package checksum

import "testing"

// A release that digests the same content differently would restart every control plane.
func TestDigestIsStable(t *testing.T) {
	if got, want := OfFiles(map[string]string{"b": "2", "a": "1"}), "63662dceceaac3caee9e43ac"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestDifferentFilesDiffer(t *testing.T) {
	seen := map[string]map[string]string{}
	for _, files := range []map[string]string{{}, {"a": ""}, {"a": "bc"}, {"ab": "c"}, {"b": "bc"}, {"a": "b", "c": ""}, {"a": "", "c": "b"}} {
		digest := OfFiles(files)
		if other, taken := seen[digest]; taken {
			t.Errorf("%q and %q have one digest", files, other)
		}
		seen[digest] = files
	}
}
