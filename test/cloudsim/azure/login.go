package azure

import (
	"crypto/rand"
	"net/http"
	"slices"
	"strings"
	"time"
)

const tokenLife = time.Hour

// login is the one application that may call, and the tokens that it was given.
type login struct {
	secret string
	tokens map[string]time.Time
	issued int
}

func newLogin() login { return login{secret: rand.Text(), tokens: map[string]time.Time{}} }

func (l login) credentials() map[string][]byte {
	return map[string][]byte{"tenantID": []byte(TenantID), "clientID": []byte(ClientID), "clientSecret": []byte(l.secret)}
}

// Credentials implements cloudsim.Cloud.
func (s *Sim) Credentials() map[string][]byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.login.credentials()
}

// RotateCredentials implements cloudsim.Cloud.
func (s *Sim) RotateCredentials() map[string][]byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.login = newLogin()
	return s.login.credentials()
}

// Logins counts the tokens that were issued for the present credentials.
func (s *Sim) Logins() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.login.issued
}

func writeJSON(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json; charset=utf-8")
	w.WriteHeader(status)
	_, _ = w.Write(encode(body))
}

func refuseLogin(w http.ResponseWriter, status int, code, description string) {
	writeJSON(w, status, map[string]string{"error": code, "error_description": description})
}

func knownTenant(w http.ResponseWriter, r *http.Request) bool {
	known := key(r.PathValue("tenant")) == TenantID
	if !known {
		refuseLogin(w, http.StatusBadRequest, "invalid_tenant", "AADSTS90002: Tenant not found.")
	}
	return known
}

func (s *Sim) serveDiscovery(w http.ResponseWriter, r *http.Request) {
	if !knownTenant(w, r) {
		return
	}
	tenant := "https://" + r.Host + "/" + TenantID
	writeJSON(w, http.StatusOK, map[string]string{
		"issuer":                 tenant + "/v2.0",
		"authorization_endpoint": tenant + "/oauth2/v2.0/authorize",
		"token_endpoint":         tenant + "/oauth2/v2.0/token",
	})
}

func (s *Sim) serveToken(w http.ResponseWriter, r *http.Request) {
	if !knownTenant(w, r) {
		return
	}
	grant := r.PostFormValue("grant_type") // This reads the body, before the lock is taken.
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case grant != "client_credentials":
		refuseLogin(w, http.StatusBadRequest, "unsupported_grant_type", "AADSTS70003: The grant type is not supported.")
	case key(r.PostFormValue("client_id")) != ClientID:
		refuseLogin(w, http.StatusBadRequest, "unauthorized_client", "AADSTS700016: Application with identifier '"+r.PostFormValue("client_id")+"' was not found in the directory.")
	case r.PostFormValue("client_secret") != s.login.secret:
		refuseLogin(w, http.StatusUnauthorized, "invalid_client", "AADSTS7000215: Invalid client secret provided.")
	case !asksForManagement(r):
		refuseLogin(w, http.StatusBadRequest, "invalid_resource", "AADSTS500011: The resource principal was not found in the tenant.")
	default:
		token := rand.Text()
		s.login.tokens[token] = time.Now().Add(tokenLife)
		s.login.issued++
		writeJSON(w, http.StatusOK, map[string]any{"token_type": "Bearer", "access_token": token, "expires_in": int(tokenLife.Seconds())})
	}
}

// asksForManagement accepts this server as the audience, and Resource Manager in each of Azure's clouds.
func asksForManagement(r *http.Request) bool {
	audiences := []string{
		r.Host, "management.azure.com", "management.core.windows.net", "management.chinacloudapi.cn",
		"management.core.chinacloudapi.cn", "management.usgovcloudapi.net", "management.core.usgovcloudapi.net",
	}
	return slices.ContainsFunc(strings.Fields(r.PostFormValue("scope")), func(scope string) bool {
		audience, isDefault := strings.CutSuffix(scope, "/.default")
		return isDefault && slices.Contains(audiences, strings.TrimPrefix(strings.TrimSuffix(audience, "/"), "https://"))
	})
}

func (l login) authenticate(header http.Header) *refusal {
	token, bearer := strings.CutPrefix(header.Get("Authorization"), "Bearer ")
	expiry, issued := l.tokens[token]
	switch {
	case !bearer:
		return refuse(http.StatusUnauthorized, "AuthenticationFailed", "The Authorization header has no bearer token.")
	case !issued:
		return refuse(http.StatusUnauthorized, "InvalidAuthenticationToken", "The access token is invalid.")
	case time.Now().After(expiry):
		return refuse(http.StatusUnauthorized, "ExpiredAuthenticationToken", "The access token has expired.")
	}
	return nil
}
