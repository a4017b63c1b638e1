package cli

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/backupkey"
	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// fileFlags name a backup that the host has no record of.
type fileFlags struct {
	bucketFlags
	file, claim, keyFile         string
	keySecret, credentialsSecret string
}

func (f *fileFlags) addTo(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.file, "file", "", "Path of the backup within its volume, or within its bucket below --prefix.")
	flags.StringVar(&f.claim, "volume-claim", "", "PersistentVolumeClaim that holds --file.")
	flags.StringVar(&f.s3.Endpoint, "endpoint", "", "URL of the S3 store that holds --file.")
	flags.StringVar(&f.s3.Bucket, "bucket", "", "Bucket that holds --file.")
	f.addOptionsTo(flags)
	flags.StringVar(&f.keyFile, "key-file", "", "File with the backup's key, to make --key-secret from.")
	flags.StringVar(&f.keySecret, "key-secret", "", "Secret with the backup's key (default: NAME-backup-key).")
	flags.StringVar(&f.credentialsFile, "credentials-file", "", "File that sets AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, to make --credentials-secret from.")
	flags.StringVar(&f.credentialsSecret, "credentials-secret", "", "Secret with the bucket's credentials (default: NAME-backup-credentials).")
}

// backupFile is a backup's location, with the Secrets that are to be made for it.
type backupFile struct {
	location v1alpha1.BackupLocation
	secrets  []*corev1.Secret
}

func (f fileFlags) read(cluster string) (backupFile, error) {
	file := backupFile{location: v1alpha1.BackupLocation{File: f.file, KeySecret: cmp.Or(f.keySecret, tenant.Names{Name: cluster}.BackupKeySecret())}}
	add := func(name string, data map[string][]byte) {
		file.secrets = append(file.secrets, &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{v1alpha1.LabelBackupsFor: cluster}}, Data: data,
		})
	}
	switch {
	case f.claim != "" && !f.inBucket() && f.credentialsSecret == "":
		file.location.Storage.Volume = &v1alpha1.VolumeStorage{ClaimName: f.claim}
	case f.claim == "" && f.s3.Endpoint != "" && f.s3.Bucket != "":
		f.s3.CredentialsSecret = cmp.Or(f.credentialsSecret, cluster+"-backup-credentials")
		file.location.Storage.S3 = &f.s3
	default:
		return file, usagef("--file needs either --volume-claim, or --endpoint and --bucket")
	}
	err := errors.Join(
		f.checkAddressing(),
		readFlagFile("--key-file", f.keyFile, func(text []byte) error {
			add(file.location.KeySecret, map[string][]byte{v1alpha1.BackupKeyKey: text})
			_, err := backupkey.Parse(text)
			return err
		}),
		readFlagFile("--credentials-file", f.credentialsFile, func(text []byte) error {
			data, err := parseBucketCredentials(string(text))
			add(file.location.Storage.S3.CredentialsSecret, data)
			return err
		}),
		readFlagFile("--ca-file", f.caFile, func(text []byte) error {
			if file.location.Storage.S3.CertificateAuthority = string(text); !bytes.Contains(text, []byte("BEGIN CERTIFICATE")) || bytes.Contains(text, []byte("PRIVATE KEY")) {
				return errors.New("it must hold PEM certificates, and no key")
			}
			return nil
		}))
	return file, err
}

// beginRestore creates restore after its namespace and its Secrets, and returns those Secrets that were not there.
func (c *cluster) beginRestore(ctx context.Context, restore *v1alpha1.VirtualClusterRestore, secrets []*corev1.Secret) (made []*corev1.Secret, _ error) {
	err := c.host.Create(ctx, restore.DeepCopy(), client.DryRunAll)
	if apierrors.IsNotFound(err) && len(secrets) > 0 {
		err = c.createNamespaceFor(ctx, restore)
	}
	if err != nil {
		return nil, err
	}
	for _, secret := range secrets {
		secret.Namespace = c.key.Namespace
		if err = c.host.Create(ctx, secret); err == nil {
			made = append(made, secret)
		} else if apierrors.IsAlreadyExists(err) {
			err = c.holdsSame(ctx, secret)
		}
		if err != nil {
			return made, err
		}
	}
	return made, c.host.Create(ctx, restore)
}

// holdsSame never replaces a Secret, which may be all that opens other backups.
func (c *cluster) holdsSame(ctx context.Context, wanted *corev1.Secret) error {
	var have corev1.Secret
	if err := c.host.Get(ctx, client.ObjectKeyFromObject(wanted), &have); err != nil {
		return err
	}
	for key, value := range wanted.Data {
		if !slices.Equal(strings.Fields(string(have.Data[key])), strings.Fields(string(value))) {
			return fmt.Errorf("the Secret %s exists, and holds something else than the file\nName another with --key-secret or --credentials-secret", have.Name)
		}
	}
	return nil
}
