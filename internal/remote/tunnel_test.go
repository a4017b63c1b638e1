package remote

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestOnlyTheKubeletsAnswerProvesTheTunnel(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch strings.Split(r.URL.Path, "/")[4] {
		case "well":
			http.NotFound(w, r)
		case "gone":
			http.Error(w, `{"kind": "Status", "message": "nodes \"gone\" not found"}`, http.StatusNotFound)
		case "moved":
			http.Redirect(w, r, "/api/v1/nodes/well/proxy/", http.StatusFound)
		default:
			http.Error(w, "No agent available", http.StatusServiceUnavailable)
		}
	}))
	defer server.Close()
	identity, servers := server.Client().Transport.(*http.Transport).TLSClientConfig, []APIServer{{"api-0", server.Listener.Addr().String()}}
	if err := CheckTunnel(t.Context(), nil, identity, servers, []string{"well"}); err != nil {
		t.Error(err)
	}
	for node, want := range map[string]string{"gone": "not found", "moved": "HTTP 302", "cut": "No agent available"} {
		err := CheckTunnel(t.Context(), nil, identity, servers, []string{"well", node})
		if err == nil || !strings.Contains(err.Error(), "api-0 does not reach the kubelet of "+node) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error with %q", node, err, want)
		}
	}
}
