//go:build lab

package e2e

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/client-go/util/cert"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// withToken runs kubectl with no credential but token.
func (c cluster) withToken(t *testing.T, token string, args ...string) (string, error) {
	t.Helper()
	authority := filepath.Join(t.TempDir(), "ca.crt")
	check(t, os.WriteFile(authority, c.config.CAData, 0o600))
	return cluster{kubeconfig: os.DevNull}.try("", append([]string{"--server", c.config.Host, "--certificate-authority", authority, "--token", token}, args...)...)
}

// apiServers names a tenant's API server pods, and when their programs started.
func (s space) apiServers(t *testing.T, name string) string {
	t.Helper()
	return s.kubectl(t, "get", "pods", "-l", v1alpha1.LabelVirtualCluster+"="+name+","+v1alpha1.LabelComponent+"=apiserver",
		"-o", "jsonpath={.items[*].status.containerStatuses[0].state.running.startedAt} {.items[*].metadata.name}")
}

func issuerAt(c *company, path string) string {
	return `{issuer: {` + c.endpoint(path) + `, audiences: [kubectl, dashboard]},
		claimMappings: {username: {expression: "'sso:' + claims.sub"}, groups: {claim: teams, prefix: "sso:"}}}`
}

func TestAPIServerSettings(t *testing.T) {
	s, company := parallelSpace(t, "settings"), newCompany(t)
	s.kubectl(t, "apply", "--dry-run=server", "-f", example("api-server"))
	s.kubectl(t, "create", "secret", "generic", "hooks", "--from-literal=token="+webhookToken+"\n")
	s.kubectl(t, "label", "secret", "hooks", v1alpha1.LabelCredentialsFor+"=shaped")
	s.apply(t, "shaped", fmt.Sprintf(`controlPlane: {
		featureGates: {ClusterTrustBundle: true},
		placement: {nodeSelector: {kubernetes.io/hostname: n1}},
		patches: [{target: kube-apiserver, patch: "spec: {containers: [{name: kube-apiserver, env: [{name: GOGC, value: '73'}]}]}"}],
		apiServer: {
			admission: {enablePlugins: [AlwaysPullImages], disablePlugins: [ServiceAccount], podSecurity: {enforce: baseline}},
			audit: {stdout: true, webhook: {%s, credentialsSecret: hooks}}, extraArgs: [--audit-webhook-batch-max-wait=1s],
			tracing: {endpoint: %q, samplingRatePerMillion: 100000}, tls: {cipherSuites: [TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256]}}}`,
		company.endpoint("/audit"), company.collector))
	tenant := s.ready(t, "shaped")
	started, alice := s.apiServers(t, "shaped"), company.token(t, "alice", "kubectl")
	authorizeAt := func(t *testing.T, path, secret string) {
		s.patch(t, "shaped", fmt.Sprintf(`controlPlane: {apiServer: {authorization: {webhooks: [{name: company, %s, credentialsSecret: %s,
			failurePolicy: Deny, matchConditions: [{expression: "'sso:dev' in request.groups"}]}]}}}`, company.endpoint(path), secret))
	}

	step(t, "admission follows the spec", func(t *testing.T) {
		run := []string{"run", "p", "--image=" + busybox, "--image-pull-policy=Never", "--dry-run=server", "-o", "jsonpath={.spec.containers[0].imagePullPolicy}"}
		wantIn(t, tenant.kubectl(t, run...), "Always")
		_, err := tenant.try("", append(run, "--privileged")...)
		wantRefusal(t, err, `violates PodSecurity "baseline:latest"`)
		tenant.kubectl(t, append(run, "--privileged", "-n", "kube-system")...)
	})
	step(t, "so do gates, patches, cipher suites and tracing", func(t *testing.T) {
		metrics := tenant.kubectl(t, "get", "--raw", "/metrics")
		for _, line := range []string{`kubernetes_feature_enabled{name="ClusterTrustBundle",stage="BETA"} 1`, "go_gc_gogc_percent 73"} {
			check(t, expect(strings.Contains(metrics, line), "the metrics lack %s", line))
		}
		check(t, handshake(t, tenant, tls.TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256))
		check(t, expect(handshake(t, tenant, tls.TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384) != nil, "a suite that is not listed works"))
		eventually(t, "spans arrive", func() error { return expect(company.traced.Load(), "none has") })
	})
	step(t, "a JWT logs in once its issuer is added", func(t *testing.T) {
		_, err := tenant.withToken(t, alice, "auth", "whoami")
		wantRefusal(t, err, "Unauthorized")
		s.patch(t, "shaped", "controlPlane: {apiServer: {authentication: {jwt: ["+issuerAt(company, "")+"]}}}")
		s.ready(t, "shaped")
		wantIn(t, must(tenant.withToken(t, alice, "auth", "whoami"))(t), "sso:alice", "sso:dev")
		wantIn(t, must(tenant.withToken(t, company.token(t, "bob", "dashboard"), "auth", "whoami"))(t), "sso:bob")
		_, err = tenant.withToken(t, company.token(t, "bob", "another"), "auth", "whoami")
		wantRefusal(t, err, "Unauthorized")
	})
	step(t, "a webhook grants what RBAC does not, and denies what it does", func(t *testing.T) {
		_, err := tenant.withToken(t, alice, "get", "configmaps")
		wantRefusal(t, err, "Forbidden")
		authorizeAt(t, "/allow", "hooks")
		s.ready(t, "shaped")
		must(tenant.withToken(t, alice, "get", "configmaps"))(t)

		tenant.kubectl(t, "create", "clusterrolebinding", "dev", "--clusterrole=cluster-admin", "--group=sso:dev")
		authorizeAt(t, "/deny", "hooks")
		s.ready(t, "shaped")
		_, err = tenant.withToken(t, alice, "get", "--raw", "/api/v1/configmaps")
		wantRefusal(t, err, "the company says no")
	})
	step(t, "audit events reach the log and the webhook", func(t *testing.T) {
		eventually(t, "the webhook has alice's request", func() error {
			_, found := company.audited.Load("sso:alice list configmaps")
			return expect(found, "it does not")
		})
		log := s.kubectl(t, "logs", "deployment/shaped-apiserver", "-c", "kube-apiserver")
		check(t, expect(strings.Contains(log, `"verb":"list","user":{"username":"sso:alice"`), "the log lacks alice's request"))
	})
	step(t, "what would reach into the host is refused", func(t *testing.T) {
		authorizeAt(t, "/allow", "shaped-ca")
		wantIn(t, s.reaches(t, "shaped", v1alpha1.ConditionStalled, "InvalidSettings"), "credentialsSecret", v1alpha1.LabelCredentialsFor)
		authorizeAt(t, "/deny", "hooks")
		for refused, spec := range map[string]string{
			"--token-auth-file":           "apiServer: {extraArgs: [--token-auth-file=/etc/tokens]}, patches: null",
			"/spec/volumes/data/hostPath": `apiServer: {extraArgs: null}, patches: [{target: kube-apiserver, patch: "spec: {volumes: [{name: data, hostPath: {path: /srv}}]}"}]`,
		} {
			s.patch(t, "shaped", "controlPlane: {"+spec+"}")
			wantIn(t, s.reaches(t, "shaped", v1alpha1.ConditionStalled, "InvalidSettings"), refused)
		}
	})
	if now := s.apiServers(t, "shaped"); now != started {
		t.Errorf("the API server was %s, and is now %s", started, now)
	}
}

