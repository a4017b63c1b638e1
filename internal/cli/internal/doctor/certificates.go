package doctor

import (
	"context"
	"crypto/x509"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/agentapi"
	"github.com/kubenest-io/kubenest/internal/pki"
)

const (
	renewalCure = "The operator replaces certificates: check that it runs, that the cluster is not paused, and that the clocks are right"
	// authorityNotice is how long before a CA's end the warnings start.
	authorityNotice = 180 * 24 * time.Hour
)

// checkCertificates verifies what the control plane holds. Of the Secret with the CAs' keys it reads only that it exists.
func (e *exam) checkCertificates(ctx context.Context) []Finding {
	var findings []Finding
	roots := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"}}
	if err := e.host.Get(ctx, client.ObjectKey{Namespace: e.Namespace, Name: e.RootSecret()}, roots); apierrors.IsNotFound(err) && e.cluster.Status.CACertHash != "" {
		findings = say(Fault, "Restore it from a backup; its keys cannot be made again", "The Secret %s is gone", e.RootSecret())
	}
	if hash := e.cluster.Status.CACertHash; e.access != nil && !e.access.Trusts(agentapi.Pin(hash)) {
		findings = append(findings, say(Fault, renewalCure, "The admin kubeconfig trusts another CA than status.caCertHash")...)
	}

	var ends []time.Time
	for _, name := range []string{e.CertSecret(), e.EtcdCertSecret()} {
		var secret corev1.Secret
		switch err := e.host.Get(ctx, client.ObjectKey{Namespace: e.Namespace, Name: name}, &secret); {
		case name == e.EtcdCertSecret() && e.cluster.Spec.Datastore.Shared != "":
		case apierrors.IsNotFound(err):
			findings = append(findings, say(Fault, renewalCure, "There is no Secret %s", name)...)
		case err != nil:
			findings = append(findings, unread("the Secret "+name, err)...)
		default:
			problems, more := verify(&secret, time.Now())
			findings, ends = append(findings, problems...), append(ends, more...)
		}
	}
	if len(findings) > 0 {
		return findings
	}
	return say(Fine, "", "%d are valid; the first ends on %s", len(ends), slices.MinFunc(ends, time.Time.Compare).UTC().Format(time.DateOnly))
}

// verify checks each certificate of a Secret against the CAs in it, and also returns when each ends.
func verify(secret *corev1.Secret, now time.Time) (findings []Finding, ends []time.Time) {
	certificates, authorities := map[string]*x509.Certificate{}, x509.NewCertPool()
	for _, file := range slices.Sorted(maps.Keys(secret.Data)) {
		if !strings.HasSuffix(file, ".crt") {
			continue
		}
		what := fmt.Sprintf("%s in the Secret %s", file, secret.Name)
		parsed, err := cert.ParseCertsPEM(secret.Data[file])
		if err != nil {
			findings = append(findings, say(Fault, renewalCure, "%s is not a certificate", what)...)
			continue
		}
		if certificates[what] = parsed[0]; parsed[0].IsCA {
			// During a rotation there are two, and the later one is what will last.
			for _, authority := range parsed {
				authorities.AddCert(authority)
				certificates[what] = authority
			}
		}
	}
	if len(certificates) == 0 {
		return say(Fault, renewalCure, "The Secret %s holds no certificate", secret.Name), nil
	}
	for _, what := range slices.Sorted(maps.Keys(certificates)) {
		findings, ends = append(findings, judge(what, certificates[what], authorities, now)...), append(ends, certificates[what].NotAfter)
	}
	return findings, ends
}

func judge(what string, certificate *x509.Certificate, authorities *x509.CertPool, now time.Time) []Finding {
	_, err := certificate.Verify(x509.VerifyOptions{Roots: authorities, CurrentTime: now, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageAny}})
	left, end := certificate.NotAfter.Sub(now), certificate.NotAfter.UTC().Format(time.RFC3339)
	switch {
	case certificate.IsCA && left < authorityNotice:
		level := Warning
		if left < 0 {
			level = Fault
		}
		return say(level, "It should have been rotated by now: see the condition CertificatesReady, or for a shared DataStore ask its admin", "The CA %s lasts until %s", what, end)
	case err != nil:
		return say(Fault, renewalCure, "%s: %v", what, err)
	// The operator replaces one when a third of its life is left.
	case !certificate.IsCA && left < certificate.NotAfter.Sub(pki.IssueTime(certificate))/5:
		return say(Warning, renewalCure, "%s ends at %s, and should have been replaced", what, end)
	}
	return nil
}
