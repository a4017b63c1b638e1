package condition

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestOfTellsObstaclesFromFailures(t *testing.T) {
	stalled := Stalled("NoPorts", "add %d ports", 5)
	if got, expected := Of(fmt.Errorf("expose: %w", stalled)); got != stalled || !expected || !got.Stalled {
		t.Errorf("a wrapped obstacle gives %+v, %t", got, expected)
	}
	if got, expected := Of(errors.New("100% broken")); expected || got.Stalled || got.Message != "100% broken" {
		t.Errorf("a failure gives %+v, %t", got, expected)
	}
}

func TestAConditionHoldsOnlyForItsGeneration(t *testing.T) {
	var conditions []metav1.Condition
	Set(&conditions, 1, "Ready", true, "Ready", "")
	if !Holds(conditions, 1, "Ready") || Holds(conditions, 2, "Ready") || Holds(conditions, 1, "Other") {
		t.Errorf("Holds misreads %+v", conditions)
	}
	if Set(&conditions, 1, "Ready", false, "Down", ""); Holds(conditions, 1, "Ready") {
		t.Error("a false condition holds")
	}
}

func TestMessagesAreBoundedAndValid(t *testing.T) {
	var conditions []metav1.Condition
	Set(&conditions, 1, "Ready", false, "Down", "\xff"+strings.Repeat("é", 40000))
	if message := conditions[0].Message; len(message) > maxMessage+len("…") || !utf8.ValidString(message) || !strings.HasSuffix(message, "é…") {
		t.Errorf("got %q", message)
	}
	for items, want := range map[string]string{"a b c d": "a, b, c, d", "a b c d e f": "a, b, c, d, and 2 more"} {
		if got := Some(strings.Fields(items), ", "); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestSoonestIgnoresZero(t *testing.T) {
	for _, c := range [][3]time.Duration{{0, 0, 0}, {0, 2, 2}, {2, 0, 2}, {3, 2, 2}} {
		if got := Soonest(c[0], c[1]); got != c[2] {
			t.Errorf("Soonest(%d, %d) = %d", c[0], c[1], got)
		}
	}
}
