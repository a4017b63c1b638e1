package textfile

import "testing"

func TestValueIsTheSameHoweverItWasSaved(t *testing.T) {
	for _, c := range []struct{ file, want string }{
		{"", ""},
		{"a", "a"},
		{" k\u00e9y\n", "k\u00e9y"},
		{"\ufeffkey\r\n", "key"},
		{"key\u00a0", "key"},
		{"\xff\xfek\x00\xe9\x00\r\x00\n\x00", "k\u00e9"},
		{"\xfe\xff\x00k\x00\xe9", "k\u00e9"},
		{"\xff\xfek\x00e", "k\ufffd"},
	} {
		if got := Value(c.file); got != c.want {
			t.Errorf("%q gives %q, want %q", c.file, got, c.want)
		}
	}
}
