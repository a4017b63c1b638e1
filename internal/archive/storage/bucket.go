package storage

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/s3utils"

	"github.com/kubenest-io/kubenest/internal/backuptask"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// attempts is how often a request is made before its failure counts.
const attempts = 6

var lookups = map[v1alpha1.S3Addressing]minio.BucketLookupType{
	"": minio.BucketLookupAuto, v1alpha1.S3Path: minio.BucketLookupPath, v1alpha1.S3VirtualHost: minio.BucketLookupDNS,
}

// Bucket is a folder of an S3 bucket.
type Bucket struct {
	client       *minio.Core
	transport    *http.Transport
	name, prefix string
}

// NewBucket makes no request yet. secret is the data of the Secret with the credentials; no others are looked for.
func NewBucket(spec v1alpha1.S3Storage, secret map[string][]byte) (*Bucket, error) {
	endpoint, err := url.Parse(spec.Endpoint)
	if err != nil || endpoint.Scheme != "http" && endpoint.Scheme != "https" || strings.TrimSuffix(spec.Endpoint, "/") != endpoint.Scheme+"://"+endpoint.Host {
		return nil, backuptask.InvalidTask.Errorf("the store's endpoint must be a URL with no path, such as https://s3.eu-west-1.amazonaws.com")
	}
	if err := s3utils.CheckValidBucketName(spec.Bucket); err != nil {
		return nil, backuptask.InvalidTask.Errorf("the bucket's name: %w", err)
	}
	login, err := staticCredentials(secret)
	if err != nil {
		return nil, err
	}
	transport, err := newTransport(spec.CertificateAuthority, stallTimeout)
	if err != nil {
		return nil, err
	}
	client, err := minio.NewCore(endpoint.Host, &minio.Options{
		Creds: login, Secure: endpoint.Scheme == "https", Region: spec.Region, Transport: transport, MaxRetries: attempts,
		BucketLookup: lookups[spec.Addressing],
	})
	if err != nil {
		return nil, backuptask.InvalidTask.Errorf("the store's endpoint: %w", err)
	}
	// Otherwise Amazon's endpoints are swapped for others, which a firewall or a private link may not know.
	client.SetS3EnableDualstack(strings.Contains(endpoint.Host, ".dualstack."))
	b := &Bucket{client: client, transport: transport, name: spec.Bucket}
	if spec.Prefix != "" {
		b.prefix = strings.TrimSuffix(spec.Prefix, "/") + "/"
	}
	return b, nil
}

// Open implements Storage.
func (b *Bucket) Open(ctx context.Context, name string) (io.ReadCloser, error) {
	if err := checkName(name); err != nil {
		return nil, err
	}
	body, _, _, err := b.client.GetObject(ctx, b.name, b.prefix+name, minio.GetObjectOptions{})
	if minio.ToErrorResponse(err).Code == minio.NoSuchKey {
		return nil, backuptask.NotFound.Errorf("bucket %s has no file %s", b.name, b.prefix+name)
	}
	if err != nil {
		return nil, b.failed("reading from", err)
	}
	return download{body}, nil
}

// Remove implements Storage.
func (b *Bucket) Remove(ctx context.Context, name string) error {
	if err := checkName(name); err != nil {
		return err
	}
	err := b.client.RemoveObject(ctx, b.name, b.prefix+name, minio.RemoveObjectOptions{})
	if err != nil && minio.ToErrorResponse(err).Code != minio.NoSuchKey {
		return b.failed("deleting from", err)
	}
	b.abortUploads(ctx, b.prefix+name)
	return nil
}

// List implements Storage.
func (b *Bucket) List(ctx context.Context) ([]File, error) {
	var files []File
	for object := range b.client.ListObjectsIter(ctx, b.name, minio.ListObjectsOptions{Prefix: b.prefix, Recursive: true}) {
		if object.Err != nil {
			return nil, b.failed("listing", object.Err)
		}
		if name := strings.TrimPrefix(object.Key, b.prefix); validName.MatchString(name) {
			files = append(files, File{Name: name, Bytes: object.Size, Modified: object.LastModified})
		}
	}
	slices.SortFunc(files, func(a, b File) int { return strings.Compare(a.Name, b.Name) })
	return files, b.failed("listing", ctx.Err())
}

var (
	errorCode = regexp.MustCompile(`^[A-Za-z]{1,64}$`)
	cures     = map[string]string{
		"AccessDenied":                 "check the credentials and what they may do",
		"InvalidAccessKeyId":           "check " + v1alpha1.S3AccessKeyIDKey,
		"SignatureDoesNotMatch":        "check " + v1alpha1.S3SecretAccessKeyKey,
		"ExpiredToken":                 "renew the credentials",
		"NoSuchBucket":                 "create the bucket, or check its name",
		"AuthorizationHeaderMalformed": "check the region",
		"PermanentRedirect":            "check the endpoint and the region",
		"RequestTimeTooSkewed":         "set the machine's clock",
		"InvalidObjectState":           "bring the file back from the archive tier",
	}
)

// failed passes on an answer's code and none of its text, which may hold credentials, or come from a server that is no
// store and that the reader of the message could not ask.
func (b *Bucket) failed(doing string, err error) error {
	if err == nil {
		return nil
	}
	if answer, ok := errors.AsType[minio.ErrorResponse](err); ok {
		text := fmt.Sprintf("the store answered %d", answer.StatusCode)
		if errorCode.MatchString(answer.Code) {
			text += " " + answer.Code
		}
		if cure, ok := cures[answer.Code]; ok {
			text += "; " + cure
		}
		return backuptask.StorageFailed.Errorf("%s bucket %s: %s", doing, b.name, text)
	}
	return backuptask.StorageFailed.Errorf("%s bucket %s: %w", doing, b.name, explainConnection(err))
}
