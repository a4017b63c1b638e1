package cli

import (
	"context"
	"errors"
	"io"
	"os"
	"path"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/kubenest-io/kubenest/internal/archive"
	"github.com/kubenest-io/kubenest/internal/archive/storage"
	"github.com/kubenest-io/kubenest/internal/backupkey"
	"github.com/kubenest-io/kubenest/internal/backupplan"
	"github.com/kubenest-io/kubenest/internal/backuptask"
	"github.com/kubenest-io/kubenest/internal/cli/internal/listing"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// directFlags reach backups from this computer, with no host.
type directFlags struct {
	bucketFlags
	keyFile string
}

func (f *directFlags) addTo(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.s3.Endpoint, "endpoint", "", "URL of an S3 store to read from this computer.")
	flags.StringVar(&f.s3.Bucket, "bucket", "", "Bucket in that store.")
	f.addOptionsTo(flags)
	flags.StringVar(&f.credentialsFile, "credentials-file", "", "File that sets AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY (default: those variables).")
	flags.StringVar(&f.keyFile, "key-file", "", "File with the key of the backups.")
}

func (f directFlags) openBucket() (*storage.Bucket, error) {
	if f.s3.Endpoint == "" || f.s3.Bucket == "" {
		return nil, usagef("a bucket needs both --endpoint and --bucket")
	}
	if err := f.checkAddressing(); err != nil {
		return nil, err
	}
	credentials := map[string][]byte{}
	for _, name := range bucketCredentials {
		credentials[name] = []byte(os.Getenv(name))
	}
	if f.credentialsFile == "" && len(credentials[v1alpha1.S3AccessKeyIDKey]) == 0 {
		return nil, usagef("a bucket needs --credentials-file, or the variables %s and %s", v1alpha1.S3AccessKeyIDKey, v1alpha1.S3SecretAccessKeyKey)
	}
	if err := errors.Join(
		readFlagFile("--credentials-file", f.credentialsFile, func(text []byte) (err error) {
			credentials, err = parseBucketCredentials(string(text))
			return err
		}),
		readFlagFile("--ca-file", f.caFile, func(text []byte) error {
			f.s3.CertificateAuthority = string(text)
			return nil
		})); err != nil {
		return nil, err
	}
	return storage.NewBucket(f.s3, credentials)
}

// keys returns none without --key-file.
func (f directFlags) keys() (keys backupkey.Keys, _ error) {
	err := readFlagFile("--key-file", f.keyFile, func(text []byte) (err error) {
		keys, err = backupkey.Parse(text)
		return err
	})
	return keys, err
}

// storedFile is a file in a storage, with what has been read of it.
type storedFile struct {
	File     string    `json:"file"`
	Bytes    int64     `json:"bytes"`
	Modified time.Time `json:"modified,omitzero"`
	// SHA256 is set once all of it has been verified.
	SHA256 string `json:"sha256,omitempty"`
	// Backup is set once it has been opened with a key, and Problem if that failed.
	Backup  backuptask.Summary `json:"backup,omitzero"`
	Problem string             `json:"problem,omitempty"`
}

// listBucket returns the files in the folders of a namespace and a cluster, where "" is any. With a key it opens each.
func (f directFlags) listBucket(ctx context.Context, namespace, cluster string) ([]storedFile, error) {
	bucket, err := f.openBucket()
	if err != nil {
		return nil, err
	}
	keys, err := f.keys()
	if err != nil {
		return nil, err
	}
	all, err := bucket.List(ctx)
	if err != nil {
		return nil, err
	}
	files := []storedFile{}
	for _, file := range all {
		// A --prefix that is too short must not hide anything, so the folders count from the end.
		dir := path.Dir(file.Name)
		if (cluster == "" || path.Base(dir) == cluster) && (namespace == "" || path.Base(path.Dir(dir)) == namespace) {
			files = append(files, storedFile{File: file.Name, Bytes: file.Bytes, Modified: file.Modified.UTC()})
		}
	}
	if keys == nil {
		return files, nil
	}
	var readers errgroup.Group
	readers.SetLimit(8)
	for i := range files {
		readers.Go(func() error {
			if err := files[i].describe(ctx, bucket, keys); err != nil {
				files[i].Problem = string(backuptask.FailureOf(err)) + ": " + err.Error()
			}
			return ctx.Err()
		})
	}
	return files, readers.Wait()
}

// describe reads only the start of the file.
func (s *storedFile) describe(ctx context.Context, bucket storage.Storage, keys backupkey.Keys) error {
	file, err := bucket.Open(ctx, s.File)
	if err != nil {
		return err
	}
	defer file.Close()
	backup, err := archive.Open(file, keys)
	if err == nil {
		s.Backup = backup.Manifest.Summary
	}
	return err
}

func (s storedFile) Print(out io.Writer, wide bool) error {
	return storedFiles{Files: []storedFile{s}, opened: true}.Print(out, wide)
}

type storedFiles struct {
	Files []storedFile `json:"files"`
	// opened tells that a key was tried on each.
	opened bool
}

func (s storedFiles) Print(out io.Writer, wide bool) error {
	page := listing.NewPage(out, wide)
	if s.opened {
		page.WideSection(2, "FILE", "SIZE", "TAKEN", "CLUSTER", "VERSION", "ETCD", "PROBLEM")
	} else {
		page.Section("FILE", "SIZE", "STORED")
	}
	for _, file := range s.Files {
		size, backup := backupplan.Size(file.Bytes), file.Backup
		switch failure, _, _ := strings.Cut(file.Problem, ":"); {
		case !s.opened:
			page.Row(file.File, size, file.Modified.Format(time.RFC3339))
		case file.Problem != "":
			page.Row(file.File, size, "", "("+failure+")", "", "", file.Problem)
		default:
			page.Row(file.File, size, backup.Time.UTC().Format(time.RFC3339), backup.Namespace+"/"+backup.Name, backup.KubernetesVersion, backup.EtcdVersion, "")
		}
	}
	return page.Flush()
}
