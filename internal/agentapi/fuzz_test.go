package agentapi

import (
	"slices"
	"strings"
	"testing"
)

func FuzzParseToken(f *testing.F) {
	seed := tokenPrefix + strings.Repeat("ab", 25) + "aa"
	for _, text := range []string{seed, " " + strings.ToUpper(seed) + "\r\n", seed[:20], ""} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		token, err := ParseToken(text)
		if err != nil {
			// The format's number is no secret, and is all that a refusal may tell.
			_, refusal := ParseToken(tokenVersion.FindString(strings.ToLower(strings.TrimSpace(text))))
			if err.Error() != refusal.Error() {
				t.Fatalf("the refusal depends on the secret: %v", err)
			}
			return
		}
		if again, err := ParseToken(token.Reveal()); err != nil || again.ID() != token.ID() {
			t.Fatalf("%s reads back as %s: %v", token, again, err)
		}
	})
}

func FuzzParsePorts(f *testing.F) {
	for _, text := range []string{"6443,20000-20999\n", "0-65535,65535", "9-3", ""} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		ports, err := ParsePorts(text)
		if err != nil {
			return
		}
		if again, err := ParsePorts(FormatPorts(ports)); err != nil || !slices.Equal(again, ports) {
			t.Fatalf("%s reads back as %s: %v", FormatPorts(ports), FormatPorts(again), err)
		}
	})
}
