package datastore_test

import (
	"bytes"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kubenest-io/kubenest/internal/datastore"
	"github.com/kubenest-io/kubenest/internal/pki"
	"github.com/kubenest-io/kubenest/test/sharedetcd"
)

func TestSharedCredentialsAsPeopleSaveThem(t *testing.T) {
	clean := sharedetcd.Credentials(t)
	saved := pki.Files{}
	for name, content := range clean {
		if strings.HasSuffix(name, "ca.crt") {
			content = slices.Concat(content, clean["client-ca.key"])
		}
		saved[name] = slices.Concat([]byte("\ufeff "), bytes.ReplaceAll(content, []byte("\n"), []byte("\r\n")))
	}
	got, err := datastore.ParseSharedCredentials(saved, time.Now())
	if err != nil {
		t.Fatal(err)
	}
	if !bytes.Equal(got.ServerCA, clean["ca.crt"]) || !bytes.Equal(got.ClientCA.Cert, clean["client-ca.crt"]) {
		t.Error("what goes to tenants is not the certificates alone")
	}
}

func TestUnfitSharedCredentialsAreRefusedByName(t *testing.T) {
	clean := sharedetcd.Credentials(t)
	for want, change := range map[string]pki.Files{
		"client-ca.key is missing":    {"client-ca.key": nil},
		"ca.crt holds no certificate": {"ca.crt": clean["tls.key"]},
		"tls.crt and tls.key are not": {"tls.key": clean["client-ca.key"]},
		"client-ca.key are not a CA":  {"client-ca.crt": clean["tls.crt"], "client-ca.key": clean["tls.key"]},
		"tls.crt expired on":          {},
	} {
		files := maps.Clone(clean)
		maps.Copy(files, change)
		if _, err := datastore.ParseSharedCredentials(files, time.Now().AddDate(2, 0, 0)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
