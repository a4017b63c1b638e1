package cli

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/kubenest-io/kubenest/internal/agentapi"
	"github.com/kubenest-io/kubenest/internal/textfile"
	"github.com/kubenest-io/kubenest/node-agent/internal/install"
)

const maxTokenBytes = 4096

func newInstall() *cobra.Command {
	options := install.Options{Store: store, JournalPath: journalPath}
	var pin string
	var keepSettings bool
	cmd := &cobra.Command{
		Use:   "install --name GLOBALNODE --ca-cert-hash sha256:HEX < TOKEN",
		Short: "Install the agent as a systemd service and enrol it, with the token on standard input",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if keepSettings {
				if err := adoptServiceFlags(cmd); err != nil {
					return err
				}
			}
			loaded, err := loadSettings(cmd.Flags())
			if err != nil {
				return err
			}
			options.Addr, options.ServeArgs, options.Machine = loaded.Addr, loaded.overrides, loaded.machine()
			if options.GlobalNode = strings.ToLower(strings.TrimSpace(options.GlobalNode)); options.GlobalNode == "" {
				return errors.New("--name is required: the name of this machine's GlobalNode")
			}
			if options.Timeout <= 0 {
				return errors.New("--timeout must be positive")
			}
			if options.Pin, err = agentapi.ParsePin(pin); err != nil {
				return fmt.Errorf("--ca-cert-hash: %w", err)
			}
			if options.Token, err = readToken(cmd.InOrStdin()); err != nil {
				return fmt.Errorf("standard input: %w", err)
			}
			return install.Run(cmd.Context(), cmd.ErrOrStderr(), options)
		},
	}
	cmd.Flags().StringVar(&options.GlobalNode, "name", "", "name of this machine's GlobalNode")
	cmd.Flags().StringVar(&options.NodeName, "node-name", "", "name of this machine's Node (default: --name)")
	cmd.Flags().StringVar(&pin, "ca-cert-hash", "", "hash of the CA whose operator the agent is to obey")
	cmd.Flags().DurationVar(&options.Timeout, "timeout", 2*time.Minute, "how long to wait for the operator")
	cmd.Flags().BoolVar(&keepSettings, "keep-settings", false, "keep those flags of the installed service that are not given here")
	addSettingFlags(cmd.Flags())
	return cmd
}

func adoptServiceFlags(cmd *cobra.Command) error {
	args, err := install.ServeArgs(cmd.Context())
	if err == nil {
		err = inheritFlags(cmd.Flags(), args)
	}
	if err != nil {
		return fmt.Errorf("read the flags of %s: %w", install.Unit, err)
	}
	return nil
}

// readToken stops at the first word, so that a token pasted into a terminal needs no end of file.
func readToken(input io.Reader) (agentapi.Token, error) {
	words := bufio.NewScanner(textfile.NewReader(io.LimitReader(input, maxTokenBytes)))
	words.Split(bufio.ScanWords)
	if !words.Scan() && words.Err() != nil {
		return agentapi.Token{}, words.Err()
	}
	return agentapi.ParseToken(words.Text())
}
