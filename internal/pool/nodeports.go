package pool

// These bound kube-proxy's default range, whose ports no pool can give.
const (
	FirstNodePort = 30000
	LastNodePort  = 32767
)
