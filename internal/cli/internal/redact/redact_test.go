package redact

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

func TestShapesOfSecrets(t *testing.T) {
	const key = "q3Zx7LmP0aVt9KdRw2YbNc5HsJ8uEfG1oXiT4yBzAe6"
	for line, secret := range map[string]string{
		`curl -H "Authorization: Bearer s3cr3t-value"`:               "s3cr3t",
		`Authorization: Basic dXNlcjpwdw==`:                          "dXNl",
		`got eyJhbGciOiJSUzI1NiJ9.eyJzdWIiOiJ4In0.c2ln from the pod`: "eyJzdWIi",
		`kubeadm join with abc234.0123456789abcdef.`:                 "0123456789abcdef",
		`join node n2 --token s3cr3t --ca-cert-hash sha256:00`:       "s3cr3t",
		`AWS_SECRET_ACCESS_KEY=s3cr3t next`:                          "s3cr3t",
		`{"clientSecret": "two s3cr3t words"}`:                       "s3cr3t",
		`msg="{\"password\":\"a s3cr3t\"}"`:                          "s3cr3t",
		`headers={"Cookie":["s3cr3t"]}`:                              "s3cr3t",
		`    client-key-data: s3cr3t`:                                "s3cr3t",
		`password: s3cr3t`:                                           "s3cr3t",
		`    token: s3cr3t`:                                          "s3cr3t",
		`Get "https://me:p@s3cr3t@host/a": EOF`:                      "s3cr3t",
		`Get "https://host/a?X-Amz-Security=s3cr3t&b=c": EOF`:        "s3cr3t",
		`key AGE-SECRET-KEY-1S3CR3T`:                                 "S3CR3T",
		`key LTAI5tS3cr3tS3cr3t refused`:                             "S3cr3t",
		"found " + key + "= there":                                   key,
		"-----BEGIN RSA PRIVATE KEY-----\nProc-Type: 4,ENC\n\ns3cr3t\n-----END RSA PRIVATE KEY-----": "s3cr3t",
		`"-----BEGIN PRIVATE KEY-----\ns3cr3t\n-----END PRIVATE KEY-----\n"`:                         "s3cr3t",
		"-----BEGIN PRIVATE KEY-----\ns3cr3ts3cr3ts3cr3t\n":                                          "s3cr3t",
		key + "\ns3cr3t==\n-----END PRIVATE KEY-----\n":                                              "s3cr3t",
		`{"auditID":"1","stage":"Done","requestURI":"/s3cr3t"}`:                                      "s3cr3t",
		`cut off","responseObject":{"data":"s3cr3t"}}`:                                               "s3cr3t",
	} {
		if clean := New().Scrubber().Text(line); strings.Contains(clean, secret) || !strings.Contains(clean, Mark) {
			t.Errorf("%q becomes %q", line, clean)
		}
	}
}

func TestWhatHelpsStays(t *testing.T) {
	for _, line := range []string{
		"read the token: it has expired\n",
		`secrets "demo-ca" not found`,
		"lab.test/etcd@sha256:9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08",
		`Get "https://10.0.0.1:6443/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicybindings": EOF`,
		"Caches populated for *v1.ValidatingAdmissionPolicyBinding from k8s.io/client-go/informers/factory.go:160",
		`"Timeout" auditID="7" pod="team/demo-kube-controller-manager-5d9c7b6f4-x2x7k"`,
		`"Starting controller" controller="garbage-collector" key="team/demo"`,
	} {
		if clean := New().Scrubber().Text(line); clean != line {
			t.Errorf("%q becomes %q", line, clean)
		}
	}
}

func TestStrip(t *testing.T) {
	for given, want := range map[string]string{
		`args: [--a=1, --b=10.0.0.0/8, "--c=A1=true,B2=false", --tls-private-key-file=/etc/k.key, --d, -v, "2"]`: "",
		`matchExpressions: [{key: zone, operator: In, values: [east]}]`:                                          "",
		`{credentialsSecret: login, annotations: {kosmos.io/roll-for: v1.2.3}}`:                                  "",
		`args: [--pin=123456, --token=1234, --token, "1234", -psecret, word]`:                                    `args: [--pin=X, --token=X, --token, X, X, X]`,
		`command: [/bin/sh, -c, run it]`:                                                                         `command: [/bin/sh, -c, X]`,
		`values: [a=true, b=word, pasted]`:                                                                       `values: [a=true, b=X, X]`,
		`{ExtraArgs: [--a=word], adminPassword: word}`:                                                           `{ExtraArgs: [--a=X], adminPassword: X}`,
		`annotations: {kosmos.io/carried: '{"a": 1}', b: c}`:                                                     `annotations: {kosmos.io/carried: X, b: X}`,
		`{httpHeaders: [{name: a, value: word}], url: "://"}`:                                                    `{httpHeaders: [{name: a, value: X}], url: X}`,
	} {
		if want == "" {
			want = given
		}
		var object, wanted map[string]any
		if err := errors.Join(yaml.Unmarshal([]byte(given), &object), yaml.Unmarshal([]byte(want), &wanted)); err != nil {
			t.Fatal(err)
		}
		New().Strip(object)
		if got := strings.ReplaceAll(fmt.Sprint(object), Mark, "X"); got != fmt.Sprint(wanted) {
			t.Errorf("%s becomes %s", given, got)
		}
	}
}
