package agentapi

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	"connectrpc.com/connect"

	"github.com/kubenest-io/kubenest/internal/checksum"
)

// Agent is what a node-agent does. Orders return once they are journalled; Inspect shows their progress.
// A stale order fails with connect.CodeAborted, one that the machine's state rules out with
// connect.CodeFailedPrecondition, and a malformed one with connect.CodeInvalidArgument.
type Agent interface {
	Inspect(context.Context, *InspectRequest) (*Status, error)
	// Certify enrols the agent, or renews its certificate.
	Certify(context.Context, *CertifyRequest) (*Status, error)
	// Leave takes the machine out of its cluster and verifies the clean-up.
	Leave(context.Context, *Order) (*Status, error)
	// Stay only advances the epoch, so that an order still on its way is refused.
	Stay(context.Context, *Order) (*Status, error)
	// Prepare makes the kubelet's keys for the Join of that epoch, or repeats its earlier answer.
	// It does not advance the epoch.
	Prepare(context.Context, *Order) (*SigningRequests, error)
	Join(context.Context, *JoinRequest) (*Status, error)
	SetRoutes(context.Context, *RoutesRequest) (*Status, error)
	SetServers(context.Context, *ServersRequest) (*Status, error)
	SetKubelet(context.Context, *KubeletRequest) (*Status, error)
	CheckPort(context.Context, *PortRequest) (*PortStatus, error)
	ReservePorts(context.Context, *ReservePortsRequest) (*Status, error)
}

// Finder returns the agent of a GlobalNode, or why it cannot be asked now. It does not block.
type Finder func(globalNode string) (Agent, error)

// PathPrefix starts the path of every operation, and holds the protocol's version.
const PathPrefix = "/kubenest.agent.v1.Agent/"

// NewHandler serves agent under PathPrefix. The caller authenticates requests, with VerifyOperator.
func NewHandler(agent Agent) http.Handler {
	mux := http.NewServeMux()
	handle(mux, "Inspect", agent.Inspect)
	handle(mux, "Certify", agent.Certify)
	handle(mux, "Leave", agent.Leave)
	handle(mux, "Stay", agent.Stay)
	handle(mux, "Prepare", agent.Prepare)
	handle(mux, "Join", agent.Join)
	handle(mux, "SetRoutes", agent.SetRoutes)
	handle(mux, "SetServers", agent.SetServers)
	handle(mux, "SetKubelet", agent.SetKubelet)
	handle(mux, "CheckPort", agent.CheckPort)
	handle(mux, "ReservePorts", agent.ReservePorts)
	return mux
}

func handle[Req, Res any](mux *http.ServeMux, name string, operation func(context.Context, *Req) (*Res, error)) {
	mux.Handle(PathPrefix+name, connect.NewUnaryHandlerSimple(PathPrefix+name, operation, wireOptions()))
}

// Client is an Agent at the other end of a connection.
type Client struct {
	http connect.HTTPClient
	url  string
}

var _ Agent = (*Client)(nil)

// NewClient talks to the agent at baseURL, such as https://192.0.2.7:5678.
func NewClient(httpClient connect.HTTPClient, baseURL string) *Client {
	return &Client{http: httpClient, url: baseURL + PathPrefix}
}

// Inspect implements Agent.
func (c *Client) Inspect(ctx context.Context, req *InspectRequest) (*Status, error) {
	return call[Status](ctx, c, "Inspect", req)
}

// Certify implements Agent.
func (c *Client) Certify(ctx context.Context, req *CertifyRequest) (*Status, error) {
	return call[Status](ctx, c, "Certify", req)
}

// Leave implements Agent.
func (c *Client) Leave(ctx context.Context, req *Order) (*Status, error) {
	return call[Status](ctx, c, "Leave", req)
}

// Stay implements Agent.
func (c *Client) Stay(ctx context.Context, req *Order) (*Status, error) {
	return call[Status](ctx, c, "Stay", req)
}

// Prepare implements Agent.
func (c *Client) Prepare(ctx context.Context, req *Order) (*SigningRequests, error) {
	return call[SigningRequests](ctx, c, "Prepare", req)
}

// Join implements Agent.
func (c *Client) Join(ctx context.Context, req *JoinRequest) (*Status, error) {
	return call[Status](ctx, c, "Join", req)
}

// SetRoutes implements Agent.
func (c *Client) SetRoutes(ctx context.Context, req *RoutesRequest) (*Status, error) {
	return call[Status](ctx, c, "SetRoutes", req)
}

// SetServers implements Agent.
func (c *Client) SetServers(ctx context.Context, req *ServersRequest) (*Status, error) {
	return call[Status](ctx, c, "SetServers", req)
}

// SetKubelet implements Agent.
func (c *Client) SetKubelet(ctx context.Context, req *KubeletRequest) (*Status, error) {
	return call[Status](ctx, c, "SetKubelet", req)
}

// CheckPort implements Agent.
func (c *Client) CheckPort(ctx context.Context, req *PortRequest) (*PortStatus, error) {
	return call[PortStatus](ctx, c, "CheckPort", req)
}

// ReservePorts implements Agent.
func (c *Client) ReservePorts(ctx context.Context, req *ReservePortsRequest) (*Status, error) {
	return call[Status](ctx, c, "ReservePorts", req)
}

func call[Res, Req any](ctx context.Context, c *Client, name string, req *Req) (*Res, error) {
	res, err := connect.NewClient[Req, Res](c.http, c.url+name, wireOptions()).CallUnary(ctx, connect.NewRequest(req))
	if err != nil {
		return nil, err
	}
	return res.Msg, nil
}

func wireOptions() connect.Option {
	// Most messages are a few hundred bytes, and a compressor for each would cost far more than it saves.
	return connect.WithOptions(connect.WithCodec(jsonCodec{}), connect.WithReadMaxBytes(MaxMessageBytes), connect.WithCompressMinBytes(64<<10))
}

// jsonCodec carries plain Go structs, where Connect's own JSON codec needs protobuf messages.
type jsonCodec struct{}

func (jsonCodec) Name() string                             { return "json" }
func (jsonCodec) Marshal(message any) ([]byte, error)      { return json.Marshal(message) }
func (jsonCodec) Unmarshal(data []byte, message any) error { return json.Unmarshal(data, message) }

// RoutesDigest identifies a set of routes, whatever their order. It is empty for none.
func RoutesDigest(routes []Route) string {
	if len(routes) == 0 {
		return ""
	}
	lines := make([]string, len(routes))
	for i, route := range routes {
		lines[i] = route.To.String() + " " + route.Via.String()
	}
	slices.Sort(lines)
	return checksum.Of([]byte(strings.Join(lines, "\n")))
}
