package listing

import (
	"io"
	"strings"
	"testing"
)

type lines []string

func (l lines) Print(out io.Writer, _ bool) error {
	_, err := io.WriteString(out, strings.Join(l, "\n")+"\n")
	return err
}

func TestAPipeGetsEachChangeOnce(t *testing.T) {
	for format, want := range map[Format]string{Table: "a\n---\nb\n", YAML: "- a\n---\n- b\n", JSON: "[\n  \"a\"\n]\n[\n  \"b\"\n]\n"} {
		var out strings.Builder
		live := NewLive(&out, format)
		for _, line := range []string{"a", "a", "b"} {
			if err := live.Show("banner", lines{line}); err != nil {
				t.Fatal(err)
			}
		}
		if out.String() != want {
			t.Errorf("%s: got %q, want %q", format, &out, want)
		}
	}
}

func TestATerminalGetsWhatFits(t *testing.T) {
	var out strings.Builder
	live := &Live{out: &out, format: Table, size: func() (int, int) { return 8, 5 }}
	for range 2 {
		if err := live.Show("As of", lines{"✗ a long line", "b", "c"}); err != nil {
			t.Fatal(err)
		}
	}
	frame := home + strings.Join([]string{"As of", "", "✗ a lon", "(the wi", eraseBelow}, eraseLine+"\n")
	if want := eraseScreen + frame + frame; out.String() != want {
		t.Errorf("got %q, want %q", &out, want)
	}
}
