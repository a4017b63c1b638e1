package cloudsim

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

// counter is a cloud whose action Add counts, and whose replies tell how asynchronous work was to go.
type counter struct {
	*rig
	count atomic.Int32
}

func newCounter(t *testing.T) *counter {
	c := &counter{rig: newRig(t, Options{AsyncDelay: time.Second})}
	c.Start(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		action := strings.TrimPrefix(r.URL.Path, "/")
		c.Serve(w, r, Call{Action: action, Write: action != "Get"},
			func(f Fault) Reply {
				return Reply{Status: http.StatusServiceUnavailable, Code: "Busy", Body: []byte(f.Kind)}
			},
			func(async Async) Reply {
				switch action {
				case "Add":
					return Reply{Resource: fmt.Sprint("r", c.count.Add(1)), Body: fmt.Append(nil, async)}
				case "Get":
					return Reply{Body: fmt.Append(nil, async)}
				}
				return Reply{Status: http.StatusBadRequest, Code: "Unknown"}
			})
	}))
	return c
}

func (c *counter) call(action string) string {
	request, err := http.NewRequestWithContext(c.t.Context(), http.MethodPost, c.URL()+"/"+action, nil)
	must(c.t, err)
	response, err := c.HTTPClient().Do(request)
	if err != nil {
		return "no reply"
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	must(c.t, err)
	return fmt.Sprint(response.StatusCode, " ", string(body))
}

func TestFaults(t *testing.T) {
	t.Parallel()
	const plain = "200 {1s false }"
	for _, test := range []struct {
		fault          Fault
		reply, journal string
		effects        int32
	}{
		{Fault{Kind: Throttle}, "503 Throttle", "Add 503 Busy Throttle", 0},
		{Fault{Kind: Transient}, "503 Transient", "Add 503 Busy Transient", 0},
		{Fault{Kind: Fail, Status: 403}, "403 Fail", "Add 403 Busy Fail", 0},
		{Fault{Kind: LoseReply}, "no reply", "Add r1 200 LoseReply", 1},
		{Fault{Kind: Slow, Delay: 100 * time.Millisecond}, plain, "Add r1 200 Slow", 1},
		{Fault{Kind: SlowAsync, Delay: time.Hour}, "200 {1h0m0s false }", "Add r1 200 SlowAsync", 1},
		{Fault{Kind: FailAsync, Code: "Broken"}, "200 {1s true Broken}", "Add r1 200 FailAsync", 1},
	} {
		t.Run(string(test.fault.Kind), func(t *testing.T) {
			t.Parallel()
			c := newCounter(t)
			test.fault.Match, test.fault.Times = Actions("Add"), 2
			c.Faults().Add(test.fault)
			start := time.Now()
			got := []string{c.call("Get"), c.call("Add"), fmt.Sprint(c.count.Load(), c.Journal().Writes()), c.call("Add"), c.call("Add")}
			want := []string{plain, test.reply, fmt.Sprintf("%d [%s]", test.effects, test.journal), test.reply, plain}
			if diff := cmp.Diff(want, got); diff != "" {
				t.Error(diff)
			}
			if test.fault.Kind == Slow && time.Since(start) < 2*test.fault.Delay {
				t.Error("the calls were not held")
			}
		})
	}
}

func TestAFaultWithNoCountLastsUntilClear(t *testing.T) {
	t.Parallel()
	c := newCounter(t)
	c.Faults().Add(Fault{Kind: FailAsync, Times: 1}) // Reads do not use it up.
	c.Faults().Add(Fault{Kind: Throttle})
	for _, action := range []string{"Get", "Add", "Add"} {
		c.call(action)
	}
	c.Faults().Clear()
	c.call("Get")
	if got := fmt.Sprint(c.Journal().Calls()); got != "[Get 503 Busy Throttle Add r1 200 FailAsync Add 503 Busy Throttle Get 200]" {
		t.Error(got)
	}
	if c.Journal().Reset(); len(c.Journal().Calls()) > 0 {
		t.Error("Reset kept calls")
	}
}

func TestAfterWriteSeesOnlyAcceptedWritesAndMayUseTheCloud(t *testing.T) {
	t.Parallel()
	c, seen := newCounter(t), make(chan string, 4)
	c.Faults().AfterWrite(func(call Call) {
		c.Faults().Clear()
		seen <- fmt.Sprint(call, ", count ", c.count.Load(), ", journal ", len(c.Journal().Calls()))
	})
	for _, action := range []string{"Get", "Bad", "Add", "Add"} {
		c.call(action)
	}
	if len(seen) != 1 {
		t.Fatalf("the hook ran %d times", len(seen))
	}
	if got := <-seen; got != "Add r1 200, count 1, journal 3" {
		t.Error(got)
	}
}

func TestADivertedJournalKeepsNothing(t *testing.T) {
	t.Parallel()
	c, seen := newCounter(t), make(chan Call, 1)
	c.Journal().Divert(func(call Call) { seen <- call })
	if c.call("Add"); len(seen) != 1 || len(c.Journal().Calls()) != 0 {
		t.Errorf("%d calls were diverted, and %v kept", len(seen), c.Journal().Calls())
	}
}

func TestOnlyTheCloudsOwnBundleVerifiesIt(t *testing.T) {
	t.Parallel()
	address := netip.AddrPortFrom(newRig(t, Options{}).loopback.NewHost(), 18443)
	r, other := newRig(t, Options{Listen: address}), newRig(t, Options{})
	r.Start(http.NotFoundHandler())
	handshake := func(bundle string) error {
		config := &tls.Config{RootCAs: x509.NewCertPool()}
		config.RootCAs.AppendCertsFromPEM([]byte(bundle))
		conn, err := (&tls.Dialer{Config: config}).DialContext(t.Context(), "tcp", address.String())
		if err != nil {
			return err
		}
		return conn.Close()
	}
	must(t, handshake(r.CABundle()))
	if err := handshake(other.CABundle()); !errors.As(err, &x509.UnknownAuthorityError{}) {
		t.Errorf("another cloud's bundle gave %v", err)
	}
}
