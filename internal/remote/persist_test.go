package remote

import (
	"context"
	"errors"
	"net/http"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
)

// downUntil refuses connections before that time.
type downUntil time.Time

func (d downUntil) RoundTrip(*http.Request) (*http.Response, error) {
	if time.Now().Before(time.Time(d)) {
		return nil, syscall.ECONNREFUSED
	}
	return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, nil
}

func TestInformersSeeNoShortOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, end := context.WithTimeout(t.Context(), probeInterval)
		defer end()
		watch := func(back time.Time) error {
			request, _ := http.NewRequestWithContext(ctx, http.MethodGet, "https://tenant.invalid", nil)
			response, err := persistent{downUntil(back)}.RoundTrip(request)
			if err == nil {
				err = response.Body.Close()
			}
			return err
		}
		back := time.Now().Add(6 * time.Second)
		if err := watch(back); err != nil || time.Since(back) > redialPause {
			t.Errorf("%s after the server's return it gives %v", time.Since(back), err)
		}
		if err := watch(back.Add(time.Hour)); !errors.Is(err, syscall.ECONNREFUSED) {
			t.Errorf("at the end of the connection it gives %v", err)
		}
	})
}