func handshake(t *testing.T, tenant cluster, suite uint16) error {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(tenant.config.CAData)
	dialer := tls.Dialer{Config: &tls.Config{RootCAs: roots, MaxVersion: tls.VersionTLS12, CipherSuites: []uint16{suite}}}
	connection, err := dialer.DialContext(t.Context(), "tcp", strings.TrimPrefix(tenant.config.Host, "https://"))
	if err != nil {
		return err
	}
	return connection.Close()
}

const (
	brokenAdmission = "controlPlane: {apiServer: {admission: {enablePlugins: [NoSuchPlugin]}}}"
	goodAdmission   = "controlPlane: {apiServer: {admission: {enablePlugins: [AlwaysPullImages], podSecurity: {enforce: baseline}}}}"
)

func TestLongBrokenSettingsLeaveTheOldPodsServing(t *testing.T) {
	s, company := furtherSpace(t, "surge"), newCompany(t)
	s.apply(t, "kept", "kubeInKubeConfig: {apiServerServiceType: nodePort}, "+goodAdmission)
	tenant := s.ready(t, "kept")
	started := s.apiServers(t, "kept")

	step(t, "a setting with which the API server exits", func(t *testing.T) {
		s.patch(t, "kept", brokenAdmission)
		eventually(t, "it is reported", func() error {
			tenant.kubectl(t, "get", "--raw", "/readyz")
			reason := s.get(t, "kept").Status.Reason
			return expect(strings.Contains(reason, "its old pods stay"), "the reason is %q", reason)
		})
		wantIn(t, s.reaches(t, "kept", v1alpha1.ConditionStalled, "BrokenSettings"), "NoSuchPlugin")
		s.patch(t, "kept", goodAdmission)
		s.ready(t, "kept")
	})
	step(t, "a patch that the host refuses", func(t *testing.T) {
		s.patch(t, "kept", `controlPlane: {patches: [{target: kube-apiserver, patch: "spec: {hostAliases: [{ip: nowhere, hostnames: [a]}]}"}]}`)
		wantIn(t, s.reaches(t, "kept", v1alpha1.ConditionStalled, "RolledBack"), "hostAliases[0].ip")
		s.patch(t, "kept", "controlPlane: {patches: null}")
		s.ready(t, "kept")
	})
	step(t, "an issuer that does not answer", func(t *testing.T) {
		s.patch(t, "kept", "controlPlane: {apiServer: {authentication: {jwt: ["+issuerAt(company, "/missing")+"]}}}")
		wantIn(t, s.reaches(t, "kept", v1alpha1.ConditionReady, "Reloading"), "old authentication")
	})
	eventually(t, "only the first pod and its settings are left", func() error {
		now, secrets := s.apiServers(t, "kept"), strings.Fields(s.kubectl(t, "get", "secrets", "-l", "kosmos.io/revision", "-o", "name"))
		return expect(now == started && len(secrets) == 1, "the API server was %s, and is now %s with %s", started, now, secrets)
	})
}

