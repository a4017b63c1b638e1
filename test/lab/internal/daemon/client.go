//go:build linux

package daemon

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"

	"github.com/kubenest-io/kubenest/test/lab/internal/network"
)

// PowerOn starts a machine unless it is running. It does not wait for the boot.
func (c Config) PowerOn(ctx context.Context, number int) error {
	return c.call(ctx, "/on/"+strconv.Itoa(number))
}

// PowerOff ends all of a machine's processes at once, and keeps its disk.
func (c Config) PowerOff(ctx context.Context, number int) error {
	return c.call(ctx, "/off/"+strconv.Itoa(number))
}

// CheckPower returns an error, with the end of the log, if a machine is off.
func (c Config) CheckPower(ctx context.Context, number int) error {
	return c.call(ctx, "/check/"+strconv.Itoa(number))
}

// StartStorage starts a cluster's volume provisioner. Call it once, when the kubeconfig exists.
func (c Config) StartStorage(ctx context.Context, cluster network.Cluster) error {
	return c.call(ctx, storagePath(cluster))
}

// Dial connects from inside the lab's network.
func (c Config) Dial(ctx context.Context, kind, address string) (net.Conn, error) {
	pid, running := c.PID()
	if !running {
		return nil, errors.New("the lab is not running")
	}
	return network.Dial(ctx, pid, kind, address)
}

func (c Config) call(ctx context.Context, path string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://daemon"+path, nil)
	if err != nil {
		return err
	}
	transport := &http.Transport{
		DisableKeepAlives: true,
		DialContext:       func(ctx context.Context, _, _ string) (net.Conn, error) { return c.Dial(ctx, "unix", controlSocket) },
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusOK {
		return nil
	}
	reason, err := io.ReadAll(response.Body)
	return errors.Join(errors.New(strings.TrimSpace(string(reason))), err)
}
