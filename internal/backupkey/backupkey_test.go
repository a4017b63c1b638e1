package backupkey

import (
	"encoding/base64"
	"strings"
	"testing"

	"filippo.io/age"
	"golang.org/x/text/encoding/unicode"
)

func generate(t *testing.T) (string, *age.X25519Identity) {
	t.Helper()
	file, err := Generate()
	if err != nil {
		t.Fatal(err)
	}
	identities, err := age.ParseIdentities(strings.NewReader(string(file)))
	if err != nil {
		t.Fatalf("age does not read a generated file: %v", err)
	}
	return string(file), identities[0].(*age.X25519Identity)
}

func TestReadsFilesAsPeopleSaveThem(t *testing.T) {
	first, one := generate(t)
	second, two := generate(t)
	clean := first + second
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	if err != nil {
		t.Fatal(err)
	}
	for name, file := range map[string]string{
		"clean": clean, "CRLF": strings.ReplaceAll(clean, "\n", "\r\n"), "CR": strings.ReplaceAll(clean, "\n", "\r"), "BOM": "\ufeff" + clean, "UTF-16": wide,
		"spaces": strings.ReplaceAll(clean, "\n", " \n\n\t"), "bare": one.String() + "\n" + two.String(),
	} {
		keys, err := Parse([]byte(file))
		if err != nil || len(keys) != 2 || keys[0].String() != one.String() || keys[1].String() != two.String() {
			t.Errorf("%s: got %d keys, %v", name, len(keys), err)
		}
	}
}

func TestRefusesOtherFilesWithoutQuotingThem(t *testing.T) {
	file, key := generate(t)
	secret := key.String()
	for _, c := range []struct{ file, want string }{
		{"", "holds no key"},
		{"# nothing\n", "holds no key"},
		{"\n" + secret[:len(secret)-1], "line 2 is a key that is mistyped"},
		{key.Recipient().String(), "public key"},
		{base64.StdEncoding.EncodeToString([]byte(file)), "base64"},
		{base64.StdEncoding.EncodeToString([]byte(secret)), "base64"},
		{"key: " + secret, "not an X25519 key"},
		{file + strings.Repeat("\n", MaxBytes), "too large"},
	} {
		if _, err := Parse([]byte(c.file)); err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), secret[16:24]) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}
