package cloudsim

import (
	"cmp"
	"maps"
	"net/http"
	"time"
)

// Reply is a cloud's answer to a call.
type Reply struct {
	// Status is 200 by default.
	Status int
	Header http.Header
	// Body is JSON, unless Header has another Content-Type.
	Body []byte
	// Code is the error code in the body, for the journal.
	Code string
	// Resource names, for the journal, what the call has made.
	Resource string
}

// Async tells a cloud how the asynchronous work that a call starts is to go.
type Async struct {
	// Delay is how long it takes.
	Delay time.Duration
	// Fail makes it end in an error, with Code if there is one.
	Fail bool
	Code string
}

// Serve passes one call through the faults and the journal, and writes its reply. It calls either refuse, which words
// a Throttle, Transient or Fail as the cloud would, or do, which carries the call out. The caller must hold no lock.
func (c *Core) Serve(w http.ResponseWriter, r *http.Request, call Call, refuse func(Fault) Reply, do func(Async) Reply) {
	call.Time, call.UserAgent = time.Now(), r.UserAgent()
	fault := c.faults.take(call)

	var reply Reply
	switch fault.Kind {
	case Throttle, Transient, Fail:
		reply = refuse(fault)
		reply.Status = cmp.Or(fault.Status, reply.Status)
	case SlowAsync:
		reply = do(Async{Delay: fault.Delay})
	case FailAsync:
		reply = do(Async{Delay: c.asyncDelay, Fail: true, Code: fault.Code})
	case Slow:
		// A client that gives up does not take its call back.
		if !sleep(c.dataPlane.ctx, fault.Delay) {
			panic(http.ErrAbortHandler)
		}
		fallthrough
	default:
		reply = do(Async{Delay: c.asyncDelay})
	}

	call.Status, call.Code, call.Fault = cmp.Or(reply.Status, http.StatusOK), reply.Code, fault.Kind
	call.Resource = cmp.Or(reply.Resource, call.Resource)
	c.journal.record(call)
	if call.Write && call.Status < http.StatusBadRequest {
		c.faults.wrote(call)
	}
	if fault.Kind == LoseReply {
		panic(http.ErrAbortHandler) // This is how net/http is told to cut a connection.
	}
	if len(reply.Body) > 0 {
		w.Header().Set("Content-Type", "application/json; charset=utf-8")
	}
	maps.Copy(w.Header(), reply.Header)
	w.WriteHeader(call.Status)
	_, _ = w.Write(reply.Body)
}
