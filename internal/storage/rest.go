package storage

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"lakehouse.example/ingest/internal/report/counts"
	"lakehouse.example/ingest/internal/report/failure"
)

// A request rides out a blip, or half a minute of being told to slow down. A longer outage is for the caller to retry.
const blipAttempts, throttledAttempts = 5, 14

func pauseAfter(attempt int) time.Duration {
	longest := min(50*time.Millisecond<<attempt, 5*time.Second)
	return longest/2 + rand.N(longest/2)
}

var httpClient = sync.OnceValue(func() *http.Client {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.ResponseHeaderTimeout, transport.MaxIdleConnsPerHost = answerTimeout, 64
	// An object that is stored with an encoding is read as it is stored.
	transport.DisableCompression = true
	return &http.Client{
		Transport:     transport,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
})

// restClient sends the requests of Google Cloud Storage and Azure. The few that a Store needs
// are made here, so that every job is spared the size and start-up of two more SDKs.
type restClient struct {
	authorize func(*http.Request) error
	// describe takes the server's code and message from its answer.
	describe func(http.Header, []byte) (code, message string)
}

// request can be sent any number of times.
type request struct {
	method, url string
	header      http.Header
	body        []byte
	isList      bool
}

func (r *request) counter() *atomic.Int64 {
	switch {
	case r.isList:
		return &counts.S3Lists
	case r.method == http.MethodGet || r.method == http.MethodHead:
		return &counts.S3Reads
	case r.method == http.MethodDelete:
		return &counts.S3Deletes
	default:
		return &counts.S3Writes
	}
}

// attemptsFor returns how often a request may be sent that fails so.
func attemptsFor(err error) int {
	switch status := failure.RefusalIn(err).Status; {
	case failure.IsPermanent(err):
		return 1
	case status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable:
		return throttledAttempts
	case status == 0 || status == http.StatusRequestTimeout ||
		status >= http.StatusInternalServerError && status != http.StatusNotImplemented:
		return blipAttempts
	default:
		return 1
	}
}

// stream returns a successful answer whose body is still to be read and closed.
func (c *restClient) stream(ctx context.Context, r request) (answer *http.Response, err error) {
	err = retrying(ctx, func() error {
		answer, err = c.attempt(ctx, r) //nolint:bodyclose // The caller does.
		return err
	})
	return answer, err
}

// call returns a successful answer whole.
func (c *restClient) call(ctx context.Context, r request) (header http.Header, body []byte, err error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	err = retrying(ctx, func() error {
		answer, err := c.attempt(ctx, r)
		if err != nil {
			return err
		}
		defer answer.Body.Close()
		header = answer.Header
		body, err = io.ReadAll(answer.Body)
		return err
	})
	return header, body, err
}

func retrying(ctx context.Context, send func() error) error {
	for attempt := 1; ; attempt++ {
		err := send()
		if err == nil || attempt >= attemptsFor(err) {
			return err
		}
		select {
		case <-ctx.Done():
			return errors.Join(ctx.Err(), err)
		case <-time.After(pauseAfter(attempt)):
		}
	}
}

func (c *restClient) attempt(ctx context.Context, r request) (*http.Response, error) {
	sent, err := http.NewRequestWithContext(ctx, r.method, r.url, bytes.NewReader(r.body))
	if err != nil {
		return nil, failure.Permanent(withoutURL(err))
	}
	maps.Copy(sent.Header, r.header)
	if err := c.authorize(sent); err != nil {
		return nil, err
	}
	r.counter().Add(1)
	answer, err := httpClient().Do(sent)
	if err != nil || answer.StatusCode >= http.StatusInternalServerError {
		counts.S3Failures.Add(1)
	}
	if err != nil {
		return nil, withoutURL(err)
	}
	// Google answers a part of an upload with 308.
	tookPart := answer.StatusCode == http.StatusPermanentRedirect && r.method == http.MethodPut
	if answer.StatusCode < http.StatusMultipleChoices || tookPart {
		return answer, nil
	}
	defer answer.Body.Close()
	const longest = 64 << 10
	body, _ := io.ReadAll(io.LimitReader(answer.Body, longest)) // The status alone will do.
	code, message := c.describe(answer.Header, body)
	return nil, &failure.Refusal{Status: answer.StatusCode, Code: code, Message: message}
}

// withoutURL leaves out of an error the request's URL, which may hold a signature.
func withoutURL(err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return failed.Err
	}
	return err
}

// getRange is getter.get, given the request and the header that holds the object's version.
func (c *restClient) getRange(ctx context.Context, r request, byteRange string) (io.ReadCloser, http.Header, error) {
	if byteRange != "" {
		r.header.Set("Range", byteRange)
	}
	answer, err := c.stream(ctx, r)
	switch {
	case failure.RefusalIn(err).Status == http.StatusRequestedRangeNotSatisfiable:
		return http.NoBody, nil, nil
	case err != nil:
		return nil, nil, err
	case byteRange != "" && answer.StatusCode != http.StatusPartialContent && answer.ContentLength != 0:
		answer.Body.Close()
		return nil, nil, failure.Permanentf("the server sent all of the object where part was asked for")
	default:
		return answer.Body, answer.Header, nil
	}
}

// deleteEach deletes a few objects at a time.
func deleteEach(ctx context.Context, keys []string, deleteOne func(context.Context, string) error) error {
	const atOnce = 16
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(atOnce)
	for _, key := range keys {
		group.Go(func() error {
			if err := deleteOne(ctx, key); !errors.Is(err, fs.ErrNotExist) {
				return err
			}
			return nil
		})
	}
	return group.Wait()
}

// partsSender takes an object that is larger than a part. Nobody sees it before the last one.
type partsSender interface {
	send(part []byte, isLast bool) error
	abort()
}

// partsUpload is one request while it is small, and past that a request for each part.
type partsUpload struct {
	put   func([]byte) error
	parts partsSender

	held             []byte
	hasBegun, isOver bool
}

func (u *partsUpload) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0; {
		if len(u.held) == partSize {
			u.hasBegun = true
			if err := u.parts.send(u.held, false); err != nil {
				return 0, err
			}
			u.held = u.held[:0]
		}
		taken := min(len(rest), partSize-len(u.held))
		u.held, rest = append(u.held, rest[:taken]...), rest[taken:]
	}
	return len(p), nil
}

func (u *partsUpload) Commit() (err error) {
	defer u.Abort()
	if u.hasBegun {
		err = u.parts.send(u.held, true)
	} else {
		err = u.put(u.held)
	}
	u.isOver = err == nil
	return err
}

func (u *partsUpload) Abort() {
	if u.hasBegun && !u.isOver {
		u.parts.abort()
	}
	u.held, u.isOver = nil, true
}
