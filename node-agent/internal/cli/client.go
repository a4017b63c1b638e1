package cli

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/kubenest-io/kubenest/internal/agentapi"
	"github.com/kubenest-io/kubenest/internal/console"
	"github.com/kubenest-io/kubenest/node-agent/internal/client"
)

// hostFlags are passed on to kosmosctl.
var hostFlags = map[string]string{
	"kubeconfig": "kubeconfig of the host cluster",
	"context":    "context of the kubeconfig",
	"as":         "user of the host to impersonate",
}

func newClient() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "client",
		Short: "Work on machines that have admin access enabled, with your rights in the host",
		Example: `  node-agent client sh -a n2,n3 -- df -h /
  node-agent client upload -a n2,n3 -n ca.crt -f /etc/containerd/certs.d
  node-agent client check -a n2,n3 -r 8443`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return errors.New("`client` needs one of: sh, tty, upload, check")
		},
	}
	cmd.PersistentFlags().StringSliceP("addr", "a", nil, "machines, each a GlobalNode's name or its IP[:PORT]")
	for name, usage := range hostFlags {
		cmd.PersistentFlags().String(name, "", usage)
	}
	cmd.AddCommand(newClientSh(), newClientTTY(), newClientUpload(), newClientCheck())
	return cmd
}

func openDoors(cmd *cobra.Command, capability agentapi.Capability) ([]agentapi.Door, error) {
	machines, err := cmd.Flags().GetStringSlice("addr")
	if err != nil || len(machines) == 0 {
		return nil, errors.New("--addr is required: the machines, such as n2,n3")
	}
	var flags []string
	for name := range hostFlags {
		if flag := cmd.Flags().Lookup(name); flag.Changed {
			flags = append(flags, "--"+name+"="+flag.Value.String())
		}
	}
	return client.Open(cmd.Context(), capability, machines, flags, cmd.ErrOrStderr())
}

func onEach(cmd *cobra.Command, capability agentapi.Capability, work func(door agentapi.Door, stdout, stderr io.Writer) error) error {
	doors, err := openDoors(cmd, capability)
	if err != nil {
		return err
	}
	return client.Each(doors, cmd.OutOrStdout(), cmd.ErrOrStderr(), work)
}

// addCommandFlags adds Kosmos's way to name a command. The result puts it in front of the positional arguments.
func addCommandFlags(cmd *cobra.Command) func(args []string) ([]string, error) {
	program := cmd.Flags().StringP("operation", "o", "", "program to run, without a shell")
	params := cmd.Flags().StringArrayP("param", "r", nil, "one argument of the program; repeat it for more")
	return func(args []string) ([]string, error) {
		if *program != "" {
			return slices.Concat([]string{*program}, *params, args), nil
		}
		if len(*params) > 0 {
			return nil, errors.New("--param needs --operation")
		}
		return args, nil
	}
}

func newClientSh() *cobra.Command {
	cmd := &cobra.Command{Use: "sh -a MACHINES (-- PROGRAM [ARG...] | -o PROGRAM [-r ARG]...)", Short: "Run a program on all machines at once"}
	command := addCommandFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		args, err := command(args)
		if err != nil {
			return err
		}
		if len(args) == 0 {
			return errors.New("name a program, after -- or with --operation")
		}
		return onEach(cmd, agentapi.CanExec, func(door agentapi.Door, stdout, stderr io.Writer) error {
			return console.Run(cmd.Context(), door.AdminClient, args, console.Streams{Out: stdout, ErrOut: stderr})
		})
	}
	return cmd
}

func newClientTTY() *cobra.Command {
	cmd := &cobra.Command{Use: "tty -a MACHINE [-- PROGRAM [ARG...] | -o PROGRAM [-r ARG]...]", Short: "Run a program, or a login shell, in a terminal on one machine"}
	command := addCommandFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		args, err := command(args)
		if err != nil {
			return err
		}
		if machines, _ := cmd.Flags().GetStringSlice("addr"); len(machines) > 1 {
			return errors.New("a terminal leads to one machine; `client sh` works on several")
		}
		if !console.IsTerminal(cmd.InOrStdin()) {
			return errors.New("standard input is not a terminal; use `client sh`")
		}
		doors, err := openDoors(cmd, agentapi.CanExec)
		if err != nil {
			return err
		}
		return console.Run(cmd.Context(), doors[0].AdminClient, args,
			console.Streams{In: cmd.InOrStdin(), Out: cmd.OutOrStdout(), ErrOut: cmd.ErrOrStderr(), Terminal: true})
	}
	return cmd
}

func newClientUpload() *cobra.Command {
	cmd := &cobra.Command{Use: "upload -a MACHINES -n FILE -f DIRECTORY", Short: "Copy a file to all machines at once, keeping any that it replaces", Args: cobra.NoArgs}
	name := cmd.Flags().StringP("name", "n", "", "local file, of at most 1 GiB")
	dir := cmd.Flags().StringP("path", "f", "", "directory on the machines, which is made if need be")
	mode := cmd.Flags().String("mode", "0600", "permissions of the copy, in octal")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *name == "" || !path.IsAbs(*dir) {
			return errors.New("--name must be a local file, and --path an absolute directory on the machines")
		}
		const permissionBits = 9
		permissions, err := strconv.ParseUint(*mode, 8, permissionBits)
		if err != nil {
			return fmt.Errorf("--mode: %q is not an octal number up to 0777", *mode)
		}
		if info, err := os.Stat(*name); err != nil {
			return err
		} else if !info.Mode().IsRegular() || info.Size() > agentapi.MaxUploadBytes {
			return fmt.Errorf("%s is not a regular file of at most 1 GiB", *name)
		}
		content, err := os.Open(*name)
		if err != nil {
			return err
		}
		defer content.Close()
		hash := sha256.New()
		size, err := io.Copy(hash, content)
		if err != nil {
			return err
		}
		file := agentapi.File{Path: path.Join(*dir, filepath.Base(*name)), Mode: fs.FileMode(permissions), Size: size, SHA256: hash.Sum(nil)}
		return onEach(cmd, agentapi.CanUpload, func(door agentapi.Door, stdout, _ io.Writer) error {
			uploaded, err := door.Upload(cmd.Context(), file, io.NewSectionReader(content, 0, size))
			if err != nil {
				return console.Outcome(0, err)
			}
			fmt.Fprintf(stdout, "wrote %s (%d bytes, sha256:%x)\n", file.Path, size, file.SHA256)
			if uploaded.Backup != "" {
				fmt.Fprintln(stdout, "kept the earlier file as", uploaded.Backup)
			}
			return nil
		})
	}
	return cmd
}

func newClientCheck() *cobra.Command {
	cmd := &cobra.Command{Use: "check -a MACHINES -r PORT", Short: "Check that a TCP port is free on all machines", Args: cobra.NoArgs}
	port := cmd.Flags().Uint16P("param", "r", 0, "the port")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *port == 0 {
			return errors.New("--param is required: a port from 1 to 65535")
		}
		return onEach(cmd, agentapi.CanCheckPort, func(door agentapi.Door, stdout, _ io.Writer) error {
			status, err := door.CheckPort(cmd.Context(), &agentapi.PortRequest{Port: *port})
			if err != nil {
				return console.Outcome(0, err)
			}
			if !status.Free {
				return fmt.Errorf("port %d is in use", *port)
			}
			_, err = fmt.Fprintf(stdout, "port %d is free\n", *port)
			return err
		})
	}
	return cmd
}
