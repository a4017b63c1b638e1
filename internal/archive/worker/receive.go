package worker

import (
	"bytes"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"time"

	certutil "k8s.io/client-go/util/cert"

	"github.com/kubenest-io/kubenest/internal/backuptask"
)

const (
	// maxSnapshot is twice the largest quota.
	maxSnapshot = 16 << 30
	// senderPatience is how long a sender may take over its request's head, and over reading the last answer.
	senderPatience = 5 * time.Second
)

// receive outlasts senders that break off or send something else. Only a failure of its own disk ends it early.
func receive(ctx context.Context, task backuptask.Task) error {
	if task.Listener == nil || task.Scratch == "" {
		return backuptask.InvalidTask.Errorf("the task must name a listener, and a file for the snapshot")
	}
	identity, err := listenerIdentity(*task.Listener)
	if err != nil {
		return backuptask.InvalidTask.Errorf("the listener's certificates: %w", err)
	}
	if err := os.MkdirAll(filepath.Dir(task.Scratch), 0o700); err != nil {
		return scratchError(err)
	}
	socket, err := new(net.ListenConfig).Listen(ctx, "tcp", task.Listener.Address)
	if err != nil {
		return err
	}
	r, routes := &receiver{file: task.Scratch, ended: make(chan error, 2)}, http.NewServeMux()
	routes.HandleFunc("HEAD "+backuptask.SnapshotPath, func(http.ResponseWriter, *http.Request) {})
	routes.HandleFunc("PUT "+backuptask.SnapshotPath, r.put)
	server := &http.Server{Handler: routes, ReadHeaderTimeout: senderPatience}
	defer server.Close()
	go func() { r.ended <- server.Serve(tls.NewListener(socket, identity)) }()
	select {
	case <-ctx.Done():
		return ctx.Err()
	case err = <-r.ended:
	}
	answering, cancel := context.WithTimeout(ctx, senderPatience)
	defer cancel()
	_ = server.Shutdown(answering) // The outcome stands, whether or not the sender hears of it.
	return err
}

func listenerIdentity(listener backuptask.Listener) (*tls.Config, error) {
	pair, err := tls.LoadX509KeyPair(listener.CertFile, listener.KeyFile)
	if err != nil {
		return nil, err
	}
	authority, err := certutil.NewPool(listener.CAFile)
	if err != nil {
		return nil, err
	}
	return &tls.Config{
		Certificates: []tls.Certificate{pair}, ClientCAs: authority, ClientAuth: tls.RequireAndVerifyClientCert, MinVersion: tls.VersionTLS13,
		VerifyConnection: func(state tls.ConnectionState) error {
			if state.PeerCertificates[0].Subject.CommonName != listener.Sender {
				return errors.New("the certificate is not the sender's")
			}
			return nil
		},
	}, nil
}

// receiver takes one upload at a time.
type receiver struct {
	file  string
	ended chan error

	// latest is the upload that has the turn or is next. A new one cuts it off, since its sender may have died unnoticed.
	latest   *http.ResponseController
	arriving sync.Mutex

	turn sync.Mutex
	done bool
}

func (r *receiver) put(w http.ResponseWriter, request *http.Request) {
	defer r.supersede(http.NewResponseController(w))()
	r.turn.Lock()
	defer r.turn.Unlock()
	if r.done {
		http.Error(w, "the receiver has ended", http.StatusGone)
		return
	}
	err := r.store(http.MaxBytesReader(w, request.Body, maxSnapshot))
	if err != nil {
		err = errors.Join(err, os.RemoveAll(r.file))
		http.Error(w, err.Error(), http.StatusUnprocessableEntity)
	}
	if r.done = err == nil || backuptask.FailureOf(err) == backuptask.HostFailed; r.done {
		r.ended <- err
	}
}

func (r *receiver) supersede(upload *http.ResponseController) (leave func()) {
	r.arriving.Lock()
	defer r.arriving.Unlock()
	if r.latest != nil {
		_ = r.latest.SetReadDeadline(time.Now()) // It fails only for a connection that has ended.
	}
	r.latest = upload
	return func() {
		r.arriving.Lock()
		defer r.arriving.Unlock()
		if r.latest == upload {
			r.latest = nil
		}
	}
}

// store checks the snapshot as it lies on the disk.
func (r *receiver) store(snapshot io.Reader) error {
	file, err := os.OpenFile(r.file, os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return scratchError(err)
	}
	defer file.Close()
	size, err := io.Copy(scratch{file}, snapshot)
	if err != nil {
		return err
	}
	if size <= sha256.Size {
		return backuptask.Damaged.Errorf("the snapshot is empty")
	}
	digest, claimed := sha256.New(), make([]byte, sha256.Size)
	_, readErr := io.Copy(digest, io.NewSectionReader(file, 0, size-sha256.Size))
	if _, err := file.ReadAt(claimed, size-sha256.Size); err != nil || readErr != nil {
		return scratchError(errors.Join(err, readErr))
	}
	if !bytes.Equal(digest.Sum(nil), claimed) {
		return backuptask.Damaged.Errorf("the snapshot does not match its checksum")
	}
	return nil
}
