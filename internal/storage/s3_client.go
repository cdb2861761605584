package storage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/logging"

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
	if strings.HasSuffix(name, "--x-s3") {
		return nil, failure.Permanentf("%s is a directory bucket, which does not list keys in order; use a general purpose bucket", name)
	}
	settings, err := parseSettings(query)
	if err != nil {
		return nil, err
	}
	home, cached := buckets.Load(name + query)
	if !cached {
		client, err := newClient(ctx, settings)
		if err != nil {
			return nil, err
		}
		home, _ = buckets.LoadOrStore(name+query, &bucket{client: client, name: name, kmsKeyID: settings.KMSKeyID})
	}
	return Sub(home.(*bucket), prefix), nil
}

func newClient(ctx context.Context, settings spec.S3) (*s3.Client, error) {
	httpClient := awshttp.NewBuildableClient().WithTransportOptions(func(transport *http.Transport) {
		transport.ResponseHeaderTimeout = answerTimeout
		transport.MaxIdleConnsPerHost = 64
	})
	cfg, err := config.LoadDefaultConfig(ctx, config.WithRegion(settings.Region), config.WithHTTPClient(httpClient),
		config.WithRetryer(newRetryer), config.WithLogger(logging.Nop{}))
	if err != nil {
		return nil, failure.Permanentf("reading the AWS configuration: %w", err)
	}
	cfg.Region = cmp.Or(cfg.Region, "us-east-1")
	if settings.RoleARN != "" {
		cfg.Credentials = assumeRole(cfg, settings)
	}
	cfg.Credentials = &explainedCredentials{source: cfg.Credentials}
	return s3.NewFromConfig(cfg, func(options *s3.Options) {
		if settings.Endpoint != "" {
			options.BaseEndpoint = &settings.Endpoint
		}
		options.UsePathStyle = *cmp.Or(settings.PathStyle, new(options.BaseEndpoint != nil))
		// Some compatible servers refuse the checksums that the SDK would add.
		options.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
		options.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
		options.ContinueHeaderThresholdBytes = -1
		options.HTTPClient = countingClient{options.HTTPClient}
	}), nil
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

// newRetryer rides out a blip. A longer outage is for the caller to retry.
func newRetryer() aws.Retryer {
	return retry.AddWithErrorCodes(retry.NewStandard(func(options *retry.StandardOptions) {
		options.MaxAttempts = 5
		options.RateLimiter = ratelimit.None
		options.Backoff = retry.BackoffDelayerFunc(func(attempt int, _ error) (time.Duration, error) {
			return rand.N(50 * time.Millisecond << attempt), nil
		})
	}), "ConditionalRequestConflict")
}

func assumeRole(cfg aws.Config, settings spec.S3) aws.CredentialsProvider {
	client := sts.NewFromConfig(cfg, func(options *sts.Options) {
		// Compatible servers answer STS calls at their S3 endpoint. Amazon's S3 endpoints do not.
		hasOwnEndpoint := aws.ToString(options.BaseEndpoint) != aws.ToString(cfg.BaseEndpoint)
		if !hasOwnEndpoint && settings.Endpoint != "" && !strings.Contains(settings.Endpoint, ".amazonaws.com") {
			options.BaseEndpoint = &settings.Endpoint
		}
	})
	provider := stscreds.NewAssumeRoleProvider(client, settings.RoleARN, func(options *stscreds.AssumeRoleOptions) {
		options.RoleSessionName = "ingest"
		if settings.ExternalID != "" {
			options.ExternalID = &settings.ExternalID
		}
	})
	return aws.NewCredentialsCache(provider, func(options *aws.CredentialsCacheOptions) { options.ExpiryWindow = callTimeout })
}

// explainedCredentials tells credentials that were never there from an outage.
type explainedCredentials struct {
	source aws.CredentialsProvider
	worked atomic.Bool
}

func (c *explainedCredentials) Retrieve(ctx context.Context) (aws.Credentials, error) {
	credentials, err := c.source.Retrieve(ctx)
	operation, _ := errors.AsType[*smithy.OperationError](err)
	switch {
	case err == nil:
		c.worked.Store(true)
	case c.worked.Load() || ctx.Err() != nil:
	case operation == nil || operation.ServiceID != sts.ServiceID || strings.Contains(err.Error(), "get identity"):
		err = failure.Permanentf("found no AWS credentials; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE: %w", err)
	case statusOf(err)/100 == 4:
		err = failure.Permanentf("cannot assume the role; check s3.role_arn and s3.external_id: %w", err)
	}
	return credentials, err
}

func statusOf(err error) int {
	if response, ok := errors.AsType[*awshttp.ResponseError](err); ok {
		return response.HTTPStatusCode()
	}
	return 0
}

// explain turns the SDK's error into fs.ErrNotExist, fs.ErrExist, a permanent error or a passing one.
func (b *bucket) explain(op, key string, err error) error {
	if err == nil {
		return nil
	}
	place := Join(b.String(), key)
	var code string
	if answer, ok := errors.AsType[smithy.APIError](err); ok {
		code = answer.ErrorCode()
	}
	var advice string
	switch status := statusOf(err); {
	case failure.IsPermanent(err):
	case code == "NoSuchBucket" || code == "InvalidBucketName":
		return failure.Permanentf("%s: the bucket %q does not exist; create it, or check the path and s3.endpoint", place, b.name)
	case status == http.StatusNotFound && code != "NoSuchUpload":
		return &fs.PathError{Op: op, Path: place, Err: fs.ErrNotExist}
	case status == http.StatusPreconditionFailed && op == "create":
		return &fs.PathError{Op: op, Path: place, Err: fs.ErrExist}
	case strings.HasPrefix(code, "KMS") && code != "KMS.ThrottlingException", status == http.StatusNotImplemented && b.kmsKeyID != "":
		advice = "check s3.kms_key_id, and that these credentials may use the key"
	case code == "InvalidAccessKeyId" || code == "SignatureDoesNotMatch" || code == "InvalidToken" || code == "ExpiredToken":
		advice = "check AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_SESSION_TOKEN, or AWS_PROFILE"
	case status == http.StatusMovedPermanently || code == "AuthorizationHeaderMalformed":
		advice = "set s3.region or AWS_REGION to the bucket's region"
	case status == http.StatusForbidden && code != "RequestTimeTooSkewed":
		advice = "check that the credentials (AWS_ACCESS_KEY_ID, AWS_PROFILE or s3.role_arn) may list the bucket and get, put and delete its objects"
	case status == http.StatusNotImplemented && op == "create":
		advice = "the server must support conditional writes (If-None-Match)"
	}
	if advice != "" {
		return failure.Permanentf("%s %s: %s; %s", op, place, code, advice)
	}
	return fmt.Errorf("%s %s: %w", op, place, err)
}
