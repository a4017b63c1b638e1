package alibaba

import (
	"crypto/hmac"
	"crypto/sha1" //nolint:gosec // The V1 signature is defined with it.
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// claim is what a call says of itself, in either scheme.
type claim struct {
	action, version                  string
	keyID, token, nonce, time, proof string
	// sign computes the proof that the holder of the secret would have sent.
	sign func(secret string) string
}

func claimV1(method string, values map[string]string) (claim, *apiError) {
	c := claim{
		action: values["Action"], version: values["Version"], keyID: values["AccessKeyId"], token: values["SecurityToken"],
		nonce: values["SignatureNonce"], time: values["Timestamp"], proof: values["Signature"],
	}
	if c.keyID == "" || c.proof == "" || values["SignatureMethod"] != "HMAC-SHA1" || values["SignatureVersion"] != "1.0" {
		return c, incompleteSignature()
	}
	if !strings.EqualFold(values["Format"], "JSON") {
		return c, invalid("Format", "the simulator answers only in JSON")
	}
	signed := maps.Clone(values)
	delete(signed, "Signature")
	c.sign = func(secret string) string {
		mac := hmac.New(sha1.New, []byte(secret+"&"))
		mac.Write([]byte(method + "&%2F&" + percentEncode(canonicalQuery(signed))))
		return base64.StdEncoding.EncodeToString(mac.Sum(nil))
	}
	return c, nil
}

var authorizationV3 = regexp.MustCompile(`^ACS3-HMAC-SHA256 Credential=([^,]+),SignedHeaders=([^,]+),Signature=([0-9a-f]+)$`)

func claimV3(call *http.Request, body []byte) (claim, *apiError) {
	header := call.Header.Clone()
	header.Set("Host", call.Host)
	c := claim{
		action: header.Get("X-Acs-Action"), version: header.Get("X-Acs-Version"), token: header.Get("X-Acs-Security-Token"),
		nonce: header.Get("X-Acs-Signature-Nonce"), time: header.Get("X-Acs-Date"),
	}
	parts := authorizationV3.FindStringSubmatch(header.Get("Authorization"))
	if parts == nil || header.Get("X-Acs-Content-Sha256") == "" {
		return c, incompleteSignature()
	}
	c.keyID, c.proof = parts[1], parts[3]
	names := strings.Split(parts[2], ";")
	for name := range header {
		name = strings.ToLower(name)
		if (name == "host" || name == "content-type" || strings.HasPrefix(name, "x-acs-")) && !slices.Contains(names, name) {
			return c, incompleteSignature()
		}
	}
	var block strings.Builder
	for _, name := range slices.Sorted(slices.Values(names)) {
		block.WriteString(name + ":" + strings.TrimSpace(header.Get(name)) + "\n")
	}
	canonical := strings.Join([]string{
		call.Method, call.URL.EscapedPath(), canonicalQuery(firstValues(call.URL.Query())), block.String(), parts[2], hexSHA256(body),
	}, "\n")
	c.sign = func(secret string) string {
		mac := hmac.New(sha256.New, []byte(secret))
		mac.Write([]byte("ACS3-HMAC-SHA256\n" + hexSHA256([]byte(canonical))))
		return hex.EncodeToString(mac.Sum(nil))
	}
	return c, nil
}

func incompleteSignature() *apiError {
	return badRequest("IncompleteSignature", "The request signature does not conform to the standard.")
}

func hexSHA256(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

func percentEncode(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }

func canonicalQuery(values map[string]string) string {
	return strings.Join(each(slices.Sorted(maps.Keys(values)), func(name string) string {
		return percentEncode(name) + "=" + percentEncode(values[name])
	}), "&")
}

func firstValues(values url.Values) map[string]string {
	first := make(map[string]string, len(values))
	for name := range values {
		first[name] = values.Get(name)
	}
	return first
}
