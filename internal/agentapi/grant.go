package agentapi

import (
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
)

// AccessSigner is the signerName of the CertificateSigningRequests with which people ask for access to machines.
const AccessSigner = "kosmos.io/node-access"

// MaxMachines bounds the machines of one Scope.
const MaxMachines = 256

// Capability is one thing that an admin may do on a machine. Its value is the subresource of globalnodes in RBAC.
type Capability string

// The capabilities.
const (
	CanExec      Capability = "exec"
	CanUpload    Capability = "upload"
	CanReadLogs  Capability = "log"
	CanCheckPort Capability = "portcheck"
)

// Verb returns the RBAC verb that goes with the capability, or "" if there is no such capability.
func (c Capability) Verb() string {
	switch c {
	case CanExec, CanUpload:
		return "create"
	case CanReadLogs, CanCheckPort:
		return "get"
	}
	return ""
}

// Machine is a GlobalNode in a Scope.
type Machine struct {
	Name string
	// Endpoint is the address and port of its agent. The operator fills it in, which spares the admin the right to
	// read GlobalNodes.
	Endpoint string
}

// Scope is what an admin's certificate, or the request for one, is good for.
type Scope struct {
	Capability Capability
	Machines   []Machine
}

// The URI's opaque part holds the version of its format.
const scopeScheme, scopeFormat = "kubenest", "access/v1"

// URIs returns the subject alternative names that express the Scope, one for each machine.
func (s Scope) URIs() []*url.URL {
	uris := make([]*url.URL, len(s.Machines))
	for i, machine := range s.Machines {
		query := url.Values{"capability": {string(s.Capability)}, "machine": {machine.Name}}
		if machine.Endpoint != "" {
			query.Set("endpoint", machine.Endpoint)
		}
		uris[i] = &url.URL{Scheme: scopeScheme, Opaque: scopeFormat, RawQuery: query.Encode()}
	}
	return uris
}

// ParseScope reads what URIs wrote.
func ParseScope(uris []*url.URL) (Scope, error) {
	if len(uris) == 0 || len(uris) > MaxMachines {
		return Scope{}, fmt.Errorf("it names %d machines, and must name 1 to %d", len(uris), MaxMachines)
	}
	scope := Scope{Capability: Capability(uris[0].Query().Get("capability"))}
	if scope.Capability.Verb() == "" {
		return Scope{}, errors.New("it names none of the capabilities exec, upload, log and portcheck")
	}
	for _, uri := range uris {
		query := uri.Query()
		machine := Machine{Name: query.Get("machine"), Endpoint: query.Get("endpoint")}
		switch {
		case uri.Scheme != scopeScheme || uri.Opaque != scopeFormat || machine.Name == "":
			return Scope{}, fmt.Errorf("each of its URIs must be %s:%s?capability=CAPABILITY&machine=NAME", scopeScheme, scopeFormat)
		case Capability(query.Get("capability")) != scope.Capability:
			return Scope{}, errors.New("it names more than one capability")
		case scope.Covers(scope.Capability, machine.Name):
			return Scope{}, errors.New("it names a machine twice")
		}
		scope.Machines = append(scope.Machines, machine)
	}
	return scope, nil
}

// Covers tells whether the Scope includes a capability on a machine.
func (s Scope) Covers(capability Capability, globalNode string) bool {
	return s.Capability == capability && slices.ContainsFunc(s.Machines, func(m Machine) bool { return m.Name == globalNode })
}

const adminPrefix = "kubenest-admin:"

// AdminName is the common name in the certificate of a user of the host. No user's equals OperatorName.
func AdminName(user string) string { return adminPrefix + user }

// Grant is what the operator has certified of an admin.
type Grant struct {
	User string
	Scope
}

// VerifyAdmin checks the certificates that a TLS client presented: an admin's own, followed by the pinned CA.
func VerifyAdmin(chain []*x509.Certificate, pin Pin) (Grant, error) {
	leaf, _, err := verifyClient(chain, pin)
	if err != nil {
		return Grant{}, err
	}
	user, isAdmin := strings.CutPrefix(leaf.Subject.CommonName, adminPrefix)
	if !isAdmin {
		return Grant{}, errors.New("the client is not an admin")
	}
	scope, err := ParseScope(leaf.URIs)
	if err != nil {
		return Grant{}, fmt.Errorf("the client's certificate: %w", err)
	}
	return Grant{User: user, Scope: scope}, nil
}
