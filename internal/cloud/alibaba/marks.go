package alibaba

import (
	"crypto/sha256"
	"encoding/hex"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// The vendor's tags.
const (
	tagManaged = "kubernetes.do.not.delete"
	tagCluster = "ack.aliyun.com"
	tagReused  = "kubernetes.reused.by.user"
)

// Our own tags.
const (
	tagPrefix = "kubenest.io/"
	// tagService has the key of the Service that a balancer was made for.
	tagService = tagPrefix + "service"
	// tagBorrower, followed by a cluster's id, is on each balancer that the cluster reuses.
	tagBorrower = tagPrefix + "used-by/"
	// tagAddedReused tells that tagReused is ours to remove.
	tagAddedReused = tagPrefix + "added-reuse-tag"
	// tagFormerName is <owner>/<name> on a reused balancer that a Service has renamed.
	tagFormerName = tagPrefix + "former-name"

	// The values of tagBorrower.
	usedByServices, usedByAPIServer = "services", "api-server"
)

// tagEscape goes before a cluster's id that the cloud would not take as the start of a tag's value. No id starts with it.
const tagEscape = "_"

func startsWithCluster(tagKey string) bool { return tagKey == tagCluster || tagKey == tagFormerName }

func escapeTag(key, value string) string {
	if startsWithCluster(key) && barredFromTags.MatchString(value) {
		return tagEscape + value
	}
	return value
}

func unescapeTag(key, value string) string {
	if startsWithCluster(key) {
		return strings.TrimPrefix(value, tagEscape)
	}
	return value
}

const (
	markPrefix = "k8s/"
	// releasedPrefix replaces markPrefix on what has to outlive its Service, which is then the user's.
	releasedPrefix = "was/"
	maxMark        = 80
)

// serviceKey stands for a Service's UID, which is too long for a mark and may hold anything.
type serviceKey string

func keyOf(uid types.UID) serviceKey { return serviceKey(digest(string(uid))[:12]) }

func digest(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return hex.EncodeToString(sum[:])
}

// owner is one Service of one cluster. A tenant can choose the key, but never the cluster.
type owner struct {
	cluster string
	key     serviceKey
}

func (o owner) String() string { return o.cluster + "/" + string(o.key) }

// ownerOf reads a mark. The vendor's controller writes marks with no key, and their owners equal none of ours.
func ownerOf(mark string) (o owner, marked bool) {
	parts := strings.Split(mark, "/")
	if !strings.HasPrefix(mark, markPrefix) || len(parts) < 5 {
		return owner{}, false
	}
	return owner{cluster: parts[4], key: serviceKey(strings.Join(parts[5:], "/"))}, true
}

func (o owner) owns(mark string) bool {
	found, marked := ownerOf(mark)
	return marked && found == o
}

// yields tells whether the mark is that of somebody else.
func (o owner) yields(mark string) bool {
	found, marked := ownerOf(mark)
	return marked && found != o
}

var notInMarks = regexp.MustCompile(`[^-a-zA-Z0-9]`)

// mark returns k8s/<subject>/<service>/<namespace>/<cluster>/<key>. The names are for people, and are cut to fit.
func (o owner) mark(subject string, service *corev1.Service) string {
	subject = cut(notInMarks.ReplaceAllString(subject, "-"), 15)
	name, namespace := notInMarks.ReplaceAllString(service.Name, "-"), notInMarks.ReplaceAllString(service.Namespace, "-")
	room := maxMark - len(markPrefix+subject+"///"+o.String())
	namespace = cut(namespace, max(room/2, room-len(name)))
	return markPrefix + strings.Join([]string{subject, cut(name, room-len(namespace)), namespace, o.String()}, "/")
}

func released(mark string) string { return releasedPrefix + strings.TrimPrefix(mark, markPrefix) }

// defaultName is the name that Kubernetes gives to a Service's balancer.
func defaultName(uid types.UID) string {
	return cut("a"+strings.ReplaceAll(notInMarks.ReplaceAllString(string(uid), ""), "-", ""), 32)
}

func cut(text string, most int) string { return text[:min(len(text), most)] }
