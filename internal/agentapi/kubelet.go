package agentapi

import "strings"

// Kubelet is a kubelet program that a lent machine downloads. It is part of the agent's journal.
type Kubelet struct {
	// Version is what the program must say that it is, such as v1.34.3.
	Version string `json:"version"`
	URL     string `json:"url"`
	// SHA256 is the program's checksum in hexadecimal. Without it, the file at URL + ".sha256" gives that.
	SHA256 string `json:"sha256,omitempty"`
}

// KubeletRequest says which kubelet is to follow the one that a lent machine runs. Leave undoes it.
type KubeletRequest struct {
	// Epoch must equal Status.Epoch: the kubelet belongs to that membership.
	Epoch int64 `json:"epoch"`
	// Next is downloaded and verified. The zero value calls that off.
	Next Kubelet `json:"next,omitzero"`
	// Run then puts Next in the place of the running kubelet. If it does not start, that one runs again.
	Run bool `json:"run,omitempty"`
}

// KubeletStatus tells how far the agent has come with a KubeletRequest.
type KubeletStatus struct {
	// Architecture is the machine's, as Go and Kubernetes name it.
	Architecture string `json:"architecture"`
	// Running is the version of the downloaded kubelet that runs. It is empty while the owner's does.
	Running string `json:"running,omitempty"`
	// Next and Run are those of the request in force, until it is carried out.
	Next Kubelet `json:"next,omitzero"`
	Run  bool    `json:"run,omitempty"`
	// Downloaded tells that Next is on the machine, and verified.
	Downloaded bool `json:"downloaded,omitempty"`
	// Problem is why the latest attempt to download or start Next failed.
	Problem string `json:"problem,omitempty"`
}

// SameVersion tells whether a kubelet that reports a version is the one asked for. Its maker may have added "+build".
func SameVersion(reported, asked string) bool {
	release, _, _ := strings.Cut(reported, "+")
	return release == asked
}
