package registry

import (
	"net/http"
	"time"
)

// retrying rides out a few seconds' outage, which would otherwise cost the
// batch or end a bounded run. Every request is a GET, and so can be repeated.
type retrying struct{}

func (retrying) RoundTrip(request *http.Request) (*http.Response, error) {
	const firstPause, lastPause = 100 * time.Millisecond, 2 * time.Second
	for pause := firstPause; ; pause *= 2 {
		response, err := http.DefaultTransport.RoundTrip(request)
		if pause > lastPause || err == nil && !mayPass(response.StatusCode) {
			return response, err
		}
		if err == nil {
			response.Body.Close()
		}
		select {
		case <-time.After(pause):
		case <-request.Context().Done():
			return nil, request.Context().Err()
		}
	}
}

// mayPass reports whether asking again may bring another answer.
func mayPass(status int) bool {
	return status >= http.StatusInternalServerError ||
		status == http.StatusTooManyRequests || status == http.StatusRequestTimeout
}
