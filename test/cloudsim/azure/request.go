package azure

import (
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/kubenest-io/kubenest/test/cloudsim"
)

// maxBody is Resource Manager's limit on a request.
const maxBody = 4 << 20

// request is a call to Resource Manager.
type request struct {
	method, origin, path string
	query                url.Values
	header               http.Header
	body                 []byte
	async                cloudsim.Async

	// The path is /subscriptions/<subscription>[/resourceGroups/<group>][/providers/<provider>[/<names>...]].
	subscription, group, provider string
	names                         []string
	wellFormed                    bool
	// scope is the id of the resource group, or of the subscription, in its proper case. admitCall fills it in.
	scope string
}

func readRequest(r *http.Request) (*request, error) {
	body, err := io.ReadAll(io.LimitReader(r.Body, maxBody+1))
	req := &request{method: r.Method, origin: "https://" + r.Host, path: r.URL.Path, query: r.URL.Query(), header: r.Header, body: body}
	// An escaped slash belongs to its name, which is then refused.
	rest := strings.Split(strings.Trim(r.URL.EscapedPath(), "/"), "/")
	take := func(segment string) (name string) {
		if len(rest) >= 2 && strings.EqualFold(rest[0], segment) {
			name, _ = url.PathUnescape(rest[1])
			rest = rest[2:]
		}
		return name
	}
	req.subscription, req.group, req.provider = take("subscriptions"), take("resourceGroups"), take("providers")
	req.names = rest
	req.wellFormed = req.subscription != "" && (req.provider != "" || len(rest) == 0)
	return req, err
}

func (r *request) call() cloudsim.Call {
	segments := strings.Split(strings.Trim(r.path, "/"), "/")
	verb := r.method
	if verb == http.MethodGet && len(segments)%2 == 1 && !strings.EqualFold(lastSegment(r.path), "instanceView") {
		verb = "LIST"
	}
	typ := segments[(len(segments)-1)/2*2]
	if strings.EqualFold(typ, "resourceGroups") {
		typ = "resourceGroups" // One SDK spells it in lower case.
	}
	return cloudsim.Call{Action: verb + " " + typ, Resource: r.path, Write: r.method != http.MethodGet && r.method != http.MethodHead}
}

func (r *request) decode(into any) *refusal {
	if len(r.body) > maxBody {
		return refuse(http.StatusRequestEntityTooLarge, "RequestContentTooLarge", "The request is larger than 4 MB.")
	}
	if err := json.Unmarshal(r.body, into); err != nil {
		return invalid("InvalidRequestContent", "The request content could not be deserialized: %v.", err)
	}
	return nil
}

// page answers a GET of a list.
func page[T any](s *Sim, r *request, items []*T) reply {
	if r.method != http.MethodGet {
		return unknownMethod(r)
	}
	skip, err := strconv.Atoi(cmp.Or(r.query.Get("$skiptoken"), "0"))
	if err != nil || skip < 0 {
		return invalid("InvalidSkipToken", "The skip token is not valid.").reply()
	}
	skip = min(skip, len(items))
	end := min(skip+cmp.Or(s.behavior.PageSize, 50), len(items))
	list := struct {
		Value    []*T   `json:"value"`
		NextLink string `json:"nextLink,omitempty"`
	}{Value: append([]*T{}, items[skip:end]...)}
	if end < len(items) {
		r.query.Set("$skiptoken", strconv.Itoa(end))
		list.NextLink = r.origin + (&url.URL{Path: r.path, RawQuery: r.query.Encode()}).String()
	}
	return respond(http.StatusOK, list)
}

// readOnly answers a GET of one of the items by name, or with no name of their list.
func readOnly[T any](s *Sim, r *request, names []string, items []*T, nameOf func(*T) *string) reply {
	switch {
	case len(names) == 0:
		return page(s, r, items)
	case len(names) > 1:
		return unknownPath(r)
	case r.method != http.MethodGet:
		return unknownMethod(r)
	}
	for _, item := range items {
		if strings.EqualFold(*nameOf(item), names[0]) {
			return respond(http.StatusOK, item)
		}
	}
	return notFound(r.path).reply()
}

func unknownPath(r *request) reply {
	return refuse(http.StatusNotFound, "InvalidResourceType", "No resource type is served at %s.", r.path).reply()
}

func unknownMethod(r *request) reply {
	return refuse(http.StatusMethodNotAllowed, "MethodNotAllowed", "%s is not served at %s.", r.method, r.path).reply()
}
