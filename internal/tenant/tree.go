package tenant

// TreeKubeletIP is the address of the leaf Nodes in a tenant with a tree of its own. The tunnel leads it to the loopback
// of the tree's pod, so it is the same after every restart and on every host.
const TreeKubeletIP = "127.0.0.250"

// TreeTunnelSecret names the Secret with the token of the tunnel's agent in the tree's pod.
func (n Names) TreeTunnelSecret() string { return n.Name + "-clustertree-tunnel" }

// TreeNamespace holds, in the tenant, the tree's lease and its members' credentials.
const TreeNamespace = "kosmos-system"
