package alibaba

import (
	"fmt"
	"net/http"
)

// apiError is a refusal, as the cloud words it.
type apiError struct {
	status        int
	code, message string
}

func (e *apiError) Error() string { return e.code + ": " + e.message }

func refusal(status int, code, format string, args ...any) *apiError {
	return &apiError{status: status, code: code, message: fmt.Sprintf(format, args...)}
}

func badRequest(code, format string, args ...any) *apiError {
	return refusal(http.StatusBadRequest, code, format, args...)
}

func notFound(code, parameter, value string) *apiError {
	return refusal(http.StatusNotFound, code, "The specified %s %s does not exist.", parameter, value)
}

func missing(parameter string) *apiError {
	return badRequest("MissingParameter", "The input parameter %s that is mandatory for this request is not supplied.", parameter)
}

func invalid(parameter, rule string, args ...any) *apiError {
	return badRequest("InvalidParameter", "The specified parameter %s is not valid: %s.", parameter, fmt.Sprintf(rule, args...))
}
