package alibaba

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	sdkerrors "github.com/aliyun/alibaba-cloud-sdk-go/sdk/errors"
	"github.com/aliyun/alibaba-cloud-sdk-go/sdk/requests"

	"github.com/kubenest-io/kubenest/internal/cloud"
)

// callError is a call that failed. It has either a status, or the cause for which no reply came.
type callError struct {
	action, code, message string
	status                int
	cause                 error
}

func (e *callError) Error() string {
	switch {
	case e.cause != nil:
		return fmt.Sprintf("%s: %v", e.action, e.cause)
	case e.code == "":
		return fmt.Sprintf("%s: the endpoint answers with HTTP status %d", e.action, e.status)
	}
	return fmt.Sprintf("%s: %s: %s", e.action, e.code, e.message)
}

func (e *callError) Unwrap() error { return e.cause }

var (
	// signedText starts where a message goes on to quote the request.
	signedText = regexp.MustCompile(`(?is)\W*((server )?string ?to ?sign|(GET|POST)&%2F&|Signature=).*`)
	timeLeft   = regexp.MustCompile(`TimeLeft:(\d+)`)
)

// reduce leaves the action, code and message of an SDK's error, which can also hold a signed URL or the string to sign.
func reduce(action string, err error, keys cloud.Credentials) error {
	if err == nil {
		return nil
	}
	reply, answered := errors.AsType[*sdkerrors.ServerError](err)
	if !answered {
		if withURL, ok := errors.AsType[*url.Error](err); ok {
			err = withURL.Err
		} else if unreadable, ok := errors.AsType[*sdkerrors.ClientError](err); ok {
			err = fmt.Errorf("the reply cannot be read (%s)", unreadable.ErrorCode())
		}
		return &callError{action: action, cause: err}
	}
	message := signedText.ReplaceAllString(reply.Message(), "")
	for _, key := range []string{keyToken, keySecret, keyID} {
		if value := keys.Get(key); value != "" {
			message = strings.ReplaceAll(message, value, "("+key+")")
		}
	}
	failure := &callError{action: action, code: reply.ErrorCode(), message: message, status: reply.HttpStatus()}
	if strings.HasPrefix(failure.code, "Throttling") || failure.status == http.StatusTooManyRequests {
		return &cloud.ThrottledError{Message: failure.Error(), RetryAfter: retryAfter(reply.RespHeaders)}
	}
	return failure
}

func retryAfter(header http.Header) (longest time.Duration) {
	for _, name := range []string{"X-Ratelimit-User-Api", "X-Ratelimit-User"} {
		if match := timeLeft.FindStringSubmatch(header.Get(name)); match != nil {
			left, _ := time.ParseDuration(match[1] + "ms")
			longest = max(longest, left)
		}
	}
	return longest
}

// busyCodes say that nothing was done, and that it may be done in a moment.
var busyCodes = []string{
	"ServiceIsConfiguring", "ServiceIsStopping", "VServerGroupProcessing", "OperationBusy", "BackendServer.configuring",
	"SystemBusy", "ServiceUnavailable", "ProcessingSameRequest", "TaskConflict", "IncorrectRouteEntryStatus",
	"OperationFailed.ListenerStatusNotSupport",
}

// retriesInDoubt is how often a call is repeated that may or may not have taken effect.
const retriesInDoubt = 3

func worthRepeating(request requests.AcsRequest, err error, attempt int) bool {
	failure, failed := errors.AsType[*callError](err)
	switch {
	case !failed:
		return false
	case slices.Contains(busyCodes, failure.code):
		return true
	case attempt >= retriesInDoubt:
		return false
	case strings.HasPrefix(failure.action, "Describe") || request.GetQueryParams()["ClientToken"] != "":
		return failure.cause != nil || failure.status >= http.StatusInternalServerError
	}
	// Only a group can be made twice. Other writes do no harm the second time.
	return failure.status >= http.StatusInternalServerError && failure.action != "CreateVServerGroup"
}

func hasCode(err error, codes ...string) bool {
	failure, failed := errors.AsType[*callError](err)
	return failed && slices.Contains(codes, failure.code)
}

// unlessGone drops the error that says that the subject of a call does not exist. The codes are named one by one,
// because an unknown key or action is "not found" too.
func unlessGone(err error) error {
	failure, failed := errors.AsType[*callError](err)
	unknownGroup := failed && failure.code == "InvalidParameter" && failure.status == http.StatusNotFound
	if unknownGroup || hasCode(err, "InvalidLoadBalancerId.NotFound", "InvalidResourceId.NotFound", "ListenerNotFound", "AclNotExist", "InvalidRouteEntry.NotFound") {
		return nil
	}
	return err
}