func TestLongTheLastGoodSettingsComeBack(t *testing.T) {
	s := furtherSpace(t, "rolled-back")
	s.apply(t, "undone", goodAdmission)
	tenant := s.ready(t, "undone")
	wantBack := func(t *testing.T, causes ...string) {
		t.Helper()
		eventually(t, "the last good settings serve", func() error {
			reason := s.reaches(t, "undone", v1alpha1.ConditionStalled, "RolledBack")
			_, err := tenant.try("", "run", "p", "--image="+busybox, "--privileged", "--dry-run=server", "--request-timeout=3s")
			return expect(!strings.Contains(reason, "meanwhile") && strings.Contains(fmt.Sprint(err), "violates PodSecurity"), "%s; a privileged pod gets: %v", reason, err)
		})
		wantIn(t, s.get(t, "undone").Status.Reason, causes...)
	}

	step(t, "after the only API server has failed", func(t *testing.T) {
		s.patch(t, "undone", "controlPlane: {apiServer: {admission: {enablePlugins: [NoSuchPlugin], podSecurity: null}}}")
		wantBack(t, "undone-apiserver", "NoSuchPlugin")
	})
	step(t, "and stay while the rest of the spec is applied", func(t *testing.T) {
		s.patch(t, "undone", "externalIps: [api.example.com]")
		wantBack(t, "NoSuchPlugin")
		tenant.kubectl(t, "get", "--raw", "/readyz", "--tls-server-name=api.example.com")
		s.patch(t, "undone", goodAdmission)
		s.ready(t, "undone")
	})
	step(t, "after the only etcd member has failed", func(t *testing.T) {
		s.patch(t, "undone", `controlPlane: {patches: [{target: etcd, patch: "spec: {containers: [{name: etcd, env: [{name: ETCD_ELECTION_TIMEOUT, value: '1'}]}]}"}]}`)
		wantBack(t, "undone-etcd", "election-timeout")
		s.patch(t, "undone", "controlPlane: {patches: null}")
		s.ready(t, "undone")
	})
}

func TestLongSettingsOnTheOldestVersionAndAChosenNode(t *testing.T) {
	s, company := newSpace(t, "oldest", "n3"), newCompany(t)
	host.kubectl(t, "taint", "node", "n3", "team=a:NoSchedule")
	t.Cleanup(func() { host.kubectl(t, "taint", "node", "n3", "team-") })
	certificate, key, err := cert.GenerateSelfSignedCertKey("client", nil, nil)
	check(t, err)
	s.kubectl(t, "create", "secret", "generic", "pair", "--from-literal=tls.crt="+string(certificate), "--from-literal=tls.key="+string(key))
	s.kubectl(t, "label", "secret", "pair", v1alpha1.LabelCredentialsFor+"=old")
	s.apply(t, "old", fmt.Sprintf(`kubernetesVersion: v1.31.4, controlPlane: {
		placement: {nodeSelector: {kubernetes.io/hostname: n3}, tolerations: [{key: team, value: a}]},
		apiServer: {admission: {podSecurity: {enforce: baseline}}, audit: {stdout: true}, tracing: {endpoint: %q}}}`, company.collector))
	tenant := s.ready(t, "old")
	wantIn(t, tenant.config.Host, "198.18.0.13")
	for _, pod := range s.podsOf(t, "old") {
		check(t, expect(pod.Spec.NodeName == "n3", "%s runs on %s", pod.Name, pod.Spec.NodeName))
	}

	started, alice := s.apiServers(t, "old"), company.token(t, "alice", "dashboard")
	s.patch(t, "old", fmt.Sprintf(`controlPlane: {apiServer: {authentication: {jwt: [%s]},
		authorization: {webhooks: [{name: company, %s, credentialsSecret: pair, position: AfterRBAC, failurePolicy: NoOpinion}]}}}`,
		issuerAt(company, ""), company.endpoint("/allow")))
	eventually(t, "alice logs in, and the webhook lets her read", func() error {
		_, err := tenant.withToken(t, alice, "get", "configmaps")
		return err
	})
	if now := s.apiServers(t, "old"); now != started {
		t.Errorf("the API server was %s, and is now %s", started, now)
	}
}
