package alibaba

import (
	"encoding/json"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/kubenest-io/kubenest/test/cloudsim"
)

// request reads the parameters of a call. It keeps the first refusal and goes on with harmless values, so an action
// reads all it needs, asks check once, and only then changes the account.
type request struct {
	values  map[string]string
	read    map[string]bool
	refused *apiError
	// async says how the work that outlasts the call is to go.
	async cloudsim.Async
}

// commonParameters belong to no one action.
var commonParameters = []string{
	"Action", "Version", "Format", "RegionId", "Timestamp", "AccessKeyId", "SecurityToken",
	"Signature", "SignatureMethod", "SignatureVersion", "SignatureType", "SignatureNonce",
}

func newRequest(values map[string]string) *request {
	r := &request{values: values, read: map[string]bool{}}
	r.accept(commonParameters...)
	return r
}

func (r *request) refuse(err *apiError) {
	if r.refused == nil {
		r.refused = err
	}
}

// check also refuses a parameter that was not read. The cloud would either honour or ignore it, and a guess between
// the two could make a wrong client pass.
func (r *request) check() *apiError {
	for _, name := range slices.Sorted(maps.Keys(r.values)) {
		if !r.read[name] && r.values[name] != "" {
			r.refuse(badRequest("UnsupportedParameter", "The simulator knows no parameter %s of this action.", name))
		}
	}
	return r.refused
}

// accept admits parameters that change nothing that is simulated.
func (r *request) accept(names ...string) {
	for _, name := range names {
		r.read[name] = true
	}
}

func (r *request) has(name string) bool { return r.values[name] != "" }

func (r *request) require(names ...string) {
	for _, name := range names {
		if !r.has(name) {
			r.refuse(missing(name))
		}
	}
}

func (r *request) text(name string) string {
	r.read[name] = true
	return r.values[name]
}

func (r *request) required(name string) string {
	r.require(name)
	return r.text(name)
}

// admits tells whether an optional filter is absent or equals the value. It does not count as reading the filter.
func (r *request) admits(name, value string) bool { return !r.has(name) || r.values[name] == value }

func (r *request) oneOf(name, fallback string, allowed ...string) string {
	value := r.text(name)
	if value == "" {
		return fallback
	}
	if !slices.Contains(allowed, value) {
		r.refuse(invalid(name, "it must be one of %s", strings.Join(allowed, ", ")))
	}
	return value
}

const on, off = "on", "off"

func (r *request) onOff(name, fallback string) string { return r.oneOf(name, fallback, on, off) }

func (r *request) flag(name string, fallback bool) bool {
	return r.oneOf(name, strconv.FormatBool(fallback), "true", "false") == "true"
}

func (r *request) matching(name, fallback string, pattern *regexp.Regexp) string {
	value := r.text(name)
	if value == "" {
		return fallback
	}
	if !pattern.MatchString(value) {
		r.refuse(invalid(name, "it must match %s", pattern))
	}
	return value
}

func (r *request) number(name string, fallback, least, most int) int {
	if r.text(name) == "" {
		return fallback
	}
	value, err := strconv.Atoi(r.text(name))
	if err != nil || value < least || value > most {
		r.refuse(invalid(name, "it must be a number from %d to %d", least, most))
		return fallback
	}
	return value
}

func (r *request) port(name string, fallback int) int { return r.number(name, fallback, 1, 65535) }

// numbered reads name.1, name.2 and so on.
func (r *request) numbered(name string, most int) []string {
	var values []string
	for n := 1; r.has(name + "." + strconv.Itoa(n)); n++ {
		values = append(values, r.text(name+"."+strconv.Itoa(n)))
	}
	return r.atMost(name, values, most)
}

func (r *request) commaList(name string, most int) []string {
	if r.text(name) == "" {
		return nil
	}
	return r.atMost(name, strings.Split(r.text(name), ","), most)
}

func (r *request) jsonList(name string, most int) []string {
	return r.atMost(name, decodeList[string](r, name), most)
}

func (r *request) atMost(name string, values []string, most int) []string {
	if len(values) > most {
		r.refuse(invalid(name, "it may have at most %d values", most))
	}
	return values
}

func (r *request) addresses(name string, values []string) []netip.Addr {
	var addresses []netip.Addr
	for _, value := range values {
		address, err := netip.ParseAddr(value)
		if err != nil {
			r.refuse(invalid(name, "%q is no IP address", value))
		}
		addresses = append(addresses, address)
	}
	return addresses
}

func decodeList[T any](r *request, name string) []T {
	var list []T
	if text := r.text(name); text != "" && json.Unmarshal([]byte(text), &list) != nil {
		r.refuse(invalid(name, "it must be a JSON array"))
	}
	return list
}

// among tells whether a list filter is absent or has the value.
func among[T comparable](filter []T, value T) bool {
	return len(filter) == 0 || slices.Contains(filter, value)
}
