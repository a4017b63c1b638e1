// Package cloudjob is the operator's own work in cloud accounts, done in the background so that a slow cloud holds
// up no reconciler.
package cloudjob

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/checksum"
	"github.com/kubenest-io/kubenest/internal/cloud"
	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// attemptTimeout bounds one try at a job.
const attemptTimeout = 5 * time.Minute

// Clouds opens accounts.
type Clouds struct {
	// Secrets reads the credentials, which are in Namespace.
	Secrets   client.Reader
	Namespace string
	Open      func(cloud.Config) (cloud.Driver, error)

	// lines holds a *line for each cluster's ID.
	lines sync.Map
}

// line carries one cluster's calls to its account, one job after another.
type line struct {
	mu sync.Mutex
	// driver was made from what digest stands for.
	driver      cloud.Driver
	digest      string
	credentials cloud.Credentials
	// leaving is set once the cluster's things are being removed for good. Nothing may make them again.
	leaving atomic.Bool
}

func (c *Clouds) line(id string) *line {
	found, _ := c.lines.LoadOrStore(id, &line{})
	return found.(*line)
}

// Forget frees what is kept for a cluster that has left.
func (c *Clouds) Forget(cluster tenant.Cloud) {
	c.lines.Delete(cluster.ID)
	c.lines.Delete(cluster.APIServerID())
}

// attempt lets work finish even if ctx ends: a call that is cut off may still take effect, behind the back of the
// job that comes next.
func (c *Clouds) attempt(ctx context.Context, line *line, account v1alpha1.CloudAccountSpec, cluster cloud.Cluster, work func(context.Context, cloud.Driver) error) error {
	line.mu.Lock()
	defer line.mu.Unlock()
	if err := ctx.Err(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), attemptTimeout)
	defer cancel()

	var secret corev1.Secret
	key := client.ObjectKey{Namespace: c.Namespace, Name: account.CredentialsSecret}
	if err := c.Secrets.Get(ctx, key, &secret); apierrors.IsNotFound(err) {
		return fmt.Errorf("the Secret %s, which should hold the account's credentials, does not exist", key)
	} else if err != nil {
		return fmt.Errorf("read the Secret %s: %w", key, err)
	}
	line.credentials = secret.Data

	if digest := digestOf(account.CloudSettings, cluster, cluster.APIServer); digest != line.digest {
		driver, err := c.Open(cloud.Config{Settings: account.CloudSettings, Cluster: cluster, Credentials: func() cloud.Credentials { return line.credentials }})
		if err != nil {
			return &cloud.RefusedError{Message: err.Error()}
		}
		line.driver, line.digest = driver, digest
	}
	return work(ctx, line.driver)
}

// digestOf takes API types and others that are plain data, which always encode.
func digestOf(values ...any) string {
	content, _ := json.Marshal(values)
	return checksum.Of(content)
}
