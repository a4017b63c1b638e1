package alibaba

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"

	"github.com/kubenest-io/kubenest/test/cloudsim"
)

const maxBody = 1 << 20

func (s *Sim) serve(w http.ResponseWriter, call *http.Request) {
	values, claimed, refused := parse(w, call)
	handle, known := actions[claimed.version][claimed.action]
	if refused == nil {
		refused = s.admit(claimed, known, values["RegionId"])
	}
	entry := cloudsim.Call{
		Action:   claimed.action,
		Resource: cmp.Or(values["LoadBalancerId"], values["VServerGroupId"], values["AclId"], values["RouteTableId"], values["ResourceId.1"]),
		Write:    known && !strings.HasPrefix(claimed.action, "Describe") && !strings.HasPrefix(claimed.action, "List"),
	}
	disturb := func(fault cloudsim.Fault) cloudsim.Reply { return faultReply(call.Host, fault) }
	s.Serve(w, call, entry, disturb, func(async cloudsim.Async) cloudsim.Reply {
		if refused != nil {
			return errorReply(call.Host, refused)
		}
		r := newRequest(values)
		r.async = async
		s.mu.Lock()
		defer s.mu.Unlock()
		out, err := handle(s, r)
		if err != nil {
			return errorReply(call.Host, err)
		}
		if entry.Write {
			s.forward()
		}
		return cloudsim.Reply{Body: encode(out), Resource: madeBy(claimed.action, out)}
	})
}

func parse(w http.ResponseWriter, call *http.Request) (map[string]string, claim, *apiError) {
	body, err := io.ReadAll(http.MaxBytesReader(w, call.Body, maxBody))
	if err != nil || call.URL.Path != "/" || call.Method != http.MethodGet && call.Method != http.MethodPost {
		return nil, claim{}, badRequest("InvalidRequest", "A call is a GET or POST of / with at most %d bytes.", maxBody)
	}
	encoded := call.URL.RawQuery
	if strings.HasPrefix(call.Header.Get("Content-Type"), "application/x-www-form-urlencoded") {
		encoded += "&" + string(body)
	}
	parsed, err := url.ParseQuery(encoded)
	if err != nil {
		return nil, claim{}, badRequest("InvalidRequest", "The parameters are not percent-encoded.")
	}
	values := firstValues(parsed)
	if call.Header.Get("Authorization") != "" {
		claimed, refused := claimV3(call, body)
		return values, claimed, refused
	}
	claimed, refused := claimV1(call.Method, values)
	return values, claimed, refused
}

func (s *Sim) admit(claimed claim, knownAction bool, region string) *apiError {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch err := s.key.verify(claimed); {
	case err != nil:
		return err
	case actions[claimed.version] == nil:
		return badRequest("InvalidVersion", "Specified parameter Version is not valid.")
	case !knownAction:
		return notFound("InvalidAction.NotFound", "Action", claimed.action)
	case region == "":
		return missing("RegionId")
	case region != Region:
		return notFound("InvalidRegionId.NotFound", "RegionId", region)
	}
	return nil
}

// madeBy names, for the journal, the resource that a call has created.
func madeBy(action string, out reply) string {
	if !strings.HasPrefix(action, "Create") {
		return ""
	}
	for _, name := range []string{"VServerGroupId", "LoadBalancerId", "AclId", "RouteEntryId"} {
		if id, ok := out[name].(string); ok {
			return id
		}
	}
	return ""
}

func encode(out reply) []byte {
	body, err := json.Marshal(merged(out, reply{"RequestId": rand.Text()}))
	if err != nil {
		panic(err) // Every reply has a JSON form.
	}
	return body
}

// merged adds fields to those of a struct or a reply.
func merged(object any, more reply) reply {
	fields, ok := object.(reply)
	if !ok {
		encoded, err := json.Marshal(object)
		if err == nil {
			err = json.Unmarshal(encoded, &fields)
		}
		if err != nil {
			panic(err) // Every reply is a JSON object.
		}
	}
	fields = maps.Clone(fields)
	maps.Copy(fields, more)
	return fields
}

func errorReply(host string, err *apiError) cloudsim.Reply {
	return cloudsim.Reply{Status: err.status, Code: err.code, Body: encode(reply{"HostId": host, "Code": err.code, "Message": err.message})}
}

// faultStatuses are those of the codes whose status is not 400.
var faultStatuses = map[string]int{
	"Forbidden.RAM": http.StatusForbidden, "BackendServer.configuring": http.StatusConflict, "ServiceIsStopping": http.StatusConflict,
	"SystemBusy": 449, "InternalError": http.StatusInternalServerError, "ServiceUnavailable": http.StatusServiceUnavailable,
}

func faultReply(host string, fault cloudsim.Fault) cloudsim.Reply {
	code, message := "Forbidden.RAM", "The operation is not permitted."
	switch fault.Kind {
	case cloudsim.Throttle:
		code, message = "Throttling.User", "Request was denied due to user flow control."
	case cloudsim.Transient:
		code, message = "ServiceUnavailable", "The request has failed due to a temporary failure of the server."
	}
	code = cmp.Or(fault.Code, code)
	out := errorReply(host, &apiError{status: cmp.Or(faultStatuses[code], http.StatusBadRequest), code: code, message: message})
	if fault.Kind == cloudsim.Throttle && fault.Delay > 0 {
		out.Header = http.Header{"X-Ratelimit-User": {fmt.Sprintf("Remain:0,TimeLeft:%d", fault.Delay.Milliseconds())}}
	}
	return out
}
