package alibaba

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubenest-io/kubenest/internal/cloud"
	"github.com/kubenest-io/kubenest/internal/cloudkit"
)

const (
	annotationPrefix      = "service.beta.kubernetes.io/alibaba-cloud-loadbalancer-"
	legacyPrefix          = "service.beta.kubernetes.io/alicloud-loadbalancer-"
	annotationBackendType = "service.beta.kubernetes.io/backend-type"

	on, off = "on", "off"
)

// unsupported are the vendor's annotations that we know and do not act on.
var unsupported = sets.New(
	"additional-domains", "cacert", "cacert-id", "cert-domain", "default-weight", "eip-id", "external-ip-type", "forward-port",
	"ignore-weight-update", "ip", "network-type", "preserve-lb-on-delete", "private-zone-enable",
	"private-zone-id", "private-zone-name", "private-zone-record-name", "private-zone-record-ttl", "proxy-protocol",
	"region", "security-group-ids", "slb-network-type", "weight", "zone-maps",
)

// annotations reads the vendor's annotations of one Service by their short names. It keeps the first error, so that
// its callers need not check each value.
type annotations struct {
	cluster cloud.Cluster
	given   map[string]annotation
	asked   sets.Set[string]
	err     error
}

type annotation struct{ key, value string }

func readAnnotations(all map[string]string, cluster cloud.Cluster) *annotations {
	a := &annotations{cluster: cluster, given: map[string]annotation{}, asked: sets.New[string]()}
	keys := slices.Sorted(maps.Keys(all))
	for _, prefix := range []string{legacyPrefix, annotationPrefix} {
		for _, key := range keys {
			if name, ours := strings.CutPrefix(strings.ToLower(key), prefix); ours {
				a.given[name] = annotation{key, strings.TrimSpace(all[key])}
			}
		}
	}
	a.given[annotationBackendType] = annotation{annotationBackendType, strings.TrimSpace(all[annotationBackendType])}
	return a
}

// key returns the annotation's name as the Service spells it.
func (a *annotations) key(name string) string {
	if given, ok := a.given[name]; ok {
		return given.key
	}
	return annotationPrefix + name
}

func (a *annotations) fail(err error) {
	if a.err == nil {
		a.err = err
	}
}

func (a *annotations) refuse(name, format string, args ...any) {
	a.fail(cloud.Refuse("%s: %s", a.key(name), fmt.Sprintf(format, args...)))
}

// text is empty for an annotation that is absent, as are the other readers' results.
func (a *annotations) text(name string) string {
	a.asked.Insert(name)
	return a.given[name].value
}

// choice returns the option as it is spelt here.
func (a *annotations) choice(name string, options ...string) string {
	value := a.text(name)
	if i := slices.IndexFunc(options, func(option string) bool { return strings.EqualFold(option, value) }); i >= 0 {
		return options[i]
	}
	if value != "" {
		a.refuse(name, "%.80q is not one of %s", value, strings.Join(options, ", "))
	}
	return ""
}

func (a *annotations) onOff(name string) string {
	switch strings.ToLower(a.text(name)) {
	case "true":
		return on
	case "false":
		return off
	}
	return a.choice(name, on, off)
}

// number returns text, which keeps 0 apart from absent.
func (a *annotations) number(name string, least, most int) string {
	value := a.text(name)
	if value == "" {
		return ""
	}
	number, err := strconv.Atoi(value)
	if err != nil || number < least || number > most {
		a.refuse(name, "%.80q is not a whole number from %d to %d", value, least, most)
		return ""
	}
	return strconv.Itoa(number)
}

// form is a kind of text, and how to describe it to whoever got it wrong.
type form struct {
	// pattern is compiled when first needed, since long repetitions take megabytes.
	pattern     func() *regexp.Regexp
	description string
}

func newForm(pattern, description string) form {
	return form{sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile("^(" + pattern + ")$") }), description}
}

var idForm = newForm(`[a-zA-Z0-9][-_.a-zA-Z0-9]{0,127}`, "one id")

func (a *annotations) matching(name string, f form) string {
	value := a.text(name)
	if value != "" && !f.pattern().MatchString(value) {
		a.refuse(name, "%.80q is not %s", value, f.description)
		return ""
	}
	return value
}

// id returns the id of something that the cluster may use.
func (a *annotations) id(name string, allowed cloudkit.List) string {
	return a.admit(a.key(name), a.text(name), allowed)
}

func (a *annotations) admit(source, id string, allowed cloudkit.List) string {
	if id == "" {
		return ""
	}
	if !idForm.pattern().MatchString(id) {
		a.fail(cloud.Refuse("%s: %.80q is not %s", source, id, idForm.description))
		return ""
	}
	a.fail(allowed.Admit(a.cluster, source, id))
	return strings.ToLower(id)
}

// pairs reads a list such as a=b,c=d.
func (a *annotations) pairs(name, separator, example string) (pairs [][2]string) {
	for _, item := range splitList(a.text(name)) {
		left, right, found := strings.Cut(item, separator)
		if left = strings.TrimSpace(left); !found || left == "" {
			a.refuse(name, "%.80q is not of the form %s", item, example)
			return nil
		}
		pairs = append(pairs, [2]string{left, strings.TrimSpace(right)})
	}
	return pairs
}

func splitList(text string) (items []string) {
	for item := range strings.SplitSeq(text, ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}

// unknown refuses the annotations that are not supported, and returns the keys of those that nothing has asked for.
func (a *annotations) unknown() (keys []string) {
	for _, name := range slices.Sorted(maps.Keys(a.given)) {
		switch {
		case a.asked.Has(name) || a.given[name].value == "":
		case unsupported.Has(name):
			a.refuse(name, "this annotation is not supported; remove it")
		default:
			keys = append(keys, a.key(name))
		}
	}
	return keys
}
