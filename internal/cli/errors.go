package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation"
)

// usageError is a mistake in the command line.
type usageError struct{ error }

func usagef(format string, args ...any) error {
	return usageError{fmt.Errorf(format, args...)}
}

// explain adds what to do next to the failures that any command can meet.
func explain(err error) string {
	switch {
	case errors.Is(err, context.Canceled):
		return strings.Join(append([]string{"interrupted"}, besidesInterrupt(err)...), "\n")
	case apierrors.IsUnauthorized(err):
		return fmt.Sprintf("the host refused the kubeconfig's credentials: %v\nLog in again, or pick others with --kubeconfig or --context", err)
	// Admission refuses with the same status, and says what to do itself.
	case apierrors.IsForbidden(err) && strings.Contains(err.Error(), `User "`):
		return fmt.Sprintf("%v\nAsk an admin of the host for that right, or pick another user with --kubeconfig or --context", err)
	}
	return err.Error()
}

// besidesInterrupt returns the failures that were joined to an interrupt, such as that of a clean-up.
func besidesInterrupt(err error) []string {
	if !errors.Is(err, context.Canceled) {
		return []string{err.Error()}
	}
	var failures []string
	for ; err != nil; err = errors.Unwrap(err) {
		if joined, ok := err.(interface{ Unwrap() []error }); ok {
			for _, part := range joined.Unwrap() {
				failures = append(failures, besidesInterrupt(part)...)
			}
		}
	}
	return failures
}

// oneName and someNames do not repeat what they refuse, which could be a misplaced token.
func oneName(cmd *cobra.Command, args []string) error {
	if len(args) != 1 {
		return usagef("`%s` takes one NAME, not %d", cmd.CommandPath(), len(args))
	}
	return someNames(cmd, args)
}

func someNames(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return usagef("`%s` needs a NAME", cmd.CommandPath())
	}
	for _, name := range args {
		if len(validation.IsDNS1123Subdomain(name)) > 0 {
			return usagef("a NAME has only lower-case letters, digits, hyphens and dots, and starts and ends with a letter or digit")
		}
	}
	return nil
}

func checkNamespace(name string) error {
	if len(validation.IsDNS1123Label(name)) > 0 {
		return usagef("--namespace %q: a namespace has at most 63 lower-case letters, digits and hyphens", name)
	}
	return nil
}

// firstLine returns an error's cause without its advice.
func firstLine(err error) string {
	line, _, _ := strings.Cut(err.Error(), "\n")
	return line
}
