// Package rekey does the work of a rotation inside a tenant, and checks that a stage has arrived there.
package rekey

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"strings"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/dial"
)

const (
	// page is small because each Secret may take a megabyte.
	page        = 16
	pageTimeout = 30 * time.Second
	// progressEvery is how many Secrets are written between two notes, each of which costs the host a write.
	progressEvery = 500
	// maxFailures ends a round in which, say, a webhook refuses everything.
	maxFailures = 20
)

// Secrets are a tenant's Secrets as etcd holds them.
type Secrets struct {
	Endpoints []string
	TLS       *tls.Config
	// Dial reaches the Endpoints.
	Dial dial.Func
	// Registry is the API server's prefix in etcd.
	Registry string
	// Encrypted starts each value that is under the wanted key.
	Encrypted string
}

// Rewrite has the API server store each Secret again that is under another key. It returns nil only after it has seen in
// etcd that none is left, since dropping a key that one still needs would lose it.
func (s Secrets) Rewrite(ctx context.Context, api kubernetes.Interface, progress func(written int)) error {
	var options []grpc.DialOption
	if s.Dial != nil {
		options = append(options, grpc.WithContextDialer(s.Dial))
	}
	etcd, err := clientv3.New(clientv3.Config{Endpoints: s.Endpoints, TLS: s.TLS, Context: ctx, Logger: zap.NewNop(), DialOptions: options})
	if err != nil {
		return err
	}
	defer etcd.Close()
	if err := s.checkRegistry(ctx, etcd); err != nil {
		return err
	}
	var written int
	var refused []string
	err = s.eachStale(ctx, etcd, func(secret string) bool {
		namespace, name, _ := strings.Cut(secret, "/")
		// A change of nothing is stored all the same when the key differs.
		_, err := api.CoreV1().Secrets(namespace).Patch(ctx, name, types.MergePatchType, []byte("{}"), metav1.PatchOptions{})
		if client.IgnoreNotFound(err) != nil {
			refused = append(refused, secret+" ("+failureOf(err)+")")
		} else if written++; written%progressEvery == 0 {
			progress(written)
		}
		return len(refused) < maxFailures
	})
	if len(refused) > 0 {
		return fmt.Errorf("these Secrets cannot be written: %s; let them be updated, or delete them", condition.Some(refused, ", "))
	}
	if err != nil || written == 0 {
		return err
	}
	var left error
	err = s.eachStale(ctx, etcd, func(secret string) bool {
		left = fmt.Errorf("the Secret %s was written, and is still under an old key; if that lasts, delete the API servers' pods one by one", secret)
		return false
	})
	return errors.Join(err, left)
}

// checkRegistry keeps a look in the wrong place from passing for one that found nothing to do.
func (s Secrets) checkRegistry(ctx context.Context, etcd clientv3.KV) error {
	ctx, cancel := context.WithTimeout(ctx, pageTimeout)
	defer cancel()
	found, err := etcd.Get(ctx, s.Registry+"/namespaces/"+metav1.NamespaceSystem, clientv3.WithCountOnly())
	switch {
	case err != nil:
		return fmt.Errorf("read etcd: %w", err)
	case found.Count == 0:
		return fmt.Errorf("etcd holds no cluster under %s", s.Registry)
	}
	return nil
}

// eachStale calls visit with the namespace and name of each Secret under another key, until it returns false.
func (s Secrets) eachStale(ctx context.Context, etcd clientv3.KV, visit func(secret string) bool) error {
	prefix := s.Registry + "/secrets/"
	for from := prefix; ; {
		reading, cancel := context.WithTimeout(ctx, pageTimeout)
		found, err := etcd.Get(reading, from, clientv3.WithRange(clientv3.GetPrefixRangeEnd(prefix)), clientv3.WithLimit(page))
		if cancel(); err != nil {
			return fmt.Errorf("read the Secrets in etcd: %w", err)
		}
		for _, stored := range found.Kvs {
			from = string(stored.Key) + "\x00"
			if !bytes.HasPrefix(stored.Value, []byte(s.Encrypted)) && !visit(strings.TrimPrefix(string(stored.Key), prefix)) {
				return nil
			}
		}
		if !found.More {
			return nil
		}
	}
}

// failureOf leaves out the message, in which a webhook or a policy could quote the Secret.
func failureOf(err error) string {
	var status apierrors.APIStatus
	if errors.As(err, &status) {
		return fmt.Sprintf("HTTP status %d", status.Status().Code)
	}
	return "no answer"
}
