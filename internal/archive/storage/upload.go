package storage

import (
	"bytes"
	"context"
	"crypto/md5"
	"encoding/base64"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/minio/minio-go/v7"
)

const (
	// partSize allows files of 78 GiB in S3's 10,000 parts.
	partSize = 8 << 20
	// uploaders is how many parts are held, the one being filled among them.
	uploaders = 3
	// tidyTimeout fits twice within the time that a pod gets to stop.
	tidyTimeout = 10 * time.Second
)

// The store checks each request's Content-MD5, which every store knows and one with Object Lock demands.
// It is signed, so a second hash would add nothing.
var putOptions = minio.PutObjectOptions{ContentType: "application/octet-stream", DisableContentSha256: true}

// Put implements Storage.
func (b *Bucket) Put(ctx context.Context, name string, write func(io.Writer) error) error {
	if err := checkName(name); err != nil {
		return err
	}
	u := &upload{Bucket: b, key: b.prefix + name, spare: make(chan []byte, uploaders)}
	u.ctx, u.fail = context.WithCancelCause(ctx)
	defer u.fail(nil)
	lingering, cutOff := context.WithCancel(context.WithoutCancel(ctx))
	defer cutOff()
	defer context.AfterFunc(u.ctx, func() { time.AfterFunc(tidyTimeout, cutOff) })()
	u.lingering = lingering
	for range uploaders - 1 {
		u.spare <- nil
	}
	err := write(u)
	if err == nil {
		err = b.failed("writing to", u.complete())
	}
	if err != nil {
		u.abort()
	}
	return err
}

// upload sends parts while the next is filled. minio's own upload of a stream stops reading while it sends, or else
// takes an io.ErrUnexpectedEOF of its source for the end.
type upload struct {
	*Bucket
	ctx  context.Context
	fail context.CancelCauseFunc
	// lingering outlasts ctx, for the parts under way. One that is cut off may reach the store after the abort, and stay there.
	lingering context.Context
	key, id   string

	filling []byte
	spare   chan []byte
	sent    int
	sending sync.WaitGroup

	mutex sync.Mutex
	parts []minio.CompletePart
}

func (u *upload) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0; {
		if len(u.filling) == partSize {
			if err := u.send(); err != nil {
				return len(p) - len(rest), u.failed("writing to", err)
			}
		}
		if u.filling == nil {
			u.filling = make([]byte, 0, partSize)
		}
		n := min(len(rest), partSize-len(u.filling))
		u.filling, rest = append(u.filling, rest[:n]...), rest[n:]
	}
	return len(p), nil
}

// send starts to send the part that was being filled, and waits for room for another.
func (u *upload) send() (err error) {
	if u.id == "" {
		u.abortUploads(u.ctx, u.key)
		if u.id, err = u.client.NewMultipartUpload(u.ctx, u.name, u.key, putOptions); err != nil {
			return err
		}
	}
	u.sent++
	number, content := u.sent, u.filling
	u.sending.Go(func() {
		defer func() { u.spare <- content[:0] }()
		part, err := u.client.PutObjectPart(u.lingering, u.name, u.key, u.id, number, bytes.NewReader(content), int64(len(content)),
			minio.PutObjectPartOptions{Md5Base64: contentMD5(content), DisableContentSha256: true})
		if err != nil {
			u.fail(err)
			return
		}
		u.mutex.Lock()
		defer u.mutex.Unlock()
		u.parts = append(u.parts, minio.CompletePart{PartNumber: number, ETag: part.ETag})
	})
	u.filling = <-u.spare
	return context.Cause(u.ctx)
}

func (u *upload) complete() error {
	if u.id == "" {
		_, err := u.client.PutObject(u.ctx, u.name, u.key, bytes.NewReader(u.filling), int64(len(u.filling)), contentMD5(u.filling), "", putOptions)
		return err
	}
	if err := u.send(); err != nil {
		return err
	}
	u.sending.Wait()
	if err := context.Cause(u.ctx); err != nil {
		return err
	}
	slices.SortFunc(u.parts, func(a, b minio.CompletePart) int { return a.PartNumber - b.PartNumber })
	_, err := u.client.CompleteMultipartUpload(u.ctx, u.name, u.key, u.id, u.parts, minio.PutObjectOptions{})
	return err
}

func (u *upload) abort() {
	u.fail(nil)
	u.sending.Wait()
	if u.id != "" {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(u.ctx), tidyTimeout)
		defer cancel()
		_ = u.client.AbortMultipartUpload(ctx, u.name, u.key, u.id) // The next Put or Remove tries again.
	}
}

// abortUploads drops the parts that a crashed Put has left, which a store bills for and does not list.
func (b *Bucket) abortUploads(ctx context.Context, key string) {
	ctx, cancel := context.WithTimeout(ctx, tidyTimeout)
	defer cancel()
	_ = b.client.RemoveIncompleteUpload(ctx, b.name, key) // The credentials need not allow it.
}

func contentMD5(content []byte) string {
	sum := md5.Sum(content)
	return base64.StdEncoding.EncodeToString(sum[:])
}
