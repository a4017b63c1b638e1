package cli

import (
	"github.com/spf13/cobra"

	"github.com/kubenest-io/kubenest/internal/cli/internal/listing"
)

func addOutputFlag(cmd *cobra.Command, format *listing.Format) {
	*format = listing.Table
	cmd.Flags().VarP(format, "output", "o", "Output format: table, wide, json or yaml.")
	completeWith(cmd, "output", listing.Formats()...)
}
