package podpatch

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/kubenest-io/kubenest/internal/condition"
)

// Paths are JSON pointers in which a container or a variable goes by its name. A slash in a key reads ~1.
const (
	container = `/spec/containers/[^/]+`
	amount    = container + `/resources/(requests|limits)/(cpu|memory|ephemeral-storage)`
	variable  = container + `/env/(GOGC|GOMAXPROCS|GOMEMLIMIT|TZ|HTTPS?_PROXY|NO_PROXY|OTEL_(SERVICE_NAME|RESOURCE_ATTRIBUTES)|` +
		`ETCD_(HEARTBEAT_INTERVAL|ELECTION_TIMEOUT|AUTO_COMPACTION_(MODE|RETENTION)|MAX_REQUEST_BYTES|LOG_LEVEL))`
)

// allowed holds all that a patch may change, so a field that Kubernetes adds is refused until it is listed.
var allowed = anyOf(
	// Other labels could match someone else's Service or NetworkPolicy. Other annotations instruct the host's
	// network plugin and its injecting webhooks.
	`/metadata/(labels|annotations)/custom\.kosmos\.io~1[^/]+`,
	`/metadata/annotations/(prometheus\.io~1[^/]+|kubectl\.kubernetes\.io~1(restartedAt|default-container))`,
	amount,
	variable+`/(name|value|valueFrom/resourceFieldRef/resource)`,
	container+`/imagePullPolicy`,
	container+`/(startup|readiness|liveness)Probe/(initialDelaySeconds|periodSeconds|timeoutSeconds|failureThreshold)`,
	`/spec/(hostAliases|dnsConfig|topologySpreadConstraints)/.+`,
	// A required anti-affinity would keep others' pods off the node.
	`/spec/affinity/(node|pod|podAnti)Affinity/preferredDuringSchedulingIgnoredDuringExecution/.+`,
)

var (
	isAmount = anyOf(amount)
	// plainAmount has no exponent, which can take the parser hours.
	plainAmount = anyOf(`"?[0-9]{1,15}(m|(\.[0-9]{1,3})?([kMGT]|[KMGT]i)?)"?`)
	namedList   = anyOf(`/spec/(containers|volumes)`, container+`/env`)
)

var hints = []struct {
	paths *regexp.Regexp
	hint  string
}{
	{anyOf(container + `/(args|command)/.*`), "; use extraArgs"},
	{anyOf(`/spec/(nodeSelector|nodeName|tolerations|affinity).*`), "; use spec.controlPlane.placement"},
	{anyOf(`/metadata/(labels|annotations)/.*`), "; use keys that start with custom.kosmos.io/"},
}

func anyOf(patterns ...string) *regexp.Regexp {
	return regexp.MustCompile(`^(?:` + strings.Join(patterns, "|") + `)$`)
}

func checkChanges(before, after []byte) error {
	old, oldErr := leavesOf(before)
	current, err := leavesOf(after)
	if err := errors.Join(oldErr, err); err != nil {
		return err
	}
	var refused []string
	either := maps.Clone(old)
	maps.Copy(either, current)
	for _, path := range slices.Sorted(maps.Keys(either)) {
		switch value := current[path]; {
		case value == old[path]:
		case !allowed.MatchString(path):
			refused = append(refused, path)
		case isAmount.MatchString(path) && value != "" && !plainAmount.MatchString(value):
			return fmt.Errorf("%s must be an amount like 500m or 2Gi", path)
		}
	}
	if len(refused) == 0 {
		return nil
	}
	message := "a patch may not change " + condition.Some(refused, ", ")
	for _, h := range hints {
		if h.paths.MatchString(refused[0]) {
			message += h.hint
		}
	}
	return errors.New(message)
}

// leaves holds each value of a document as JSON, by path.
type leaves map[string]string

func leavesOf(document []byte) (leaves, error) {
	var root any
	if err := json.Unmarshal(document, &root); err != nil {
		return nil, err
	}
	found := leaves{}
	return found, found.add("", root)
}

var escapeKey = strings.NewReplacer("~", "~0", "/", "~1").Replace

// mayBeEmpty are the places that removing an allowed value can leave empty. Elsewhere {} may have a meaning.
var mayBeEmpty = anyOf(container + `/resources(/requests|/limits)?`)

func (l leaves) add(path string, value any) error {
	children, err := childrenOf(path, value)
	if err != nil {
		return err
	}
	if len(children) == 0 && !mayBeEmpty.MatchString(path) {
		text, err := json.Marshal(value)
		l[path] = string(text)
		return err
	}
	for _, key := range slices.Sorted(maps.Keys(children)) {
		if err := l.add(path+"/"+escapeKey(key), children[key]); err != nil {
			return err
		}
	}
	return nil
}

func childrenOf(path string, value any) (map[string]any, error) {
	list, isList := value.([]any)
	if !isList {
		children, _ := value.(map[string]any)
		return children, nil
	}
	children := map[string]any{}
	for i, item := range list {
		key := strconv.Itoa(i)
		if fields, _ := item.(map[string]any); namedList.MatchString(path) {
			if fields["name"] == nil {
				return nil, fmt.Errorf("%s/%s has no name", path, key)
			}
			key = fmt.Sprint(fields["name"])
		}
		// The second would hide the first from the check.
		if _, repeated := children[key]; repeated {
			return nil, fmt.Errorf("%s has %s twice", path, key)
		}
		children[key] = item
	}
	return children, nil
}
