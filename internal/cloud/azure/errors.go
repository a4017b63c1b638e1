package azure

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"

	"github.com/kubenest-io/kubenest/internal/cloud"
)

const maxMessageLength = 512

// apiError is an answer of Azure's, without the URLs and bodies that the SDK's errors carry.
type apiError struct {
	request, code, message string
	// status is 200 for an operation that was accepted and then failed.
	status int
}

func (e *apiError) Error() string {
	return strings.TrimSuffix(fmt.Sprintf("%s: %s: %s", e.request, e.code, e.message), ": ")
}

func reduce(request string, who principal, err error) error {
	if throttled, is := errors.AsType[*cloud.ThrottledError](err); is {
		return throttled
	}
	if login, is := errors.AsType[*azidentity.AuthenticationFailedError](err); is && login.RawResponse != nil {
		var body struct {
			Code        string `json:"error"`
			Description string `json:"error_description"`
		}
		decode(login.RawResponse, &body)
		// The answer repeats an unknown client id, which is the secret if the two have been mixed up.
		description := strings.NewReplacer(who.client, "(clientID)", who.secret, "(clientSecret)").Replace(body.Description)
		return &apiError{"login", cmp.Or(body.Code, login.RawResponse.Status), firstLine(description), http.StatusUnauthorized}
	}
	if answer, is := errors.AsType[*azcore.ResponseError](err); is {
		var body struct {
			Status string
			Error  struct{ Message string }
		}
		decode(answer.RawResponse, &body)
		code := cmp.Or(answer.ErrorCode, body.Status, answer.RawResponse.Status)
		if strings.EqualFold(body.Status, "Canceled") {
			code = "Canceled"
		}
		return &apiError{request, code, firstLine(body.Error.Message), answer.StatusCode}
	}
	if failed, is := errors.AsType[*url.Error](err); is {
		err = failed.Err
	}
	return fmt.Errorf("%s: %w", request, err)
}

// decode leaves body empty if the answer is not JSON, as that of a proxy may be.
func decode(response *http.Response, body any) {
	if payload, err := runtime.Payload(response); err == nil {
		_ = json.Unmarshal(payload, body)
	}
}

// firstLine drops the trace ids and times that would make each repetition of an error look new.
func firstLine(message string) string {
	message, _, _ = strings.Cut(message, "\n")
	message, _, _ = strings.Cut(message, " Trace ID:")
	return cut(strings.TrimSpace(message), maxMessageLength)
}

func isNotFound(err error) bool {
	answer, is := errors.AsType[*apiError](err)
	return is && answer.status == http.StatusNotFound
}

// isConflict tells that somebody else wrote first, or meanwhile.
func isConflict(err error) bool {
	answer, is := errors.AsType[*apiError](err)
	return is && (answer.status == http.StatusPreconditionFailed || answer.code == "AnotherOperationInProgress" || isSuperseded(err))
}

func isSuperseded(err error) bool {
	answer, is := errors.AsType[*apiError](err)
	return is && strings.HasPrefix(answer.code, "Canceled")
}

// isRejection tells that Azure objects to what was written, so that a part of it might pass.
func isRejection(err error) bool {
	answer, is := errors.AsType[*apiError](err)
	return is && !isConflict(err) && (answer.status <= http.StatusBadRequest || answer.code == "LinkedAuthorizationFailed")
}
