package kubelet

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/kubenest-io/kubenest/internal/tree/leaf"
)

// operation is a call of the kubelet API, as the member's API server takes it.
type operation struct {
	subresource string
	// verb is the right that the caller needs. A WebSocket begins with a GET, which must not make exec a read.
	verb string
	// parameters holds the API server's name for each of the kubelet's. No other is passed on.
	parameters map[string]string
}

var (
	logs = operation{"log", "get", map[string]string{
		"follow": "follow", "previous": "previous", "timestamps": "timestamps", "stream": "stream",
		"sinceSeconds": "sinceSeconds", "sinceTime": "sinceTime", "tailLines": "tailLines", "limitBytes": "limitBytes",
	}}
	exec        = operation{"exec", "create", map[string]string{"input": "stdin", "output": "stdout", "error": "stderr", "tty": "tty", "command": "command"}}
	attach      = operation{"attach", "create", map[string]string{"input": "stdin", "output": "stdout", "error": "stderr", "tty": "tty"}}
	portForward = operation{"portforward", "create", map[string]string{"port": "ports"}}
)

// streamHeaders negotiate a stream. No other header reaches the member: not the caller's token, nor a wish to impersonate.
var streamHeaders = []string{"Connection", "Upgrade", "X-Stream-Protocol-Version", "Sec-Websocket-Key", "Sec-Websocket-Version", "Sec-Websocket-Protocol"}

// pass copies bytes without reading them, so exit codes, terminal sizes and each version of the protocols work as they
// do in the member.
func (o operation) pass(tree *leaf.Tree, w http.ResponseWriter, r *http.Request) {
	placed, err := tree.Find(r.Context(), podOf(r))
	if container := r.PathValue("container"); err == nil && container != "" && !hasContainer(placed.Original, container) {
		err = apierrors.NewNotFound(corev1.Resource("containers"), container)
	}
	if err != nil {
		refuse(w, err)
		return
	}
	failed := func(w http.ResponseWriter, _ *http.Request, err error) {
		refuse(w, fmt.Errorf("in the cluster %s: %w", placed.Leaf.Cluster.Name, err))
	}
	transport, err := streamTransport(placed.Leaf.Config)
	if err != nil {
		failed(w, r, err)
		return
	}
	target := o.target(placed, r)
	(&httputil.ReverseProxy{
		Transport: transport, FlushInterval: -1, ModifyResponse: refusalOf, ErrorHandler: failed, ErrorLog: quietLog(),
		Rewrite: func(request *httputil.ProxyRequest) {
			headers := http.Header{}
			for _, name := range streamHeaders {
				if values := request.Out.Header[name]; values != nil {
					headers[name] = values
				}
			}
			request.Out.URL, request.Out.Host, request.Out.Header = target, "", headers
		},
	}).ServeHTTP(w, r)
}

// hasContainer keeps callers out of containers that the member has added to its copy.
func hasContainer(pod *corev1.Pod, name string) bool {
	return slices.ContainsFunc(slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers), func(c corev1.Container) bool { return c.Name == name }) ||
		slices.ContainsFunc(pod.Spec.EphemeralContainers, func(c corev1.EphemeralContainer) bool { return c.Name == name })
}

func (o operation) target(placed *leaf.Placed, r *http.Request) *url.URL {
	query := url.Values{}
	for name, values := range r.URL.Query() {
		if theirs, known := o.parameters[name]; known {
			query[theirs] = values
		}
	}
	if container := r.PathValue("container"); container != "" {
		query.Set("container", container)
	}
	target := placed.Leaf.Clientset.CoreV1().RESTClient().Get().
		Namespace(placed.Copy.Namespace).Resource("pods").Name(placed.Copy.Name).SubResource(o.subresource).URL()
	target.RawQuery = query.Encode()
	return target
}

// streamTransport speaks HTTP/1.1, which alone can be upgraded. A stream has a connection to itself, so that a slow
// reader does not hold up the session's watches.
func streamTransport(config *rest.Config) (http.RoundTripper, error) {
	config = rest.CopyConfig(config)
	config.NextProtos = []string{"http/1.1"}
	identity, err := rest.TLSConfigFor(config)
	if err != nil {
		return nil, err
	}
	return rest.HTTPWrappersForConfig(config, &http.Transport{
		TLSClientConfig: identity, TLSHandshakeTimeout: 10 * time.Second, Proxy: config.Proxy, DisableKeepAlives: true, DisableCompression: true,
		DialContext: (&net.Dialer{Timeout: 5 * time.Second, KeepAlive: 15 * time.Second}).DialContext,
	})
}

// refusalOf turns a member's refusal into an error. A redirect is neither followed nor handed to the root.
func refusalOf(response *http.Response) error {
	code := response.StatusCode
	if code < http.StatusMultipleChoices {
		return nil
	}
	var status metav1.Status
	_ = json.NewDecoder(io.LimitReader(response.Body, 16<<10)).Decode(&status) // Any other body has no message.
	message := cmp.Or(strings.TrimSpace(status.Message), http.StatusText(code))
	if code == http.StatusBadRequest || code == http.StatusNotFound || code == http.StatusUnprocessableEntity {
		return &apierrors.StatusError{ErrStatus: metav1.Status{Code: int32(code), Message: message}}
	}
	// A 401 or 403 is about the tree's credentials, and would make kubectl blame its user's.
	return errors.New(message)
}

// refuse answers in plain text, as a kubelet does. The root's API server shows it to the user.
func refuse(w http.ResponseWriter, err error) {
	code := http.StatusInternalServerError
	if status, known := errors.AsType[*apierrors.StatusError](err); known {
		code = int(status.ErrStatus.Code)
	}
	http.Error(w, err.Error(), code)
}
