package remote

import (
	"net/http"
	"time"

	"github.com/kubenest-io/kubenest/internal/observe"
)

const redialPause = 250 * time.Millisecond

// persistent carries the feeds' requests, which have no body, until an API server answers them. A feed that saw
// the failures would back off, and if the outage fell between two probes, its mirror would pass for current all that time.
type persistent struct{ http.RoundTripper }

func (p persistent) RoundTrip(request *http.Request) (*http.Response, error) {
	for {
		response, err := p.RoundTripper.RoundTrip(request)
		if err == nil || !observe.Pause(request.Context(), redialPause) {
			return response, err
		}
	}
}
