package storage

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httptrace"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go/logging"
	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"lakehouse.example/ingest/internal/report/counts"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/spec"
)

const (
	// callTimeout bounds one call with its retries, and one read of a stream.
	callTimeout = 2 * time.Minute
	// answerTimeout bounds one attempt's wait for an answer to begin.
	answerTimeout = 20 * time.Second
)

func newBucket(ctx context.Context, name, query string, lent *loan) (*bucket, error) {
	if strings.HasSuffix(name, "--x-s3") || strings.HasSuffix(name, "--xa-s3") {
		return nil, failure.Permanentf("%s is a directory bucket or its access point, "+
			"which does not list keys in order; use a general purpose bucket", name)
	}
	settings, err := parseSettings(query)
	if err != nil {
		return nil, err
	}
	cfg, signer, err := loadAWS(ctx, settings)
	if err != nil {
		return nil, err
	}
	if lent != nil {
		signer.source = lentToAWS{lent}
	}
	b := &bucket{name: name, kmsKeyID: settings.KMSKeyID, credentials: signer}
	b.from = b
	b.client = s3.NewFromConfig(cfg, func(options *s3.Options) {
		if settings.Endpoint != "" {
			options.BaseEndpoint = &settings.Endpoint
		}
		options.UsePathStyle = *cmp.Or(settings.PathStyle, new(options.BaseEndpoint != nil))
		// Some compatible servers refuse the checksums that the SDK would add.
		options.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
		options.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
		options.ContinueHeaderThresholdBytes = -1
		options.HTTPClient = countingClient{redialingClient{options.HTTPClient}}
		options.Retryer = newRetryer(retry.IsErrorRetryableFunc(b.credentials.renewIfExpired))
		options.APIOptions = append(options.APIOptions, addDeadline, addChecksum)
	})
	return b, nil
}

// AWSConfig returns what the client of another of Amazon's services needs to use the settings' region and role.
func AWSConfig(ctx context.Context, settings spec.S3) (aws.Config, error) {
	cfg, _, err := loadAWS(ctx, settings)
	return cfg, err
}

func loadAWS(ctx context.Context, settings spec.S3) (aws.Config, *credentials, error) {
	client := awshttp.NewBuildableClient().WithTransportOptions(func(transport *http.Transport) {
		transport.ResponseHeaderTimeout = answerTimeout
		transport.MaxIdleConnsPerHost = 64
	})
	cfg, err := config.LoadDefaultConfig(ctx, config.WithRegion(settings.Region), config.WithHTTPClient(client),
		config.WithRetryer(func() aws.Retryer { return newRetryer() }), config.WithLogger(logging.Nop{}),
		config.WithCredentialsCacheOptions(renewEarly))
	if err != nil {
		return cfg, nil, failure.Permanentf("reading the AWS configuration: %w", err)
	}
	cfg.Region = cmp.Or(cfg.Region, "us-east-1")
	signer := newCredentials(cfg, settings)
	cfg.Credentials = signer
	return cfg, signer, nil
}

// addDeadline bounds every call but a download, whose body outlives it.
func addDeadline(stack *middleware.Stack) error {
	if stack.ID() == "GetObject" {
		return nil
	}
	deadline := func(
		ctx context.Context, input middleware.InitializeInput, next middleware.InitializeHandler,
	) (middleware.InitializeOutput, middleware.Metadata, error) {
		ctx, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		return next.HandleInitialize(ctx, input)
	}
	return stack.Initialize.Add(middleware.InitializeMiddlewareFunc("Deadline", deadline), middleware.Before)
}

// addChecksum sends Content-MD5 with data. Object Lock demands a checksum, and this is the one that every server takes.
func addChecksum(stack *middleware.Stack) error {
	if stack.ID() != "PutObject" && stack.ID() != "UploadPart" {
		return nil
	}
	return smithyhttp.AddContentChecksumMiddleware(stack)
}

// countingClient sits below the SDK's retries, so it counts every attempt.
type countingClient struct{ s3.HTTPClient }

func (c countingClient) Do(request *http.Request) (*http.Response, error) {
	switch query := request.URL.Query(); {
	case query.Has("list-type"):
		counts.S3Lists.Add(1)
	case request.Method == http.MethodGet || request.Method == http.MethodHead:
		counts.S3Reads.Add(1)
	case request.Method == http.MethodDelete || query.Has("delete"):
		counts.S3Deletes.Add(1)
	default:
		counts.S3Writes.Add(1)
	}
	response, err := c.HTTPClient.Do(request)
	if err != nil || response.StatusCode >= http.StatusInternalServerError {
		counts.S3Failures.Add(1)
	}
	return response, err
}

// redialingClient drops a connection that the server has given up. MinIO keeps one open after a request on it has
// stalled, as in a paused process, and answers every later request there as if the client had left.
type redialingClient struct{ s3.HTTPClient }

func (c redialingClient) Do(request *http.Request) (*http.Response, error) {
	const statusClientLeft = 499
	var used net.Conn
	trace := &httptrace.ClientTrace{GotConn: func(info httptrace.GotConnInfo) { used = info.Conn }}
	response, err := c.HTTPClient.Do(request.WithContext(httptrace.WithClientTrace(request.Context(), trace)))
	if err != nil || response.StatusCode != statusClientLeft {
		return response, err
	}
	used.Close()
	response.Body.Close()
	return nil, errors.New("the server has given up the connection")
}

func newRetryer(more ...retry.IsErrorRetryable) aws.Retryer {
	standard := retry.NewStandard(func(options *retry.StandardOptions) {
		options.MaxAttempts = throttledAttempts
		options.RateLimiter = ratelimit.None
		options.Retryables = slices.Concat(more, options.Retryables, []retry.IsErrorRetryable{
			retry.RetryableHTTPStatusCode{Codes: map[int]struct{}{http.StatusTooManyRequests: {}}},
		})
		options.Backoff = retry.BackoffDelayerFunc(func(attempt int, err error) (time.Duration, error) {
			if !isThrottled(err) && attempt >= blipAttempts {
				return 0, err
			}
			return pauseAfter(attempt), nil
		})
	})
	return retry.AddWithErrorCodes(standard, passingCodes...)
}
