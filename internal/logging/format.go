// Package logging sets the form of the operator's log, and has each line about a tenant name it under one key.
package logging

import (
	"fmt"
	"io"
	"log/slog"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

// Format is the value of a flag.
type Format string

// The formats.
const (
	Text Format = "text"
	JSON Format = "json"
)

// String implements pflag.Value.
func (f *Format) String() string { return string(*f) }

// Type implements pflag.Value.
func (*Format) Type() string { return "format" }

// Set implements pflag.Value.
func (f *Format) Set(value string) error {
	if Format(value) != Text && Format(value) != JSON {
		return fmt.Errorf("choose %s or %s", Text, JSON)
	}
	*f = Format(value)
	return nil
}

// Start sets up the whole program's log, that of its libraries too. JSON goes to out, and text where klog's flags say.
func Start(format Format, verbosity klog.Level, out io.Writer) {
	if format == JSON {
		handler := slog.NewJSONHandler(out, &slog.HandlerOptions{Level: slog.Level(-verbosity)})
		klog.SetLoggerWithOptions(logr.FromSlogHandler(handler), klog.ContextualLogger(true))
	}
	log.SetLogger(klog.Background())
}
