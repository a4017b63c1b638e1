package cloudcontract

import (
	"errors"
	"flag"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/kubenest-io/kubenest/internal/cloud"
	"github.com/kubenest-io/kubenest/internal/cloudconfig"
	"github.com/kubenest-io/kubenest/internal/cloudcontroller/source"
	"github.com/kubenest-io/kubenest/internal/yamlfile"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// request asks for a real account. It comes from flags alone, so that nothing in the environment can lead a test there.
type request struct{ account, credentials, machines, client, prune string }

var requested request

func init() {
	flag.StringVar(&requested.account, "account", "", "ACCOUNT: a CloudAccount manifest, to run TestContract there in place of the simulators")
	flag.StringVar(&requested.credentials, "credentials", "", "CREDENTIALS: a directory with a file for each key of the account's Secret")
	flag.StringVar(&requested.machines, "machines", "", "MACHINES: two or more of the account's instances, as name=address,...")
	flag.StringVar(&requested.client, "client", "", "CLIENT: this machine's address in the account's network, if it has several")
	flag.StringVar(&requested.prune, "prune", "", "PRUNE: the id of a run that was killed, to remove what it left and test nothing")
}

var runID = regexp.MustCompile(`^contract-[a-z0-9]{8}$`)

// read calls nobody.
func (r request) read() (*account, error) {
	a := &account{run: strings.TrimSpace(r.prune)}
	if r.account == "" || r.credentials == "" {
		return nil, errors.New("give both ACCOUNT, a CloudAccount manifest, and CREDENTIALS, a directory with its Secret's keys")
	}
	var err error
	if a.settings, err = readSettings(r.account); err != nil {
		return nil, fmt.Errorf("ACCOUNT %s: %w", r.account, err)
	}
	if a.credentials, err = source.ReadDirectory(r.credentials); err != nil {
		return nil, fmt.Errorf("CREDENTIALS: %w", err)
	}
	if r.prune != "" {
		if !runID.MatchString(a.run) {
			return nil, fmt.Errorf("PRUNE %q is not the id that a run prints, such as contract-4f7k2m3x", r.prune)
		}
		return a, nil
	}
	if a.machines, err = parseMachines(r.machines); err != nil {
		return nil, fmt.Errorf("MACHINES: %w", err)
	}
	if r.client != "" {
		if a.client, err = netip.ParseAddr(strings.TrimSpace(r.client)); err != nil || !a.client.Is4() {
			return nil, fmt.Errorf("CLIENT %q is not an IPv4 address", r.client)
		}
	}
	return a, nil
}

func readSettings(path string) (none v1alpha1.CloudSettings, err error) {
	file, err := yamlfile.Read(path)
	if err != nil {
		return none, err
	}
	var manifest v1alpha1.CloudAccount
	_, err = yamlfile.Decode(file, &manifest)
	if manifest.Kind != "CloudAccount" && (manifest.Kind != "" || err == nil) {
		return none, fmt.Errorf("its kind is %q, and must be CloudAccount", manifest.Kind)
	}
	// A misspelt endpoint would send the calls elsewhere.
	if err != nil {
		return none, err
	}
	settings := manifest.Spec.CloudSettings
	if err := (cloudconfig.Document{Account: settings, Cluster: cloud.Cluster{ID: "contract"}}).Validate(); err != nil {
		return none, errors.New(strings.ReplaceAll(err.Error(), "account.", "spec."))
	}
	if settings.Azure != nil && settings.Azure.RouteTable.Name == "" {
		return none, errors.New("the tests of routes need spec.azure.routeTable")
	}
	return settings, nil
}

func parseMachines(list string) ([]cloud.Machine, error) {
	var machines []cloud.Machine
	for item := range strings.FieldsFuncSeq(list, func(r rune) bool { return r == ',' || r == '\n' }) {
		if strings.TrimSpace(item) == "" {
			continue
		}
		name, text, _ := strings.Cut(item, "=")
		name = strings.ToLower(strings.TrimSpace(name))
		address, err := netip.ParseAddr(strings.TrimSpace(text))
		if err != nil || !address.Is4() || name == "" || strings.ContainsFunc(name, unicode.IsSpace) {
			return nil, fmt.Errorf("%q is not a name and an IPv4 address, such as one=10.0.0.4", item)
		}
		if slices.ContainsFunc(machines, func(other cloud.Machine) bool { return other.Name == name || other.Addresses[0] == address }) {
			return nil, fmt.Errorf("%q repeats a name or an address", item)
		}
		machines = append(machines, cloud.Machine{Name: name, Addresses: []netip.Addr{address}})
	}
	if len(machines) < 2 {
		return nil, errors.New("name two or more instances, such as one=10.0.0.4,two=10.0.0.5")
	}
	return machines, nil
}
