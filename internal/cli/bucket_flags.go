package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

var (
	addressings       = []string{"Path", "VirtualHost"}
	bucketCredentials = []string{v1alpha1.S3AccessKeyIDKey, v1alpha1.S3SecretAccessKeyKey, v1alpha1.S3SessionTokenKey}
)

// bucketFlags name a bucket in an S3 store.
type bucketFlags struct {
	s3                      v1alpha1.S3Storage
	caFile, credentialsFile string
}

// addOptionsTo adds the flags that mean the same whether this computer or the host reads the bucket.
func (f *bucketFlags) addOptionsTo(flags *pflag.FlagSet) {
	flags.StringVar(&f.s3.Prefix, "prefix", "", "Folder within the bucket, as in spec.backup.storage.s3.")
	flags.StringVar(&f.s3.Region, "region", "", "Region of the bucket (default: the store is asked).")
	flags.StringVar((*string)(&f.s3.Addressing), "addressing", "", "Path or VirtualHost: where the bucket's name goes in a URL (default: by the endpoint).")
	flags.StringVar(&f.caFile, "ca-file", "", "File with the PEM certificates that the store is verified with (default: the public CAs).")
}

func (f bucketFlags) inBucket() bool { return f != bucketFlags{} }

func (f bucketFlags) checkAddressing() error {
	if f.s3.Addressing != "" && !slices.Contains(addressings, string(f.s3.Addressing)) {
		return usagef("--addressing must be Path or VirtualHost")
	}
	return nil
}

// parseBucketCredentials reads a shell's variables, or one profile of AWS's credentials file. Its errors quote nothing.
func parseBucketCredentials(text string) (map[string][]byte, error) {
	data := map[string][]byte{}
	for line := range strings.Lines(text) {
		name, value, _ := strings.Cut(strings.TrimPrefix(strings.TrimSpace(line), "export "), "=")
		name, value = strings.ToUpper(strings.TrimSpace(name)), strings.Trim(strings.TrimSpace(value), `"'`)
		if !slices.Contains(bucketCredentials, name) || value == "" {
			continue
		}
		if data[name] != nil {
			return nil, fmt.Errorf("it sets %s twice; give a file with one profile", name)
		}
		data[name] = []byte(value)
	}
	if data[v1alpha1.S3AccessKeyIDKey] == nil || data[v1alpha1.S3SecretAccessKeyKey] == nil {
		return nil, fmt.Errorf("it needs the lines %s=VALUE and %s=VALUE", v1alpha1.S3AccessKeyIDKey, v1alpha1.S3SecretAccessKeyKey)
	}
	return data, nil
}
