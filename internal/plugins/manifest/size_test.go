package manifest

import "testing"

func TestCountValuesSkipsText(t *testing.T) {
	for text, want := range map[string]int{`{"a": [1, 2, {"b": 3}]}`: 5, `{"a": "[{,\",,"}`: 1, `["\\", 1]`: 2} {
		if got := CountValues([]byte(text)); got != want {
			t.Errorf("%s has %d, want %d", text, got, want)
		}
	}
}
