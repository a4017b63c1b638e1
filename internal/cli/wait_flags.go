package cli

import (
	"errors"
	"math"
	"time"

	"github.com/spf13/cobra"
)

// waitFlags say whether and how long a command waits.
type waitFlags struct {
	wait    bool
	timeout time.Duration
}

func (w *waitFlags) addTo(cmd *cobra.Command, what string) {
	cmd.Flags().BoolVar(&w.wait, "wait", true, "Wait until "+what+".")
	addTimeoutFlag(cmd, &w.timeout, 10*time.Minute, "the outcome")
}

func addTimeoutFlag(cmd *cobra.Command, timeout *time.Duration, preset time.Duration, what string) {
	*timeout = preset
	cmd.Flags().Var((*positiveDuration)(timeout), "timeout", "How long to wait for "+what+".")
}

// addWaitTimeFlags adds Kosmos's --wait-time, and the --timeout that every other command has.
func addWaitTimeFlags(cmd *cobra.Command, seconds *uint32, note string) {
	cmd.Flags().Uint32Var(seconds, "wait-time", 120, "--timeout in seconds, as in Kosmos"+note+".")
	cmd.Flags().Var((*wholeSeconds)(seconds), "timeout", "How long to wait for the operator.")
	cmd.MarkFlagsMutuallyExclusive("timeout", "wait-time")
}

// positiveDuration is the value of a flag for which zero would be a trap.
type positiveDuration time.Duration

func (d *positiveDuration) Set(text string) error {
	parsed, err := time.ParseDuration(text)
	if err != nil || parsed <= 0 {
		return errors.New("must be a positive duration such as 90s or 10m")
	}
	*d = positiveDuration(parsed)
	return nil
}

// String is empty for a flag that is not given, so that the help shows no default.
func (d *positiveDuration) String() string {
	if *d == 0 {
		return ""
	}
	return time.Duration(*d).String()
}

func (d *positiveDuration) Type() string { return "duration" }

// wholeSeconds is a positiveDuration that is rounded up.
type wholeSeconds uint32

func (s *wholeSeconds) Set(text string) error {
	var d positiveDuration
	err := d.Set(text)
	*s = wholeSeconds(min(math.Ceil(time.Duration(d).Seconds()), math.MaxUint32))
	return err
}

func (s *wholeSeconds) String() string { return (time.Duration(*s) * time.Second).String() }
func (s *wholeSeconds) Type() string   { return "duration" }
