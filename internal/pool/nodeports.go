package pool

// These bound kube-proxy's default range.
const (
	FirstNodePort = 30000
	LastNodePort  = 32767
)

// IsNodePort tells that no pool can give port, since kube-proxy can take it without listening on it.
func IsNodePort(port int32) bool { return port >= FirstNodePort && port <= LastNodePort }
