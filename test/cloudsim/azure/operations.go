package azure

import (
	"cmp"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/google/uuid"
)

const (
	inProgress = "InProgress"
	succeeded  = "Succeeded"
	failed     = "Failed"
	canceled   = "Canceled"
)

// operation is the work that follows an accepted write.
type operation struct {
	Status string   `json:"status"`
	Error  *refusal `json:"error,omitempty"`

	id  string
	due time.Time
}

// startOperation runs work after a while, unless a fault or a later write comes first. onFailure runs if it fails.
func (s *Sim) startOperation(r *request, work func() *refusal, onFailure func()) *operation {
	delay := r.async.Delay
	op := &operation{Status: inProgress, id: uuid.NewString(), due: time.Now().Add(delay)}
	finish := func() {
		if op.Status != inProgress || s.closed {
			return
		}
		if r.async.Fail {
			op.Error = &refusal{Code: cmp.Or(r.async.Code, "InternalServerError"), Message: "An error occurred."}
		} else {
			op.Error = work()
		}
		if op.Error == nil {
			if err := s.applyState(); err != nil {
				op.Error = &refusal{Code: "InternalServerError", Message: err.Error()}
			}
		}
		op.Status = succeeded
		if op.Error != nil {
			op.Status = failed
			onFailure()
		}
	}
	s.operations[op.id] = op
	time.AfterFunc(delay, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.holds > 0 {
			s.held = append(s.held, finish)
			return
		}
		finish()
	})
	return op
}

// HoldOperations keeps every operation in progress until release is called.
func (s *Sim) HoldOperations() (release func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.holds++
	return sync.OnceFunc(func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.holds--; s.holds > 0 {
			return
		}
		for _, finish := range s.held {
			finish()
		}
		s.held = nil
	})
}

func (op *operation) supersede() {
	if op == nil || op.Status != inProgress {
		return
	}
	op.Status = canceled
	op.Error = &refusal{Code: "Canceled", Message: "Operation was canceled.", Details: []*refusal{{
		Code:    "CanceledAndSupersededDueToAnotherOperation",
		Message: "Operation " + op.id + " was canceled and superseded by a later one.",
	}}}
}

// announce answers the write that started the operation.
func (op *operation) announce(r *request, status int, body any) reply {
	link := func(segment string) string {
		return r.origin + subscriptionPath + "/providers/" + networkProvider + "/locations/" + Location + "/" + segment + "/" +
			op.id + "?api-version=" + r.query.Get("api-version")
	}
	answer := op.withWait(respond(status, body))
	answer.Header.Set("Azure-AsyncOperation", link("operations"))
	if status == http.StatusAccepted {
		answer.Header.Set("Location", link("operationResults"))
	}
	return answer
}

// withWait tells the client when to poll. The SDK prefers Retry-After-Ms, which lets it wait for less than a second.
func (op *operation) withWait(answer reply) reply {
	wait := min(max(time.Until(op.due), 0)+5*time.Millisecond, time.Second)
	answer.Header.Set("Retry-After", "1")
	answer.Header.Set("Retry-After-Ms", strconv.FormatInt(wait.Milliseconds(), 10))
	return answer
}

// serveOperation answers a poll of locations/<location>/operations/<id> or of its twin operationResults.
func (s *Sim) serveOperation(r *request, names []string) reply {
	if len(names) != 3 || key(names[0]) != Location || !oneOf(&names[1], "operations", "operationResults") {
		return unknownPath(r)
	}
	op := s.operations[key(names[2])]
	switch {
	case r.method != http.MethodGet:
		return unknownMethod(r)
	case op == nil:
		return notFound(r.path).reply()
	case names[1] == "operations" && op.Status == inProgress:
		return op.withWait(respond(http.StatusOK, op))
	case names[1] == "operations":
		return respond(http.StatusOK, op)
	case op.Status == inProgress:
		return op.announce(r, http.StatusAccepted, nil)
	case op.Error != nil:
		return respond(http.StatusConflict, op)
	}
	return respond(http.StatusNoContent, nil)
}
