package azure

import (
	"fmt"
	"net/http"

	"github.com/kubenest-io/kubenest/test/cloudsim"
)

type reply = cloudsim.Reply

// respond encodes the body at once, while the state that it shows is locked.
func respond(status int, body any) reply {
	answer := reply{Status: status, Header: http.Header{}}
	if body != nil {
		answer.Body = encode(body)
	}
	return answer
}

// refusal is an error as Resource Manager reports it.
type refusal struct {
	status  int
	Code    string     `json:"code"`
	Message string     `json:"message"`
	Details []*refusal `json:"details,omitempty"`
}

func refuse(status int, code, format string, args ...any) *refusal {
	return &refusal{status: status, Code: code, Message: fmt.Sprintf(format, args...)}
}

func invalid(code, format string, args ...any) *refusal {
	return refuse(http.StatusBadRequest, code, format, args...)
}

func malformed(format string, args ...any) *refusal {
	return invalid("InvalidRequestFormat", format, args...)
}

func notFound(id string) *refusal {
	return refuse(http.StatusNotFound, "ResourceNotFound", "The resource %s was not found.", id)
}

func dangling(target, from string) *refusal {
	return invalid("InvalidResourceReference", "Resource %s referenced by resource %s was not found.", target, from)
}

func (e *refusal) reply() reply {
	answer := respond(e.status, map[string]*refusal{"error": e})
	answer.Code = e.Code
	return answer
}

func (e *refusal) asError() error {
	if e == nil {
		return nil
	}
	return fmt.Errorf("%s: %s", e.Code, e.Message)
}
