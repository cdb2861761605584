package catalog

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"lakehouse.example/ingest/internal/report/failure"
)

// A redirect is not followed, since the request carries credentials.
var client = &http.Client{
	Timeout:       20 * time.Second,
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

func isConflict(err error) bool {
	answer := failure.RefusalIn(err)
	return answer.Status == http.StatusConflict || strings.HasSuffix(answer.Code, "ALREADY_EXISTS") ||
		slices.Contains(glueConflicts, answer.Code)
}

var glueConflicts = []string{"AlreadyExistsException", "ConcurrentModificationException", "VersionMismatchException"}

func mayPass(err error) bool {
	answer := failure.RefusalIn(err)
	return !failure.IsPermanent(err) && (answer.Status == 0 || answer.Status == http.StatusTooManyRequests ||
		answer.Status >= http.StatusInternalServerError && answer.Status != http.StatusNotImplemented ||
		answer.Code == "ThrottlingException" || answer.Code == "OperationTimeoutException")
}

// call sends JSON, unless body is nil, and returns the answer's. It rides out a blip. A refusal that will not pass is
// permanent.
func call(
	ctx context.Context, method, address string, body any, sign func(*http.Request, []byte) error,
) (answer []byte, err error) {
	var content []byte
	if body != nil {
		if content, err = json.Marshal(body); err != nil {
			return nil, err
		}
	}
	const attempts = 4
	for attempt := 1; ; attempt++ {
		answer, err = send(ctx, method, address, content, sign)
		if err != nil && !mayPass(err) && !isConflict(err) {
			return nil, failure.Permanent(err)
		}
		if err == nil || isConflict(err) || attempt == attempts {
			return answer, err
		}
		select {
		case <-ctx.Done():
			return nil, err
		case <-time.After(50 * time.Millisecond << attempt):
		}
	}
}

func send(
	ctx context.Context, method, address string, content []byte, sign func(*http.Request, []byte) error,
) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(content))
	if err == nil {
		err = sign(request, content)
	}
	if err != nil {
		return nil, err
	}
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	const longest = 32 << 20
	answer, err := io.ReadAll(io.LimitReader(response.Body, longest))
	switch {
	case err != nil:
		return nil, err
	case response.StatusCode >= http.StatusMultipleChoices:
		return nil, refusalOf(response, answer)
	case len(answer) > 0 && !gjson.ValidBytes(answer):
		return nil, failure.Permanentf("%s does not answer as a catalog does; check catalog.url", request.URL.Host)
	default:
		return answer, nil
	}
}

// refusalOf reads the errors of Glue, and of both of Unity's APIs.
func refusalOf(response *http.Response, answer []byte) *failure.Refusal {
	first := func(paths ...string) string {
		for _, path := range paths {
			if text := gjson.GetBytes(answer, path).Str; text != "" {
				return text
			}
		}
		return ""
	}
	code := first("__type", "error_code", "error.type")
	return &failure.Refusal{
		Status: response.StatusCode, Code: code[strings.LastIndexByte(code, '#')+1:],
		Message: first("Message", "message", "error.message"),
	}
}
