package agentapi

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"
	"time"

	"connectrpc.com/connect"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func voucher(token Token) *x509.Certificate {
	return must(x509.ParseCertificate(must(token.Voucher(time.Now(), time.Now().Add(time.Hour)))))
}

func TestPastedTextReadsLikeCleanText(t *testing.T) {
	token := must(NewToken())
	pin := PinOf(voucher(token))
	pasted := func(text string) string { return " " + strings.ToUpper(text) + "\r\n" }
	if must(ParseToken(pasted(token.Reveal()))).ID() != VoucherID(voucher(token)) || must(ParsePin(pasted(string(pin)))) != pin {
		t.Error("the token or the pin changed")
	}
	for _, text := range []string{"", token.Reveal()[:30], token.Reveal()[len(tokenPrefix):], string(pin[:30]), string(pin[len(pinPrefix):])} {
		_, tokenErr := ParseToken(text)
		if _, pinErr := ParsePin(text); tokenErr == nil || pinErr == nil {
			t.Errorf("%q was accepted", text)
		}
	}
	if printed := fmt.Sprintf("%v %+v", token, &token); printed != "token "+token.ID()+" token "+token.ID() {
		t.Errorf("the token prints as %s", printed)
	}
}

func TestAVoucherCoversOneNameUntilItExpires(t *testing.T) {
	token := must(NewToken())
	leaf := must(x509.ParseCertificate(must(token.Vouch("n2", must(NewToken()).key.Public()))))
	verifies := func(token Token, name string, after time.Duration) bool {
		roots := x509.NewCertPool()
		roots.AddCert(voucher(token))
		_, err := leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: ServerName(name), CurrentTime: time.Now().Add(after)})
		return err == nil
	}
	got := [...]bool{verifies(token, "n2", 0), verifies(token, "n3", 0), verifies(token, "n2", 2*time.Hour), verifies(must(NewToken()), "n2", 0)}
	if got != [4]bool{true} {
		t.Errorf("verified as is, renamed, late and with another token: %v", got)
	}
}

func TestVerifyOperator(t *testing.T) {
	authority, stranger := must(NewToken()), must(NewToken())
	ca := voucher(authority)
	issue := func(by Token, name string, usage x509.ExtKeyUsage) *x509.Certificate {
		template := &x509.Certificate{Subject: pkix.Name{CommonName: name}, NotAfter: ca.NotAfter, ExtKeyUsage: []x509.ExtKeyUsage{usage}}
		key := make(ed25519.PublicKey, ed25519.PublicKeySize)
		return must(x509.ParseCertificate(must(x509.CreateCertificate(rand.Reader, template, voucher(by), key, by.key))))
	}
	const client = x509.ExtKeyUsageClientAuth
	if got, err := VerifyOperator([]*x509.Certificate{issue(authority, OperatorName, client), ca}, PinOf(ca)); err != nil || !got.Equal(ca) {
		t.Errorf("the operator was refused: %v", err)
	}
	for name, chain := range map[string][]*x509.Certificate{
		"nothing":                nil,
		"the CA alone":           {ca},
		"another CA":             {issue(stranger, OperatorName, client), voucher(stranger)},
		"a borrowed CA":          {issue(stranger, OperatorName, client), ca},
		"another name":           {issue(authority, "n2", client), ca},
		"an agent's certificate": {issue(authority, OperatorName, x509.ExtKeyUsageServerAuth), ca},
	} {
		if _, err := VerifyOperator(chain, PinOf(ca)); err == nil {
			t.Errorf("%s was accepted", name)
		}
	}
}

type routeEcho struct{ Agent }

func (routeEcho) SetRoutes(_ context.Context, req *RoutesRequest) (*Status, error) {
	if req.Epoch != 1 {
		return nil, connect.NewError(connect.CodeAborted, errors.New("stale"))
	}
	return &Status{Routes: RoutesDigest(req.Routes)}, nil
}

func TestMessagesAndCodesCrossTheWire(t *testing.T) {
	server := httptest.NewServer(NewHandler(routeEcho{}))
	defer server.Close()
	client := NewClient(server.Client(), server.URL)
	a := Route{To: netip.MustParsePrefix("10.1.0.0/24"), Via: netip.MustParseAddr("192.0.2.1")}
	b := Route{To: netip.MustParsePrefix("fd00:1::/64"), Via: netip.MustParseAddr("fd00::1")}
	got := must(client.SetRoutes(t.Context(), &RoutesRequest{Epoch: 1, Routes: []Route{a, b}})).Routes
	if got != RoutesDigest([]Route{b, a}) || got == RoutesDigest([]Route{a}) {
		t.Errorf("digest %q does not identify the set of routes", got)
	}
	if _, err := client.SetRoutes(t.Context(), &RoutesRequest{}); connect.CodeOf(err) != connect.CodeAborted {
		t.Errorf("got %v, want aborted", err)
	}
}
