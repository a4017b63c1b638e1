package client

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kubenest-io/kubenest/internal/agentapi"
)

func TestEachLabelsWholeLines(t *testing.T) {
	doors := []agentapi.Door{{Machine: agentapi.Machine{Name: "n2"}}, {Machine: agentapi.Machine{Name: "n3"}}}
	var stdout, stderr bytes.Buffer
	var halfway sync.WaitGroup
	halfway.Add(len(doors))
	err := Each(doors, &stdout, &stderr, func(door agentapi.Door, stdout, stderr io.Writer) error {
		fmt.Fprint(stdout, "one\ntw")
		halfway.Done()
		halfway.Wait()
		fmt.Fprint(stdout, "o")
		if door.Name == "n2" {
			return nil
		}
		fmt.Fprint(stderr, "unfinished")
		return errors.New("broken")
	})
	if diff := cmp.Diff([]string{"n2: one\n", "n2: two\n", "n3: one\n", "n3: two\n"}, slices.Sorted(strings.Lines(stdout.String()))); diff != "" {
		t.Error(diff)
	}
	if stderr.String() != "n3: unfinished\nn3: broken\n" || err == nil || err.Error() != "failed on 1 of 2 machines: n3" {
		t.Errorf("got %q, %v", &stderr, err)
	}
}
