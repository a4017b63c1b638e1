//go:build linux

// Command cloudsim serves one simulated cloud in the lab, with the lab's machines as its instances. See docs/lab.md.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/netip"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"

	"github.com/kubenest-io/kubenest/test/cloudsim"
	"github.com/kubenest-io/kubenest/test/cloudsim/alibaba"
	"github.com/kubenest-io/kubenest/test/cloudsim/azure"
	"github.com/kubenest-io/kubenest/test/lab"
	"github.com/kubenest-io/kubenest/test/lab/cloudnet"
)

const (
	operatorNamespace = "kosmos-system"
	// asyncDelay is long enough that a client must wait for asynchronous work, and short enough for a demo.
	asyncDelay = 300 * time.Millisecond
	zones      = 2
)

func main() {
	var manifest string
	root := &cobra.Command{
		Use:           "cloudsim alibaba|azure --manifest FILE",
		Short:         "Serve a simulated cloud in the lab, and log its writes and errors",
		Example:       "  bin/lab run -- cloudsim azure --manifest bin/azure.yaml",
		SilenceUsage:  true,
		SilenceErrors: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) != 1 || manifest == "" {
				return errors.New("usage: " + cmd.Use)
			}
			name, err := lab.ParseCloud(args[0])
			if err != nil {
				return err
			}
			return serve(cmd.Context(), name, manifest)
		},
	}
	root.Flags().StringVar(&manifest, "manifest", "", "where to write the CloudAccount and its Secret, once the cloud serves")
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	err := root.ExecuteContext(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "cloudsim:", err)
		os.Exit(1)
	}
}

func serve(ctx context.Context, name, manifest string) (err error) {
	network, err := cloudnet.New(name)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, network.Close()) }()
	l, err := lab.Open("")
	if err != nil {
		return err
	}
	cloud, err := newCloud(name, cloudsim.Options{Listen: network.APIAddress(), Network: network, AsyncDelay: asyncDelay})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, cloud.Close()) }()

	cloud.Journal().Divert(func(call cloudsim.Call) {
		if call.Write || call.Status >= http.StatusBadRequest {
			log.Print(call)
		}
	})
	for i, m := range l.Machines() {
		addresses := slices.DeleteFunc([]netip.Addr{m.Address, m.Address6}, func(a netip.Addr) bool { return !a.IsValid() })
		log.Printf("%s is %s", m.Name, cloud.AddMachine(cloudsim.Machine{Name: m.Name, Addresses: addresses, Zone: i % zones}))
	}
	if err := writeManifest(cloud, name, manifest); err != nil {
		return fmt.Errorf("writing the manifest: %w", err)
	}
	log.Printf("Serving %s at %s; its account is in %s", name, cloud.URL(), manifest)
	reportFrontends(ctx, cloud.DataPlane())
	return nil
}

type simulator interface {
	cloudsim.Cloud
	URL() string
	DataPlane() *cloudsim.DataPlane
}

func newCloud(name string, options cloudsim.Options) (simulator, error) {
	if name == "alibaba" {
		return alibaba.New(options)
	}
	return azure.New(options)
}

// reportFrontends logs, until the context ends, the ports that the gateway will not open.
func reportFrontends(ctx context.Context, plane *cloudsim.DataPlane) {
	var reported string
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Second):
		}
		if err := plane.Err(); err != nil && err.Error() != reported {
			reported = err.Error()
			log.Print(reported)
		}
	}
}

// writeManifest has the file appear whole, since that is the sign that the cloud serves.
func writeManifest(cloud cloudsim.Cloud, name, path string) error {
	account, secret := cloudsim.Account(cloud, name, operatorNamespace)
	secretYAML, secretErr := yaml.Marshal(secret)
	accountYAML, accountErr := yaml.Marshal(account)
	if err := errors.Join(secretErr, accountErr); err != nil {
		return err
	}
	next, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path))
	if err != nil {
		return err
	}
	defer os.Remove(next.Name())
	_, err = fmt.Fprintf(next, "%s---\n%s", secretYAML, accountYAML)
	if err := errors.Join(err, next.Close()); err != nil {
		return err
	}
	return os.Rename(next.Name(), path)
}
