package alibaba

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
)

func requestV3(t *testing.T, target, body, action, version, date string) *http.Request {
	call := httptest.NewRequestWithContext(t.Context(), http.MethodPost, target, strings.NewReader(body))
	call.Header = http.Header{
		"X-Acs-Action": {action}, "X-Acs-Version": {version}, "X-Acs-Date": {date},
		"X-Acs-Signature-Nonce": {"3156853299f313e23d1673dc12e1703d"}, "X-Acs-Content-Sha256": {hexSHA256([]byte(body))},
	}
	authorizeV3(call, "id", "00")
	return call
}

func authorizeV3(call *http.Request, keyID, signature string) {
	call.Header.Set("Authorization", "ACS3-HMAC-SHA256 Credential="+keyID+
		",SignedHeaders=host;x-acs-action;x-acs-content-sha256;x-acs-date;x-acs-signature-nonce;x-acs-version,Signature="+signature)
}

func signatureV3(t *testing.T, call *http.Request, secret string) string {
	claimed, err := claimV3(call, nil)
	if err != nil {
		t.Fatal(err)
	}
	return claimed.sign(secret)
}

func TestV3SignatureMatchesTheVendorsExample(t *testing.T) {
	t.Parallel()
	call := requestV3(t, "/?ImageId=win2019_1809_x64_dtc_zh-cn_40G_alibase_20230811.vhd&RegionId=cn-shanghai", "", "RunInstances", "2014-05-26", "2023-10-26T10:22:32Z")
	call.Host = "ecs.cn-shanghai.aliyuncs.com"
	const want = "06563a9e1b43f5dfe96b81484da74bceab24a1d853912eee15083a6f0f3283c0"
	if got := signatureV3(t, call, "YourAccessKeySecret"); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestV3CallsAreVerified(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		age    time.Duration
		body   string
		change func(*http.Request)
		want   string
	}{
		"intact":          {want: `"TotalCount":0`},
		"old":             {age: 16 * time.Minute, want: "InvalidTimeStamp.Expired"},
		"from the future": {age: -time.Hour, want: "InvalidTimeStamp.Expired"},
		"other body":      {body: "x", want: "SignatureDoesNotMatch"},
		"other query":     {change: func(r *http.Request) { r.URL.RawQuery += "&PageSize=5" }, want: "SignatureDoesNotMatch"},
		"other action":    {change: func(r *http.Request) { r.Header.Set("X-Acs-Action", "CreateLoadBalancer") }, want: "SignatureDoesNotMatch"},
		"unsigned token":  {change: func(r *http.Request) { r.Header.Set("X-Acs-Security-Token", "t") }, want: "IncompleteSignature"},
		"no signature":    {change: func(r *http.Request) { r.Header.Del("Authorization") }, want: "IncompleteSignature"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := Start(t)
			call := requestV3(t, "/?RegionId="+Region, c.body, "DescribeLoadBalancers", "2014-05-15", time.Now().Add(-c.age).UTC().Format(time.RFC3339))
			authorizeV3(call, s.key.id, signatureV3(t, call, s.key.secret))
			if c.change != nil {
				c.change(call)
			}
			recorded := httptest.NewRecorder()
			if s.serve(recorded, call); !strings.Contains(recorded.Body.String(), c.want) {
				t.Errorf("got %s, want %s", recorded.Body, c.want)
			}
		})
	}
}
