package fetch

import (
	"encoding/json"
	"errors"
	"net/http"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
)

// Logins are credentials, by the host that they are for.
type Logins map[string]authn.AuthConfig

// ParseLogins reads the content of a kubernetes.io/dockerconfigjson Secret.
func ParseLogins(dockerConfig []byte) (Logins, error) {
	var config struct {
		Auths Logins `json:"auths"`
	}
	if json.Unmarshal(dockerConfig, &config) != nil {
		// The parser's error may quote a password.
		return nil, errors.New("it is not a Docker configuration")
	}
	logins := Logins{}
	for server, login := range config.Auths {
		host, _, _ := strings.Cut(strings.TrimPrefix(strings.TrimPrefix(strings.ToLower(server), "https://"), "http://"), "/")
		if host == "docker.io" {
			host = name.DefaultRegistry
		}
		logins[host] = login
	}
	return logins, nil
}

// loggingIn adds each request's own login, so that none follows a redirect to another server.
type loggingIn struct {
	logins Logins
	next   http.RoundTripper
}

func (l loggingIn) RoundTrip(request *http.Request) (*http.Response, error) {
	if login, found := l.logins[strings.ToLower(request.URL.Host)]; found {
		request = request.Clone(request.Context())
		request.SetBasicAuth(login.Username, login.Password)
	}
	return l.next.RoundTrip(request)
}
