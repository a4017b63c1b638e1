package azure

import (
	"maps"
	"regexp"
	"slices"
	"strings"
)

const (
	// tagCluster decides whose a balancer or a public IP is. Older controllers of the vendor's write tagOldCluster.
	tagCluster    = "k8s-azure-cluster-name"
	tagOldCluster = "kubernetes-cluster-name"
	// tagHolder, followed by a mark, is on a public IP for each Service that uses it. tagServices lists their names.
	tagHolder   = "kubenest-"
	tagServices = "k8s-azure-service"
	tagDNSLabel = "kubernetes-dns-label-service"

	maxTagValueLength = 256
)

var tagKey = regexp.MustCompile(`^[^<>%&\\?/\pC]{1,512}$`)

// tags compare without regard to case, in keys and in values.
type tags map[string]string

func tagsOf(given map[string]*string) tags {
	t := tags{}
	for key, value := range given {
		t[key] = valueOf(value)
	}
	return t
}

func (t tags) pointers() map[string]*string {
	pointers := map[string]*string{}
	for key, value := range t {
		pointers[key] = &value
	}
	return pointers
}

func (t tags) lookUp(key string) (string, bool) {
	for other, value := range t {
		if strings.EqualFold(other, key) {
			return value, true
		}
	}
	return "", false
}

func (t tags) get(key string) string {
	value, _ := t.lookUp(key)
	return value
}

func (t tags) has(key, value string) bool {
	present, found := t.lookUp(key)
	return found && strings.EqualFold(present, value)
}

func (t tags) set(key, value string) {
	if !t.has(key, value) {
		t.remove(key)
		t[key] = value
	}
}

func (t tags) remove(key string) {
	maps.DeleteFunc(t, func(other, _ string) bool { return strings.EqualFold(other, key) })
}

func (t tags) within(other tags) bool {
	for key, value := range t {
		if !other.has(key, value) {
			return false
		}
	}
	return true
}

func (t tags) equal(other tags) bool { return len(t) == len(other) && t.within(other) }

// cluster is empty for a resource that no cluster has made.
func (t tags) cluster() string {
	if cluster := t.get(tagCluster); cluster != "" {
		return strings.ToLower(cluster)
	}
	return strings.ToLower(t.get(tagOldCluster))
}

// isReserved tells the tags that record ownership, which neither an account nor a Service can set.
func isReserved(key string) bool {
	_, holder := markAfter(tagHolder, &key)
	return holder || slices.Contains([]string{tagCluster, tagOldCluster, tagServices, tagDNSLabel}, strings.ToLower(key))
}

func parseTags(a *annotations) tags {
	parsed := tags{}
	for _, item := range a.list(annotationPublicIPTags) {
		key, value, found := strings.Cut(item, "=")
		key, value = strings.TrimSpace(key), strings.TrimSpace(value)
		switch {
		case !found || !tagKey.MatchString(key) || len(value) > maxTagValueLength:
			a.invalid(annotationPublicIPTags, item, `a tag such as team=web, with none of <>%&\?/ in its key and at most 256 characters in its value`)
		case isReserved(key):
			a.warn(reasonNoEffect, "%s: the tag %s records ownership and cannot be set", annotationPublicIPTags, key)
		default:
			parsed.set(key, value)
		}
	}
	return parsed
}

// retag returns the tags of a resource that the cluster has made. wished win over the account's. Others' tags stay,
// unless the account has systemTags and wished is known to be complete.
func (s scope) retag(present, wished tags, complete bool) tags {
	next := tags{}
	for key, value := range present {
		spared := slices.ContainsFunc(s.account.SystemTags, func(system string) bool { return strings.EqualFold(system, key) })
		if len(s.account.SystemTags) == 0 || !complete || spared || isReserved(key) {
			next[key] = value
		}
	}
	for _, key := range slices.Sorted(maps.Keys(s.account.Tags)) {
		if _, found := next.lookUp(key); !isReserved(key) && (complete || !found) {
			next.set(key, s.account.Tags[key])
		}
	}
	for key, value := range wished {
		next.set(key, value)
	}
	next.set(tagCluster, s.cluster.ID)
	return next
}
