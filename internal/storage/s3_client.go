package storage

import (
	"cmp"
	"context"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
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

// buckets holds a bucket for each name and query of settings, so that stores share connections and credentials.
var buckets sync.Map

func openS3(ctx context.Context, location string) (Store, error) {
	path, query := split(location)
	name, prefix, _ := strings.Cut(strings.TrimPrefix(path, "s3://"), "/")
	if name == "" {
		return nil, failure.Permanentf("%s names no bucket; write s3://bucket/prefix", path)
	}
	if strings.HasSuffix(name, "--x-s3") || strings.HasSuffix(name, "--xa-s3") {
		return nil, failure.Permanentf("%s is a directory bucket or its access point, "+
			"which does not list keys in order; use a general purpose bucket", name)
	}
	settings, err := parseSettings(query)
	if err != nil {
		return nil, err
	}
	home, cached := buckets.Load(name + query)
	if !cached {
		opened, err := newBucket(ctx, name, settings)
		if err != nil {
			return nil, err
		}
		home, _ = buckets.LoadOrStore(name+query, opened)
	}
	return Sub(home.(*bucket), prefix), nil
}

func newBucket(ctx context.Context, name string, settings spec.S3) (*bucket, error) {
	httpClient := awshttp.NewBuildableClient().WithTransportOptions(func(transport *http.Transport) {
		transport.ResponseHeaderTimeout = answerTimeout
		transport.MaxIdleConnsPerHost = 64
	})
	cfg, err := config.LoadDefaultConfig(ctx, config.WithRegion(settings.Region), config.WithHTTPClient(httpClient),
		config.WithRetryer(func() aws.Retryer { return newRetryer() }), config.WithLogger(logging.Nop{}),
		config.WithCredentialsCacheOptions(renewEarly))
	if err != nil {
		return nil, failure.Permanentf("reading the AWS configuration: %w", err)
	}
	cfg.Region = cmp.Or(cfg.Region, "us-east-1")
	b := &bucket{name: name, kmsKeyID: settings.KMSKeyID, credentials: newCredentials(cfg, settings)}
	cfg.Credentials = b.credentials
	b.client = s3.NewFromConfig(cfg, func(options *s3.Options) {
		if settings.Endpoint != "" {
			options.BaseEndpoint = &settings.Endpoint
		}
		options.UsePathStyle = *cmp.Or(settings.PathStyle, new(options.BaseEndpoint != nil))
		// Some compatible servers refuse the checksums that the SDK would add.
		options.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
		options.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
		options.ContinueHeaderThresholdBytes = -1
		options.HTTPClient = countingClient{options.HTTPClient}
		options.Retryer = newRetryer(retry.IsErrorRetryableFunc(b.credentials.renewIfExpired))
		options.APIOptions = append(options.APIOptions, addDeadline, addChecksum)
	})
	return b, nil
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

// newRetryer rides out a blip, or half a minute of being told to slow down. A longer outage is for the caller to retry.
func newRetryer(more ...retry.IsErrorRetryable) aws.Retryer {
	const blipAttempts, throttledAttempts = 5, 14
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
			longest := min(50*time.Millisecond<<attempt, 5*time.Second)
			return longest/2 + rand.N(longest/2), nil
		})
	})
	return retry.AddWithErrorCodes(standard, passingCodes...)
}
