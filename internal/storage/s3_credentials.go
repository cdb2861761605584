package storage

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/feature/ec2/imds"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/spec"
)

// credentials tells credentials that were never there from an outage, and renews those that expire.
type credentials struct {
	source aws.CredentialsProvider
	worked atomic.Bool
	// renewable means that the last ones came from a source that can give others.
	renewable atomic.Bool
}

// renewEarly keeps credentials from expiring during a call.
func renewEarly(options *aws.CredentialsCacheOptions) { options.ExpiryWindow = callTimeout }

func newCredentials(cfg aws.Config, settings spec.S3) *credentials {
	if settings.RoleARN == "" {
		return &credentials{source: cfg.Credentials}
	}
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
	return &credentials{source: aws.NewCredentialsCache(provider, renewEarly)}
}

// lentToAWS leaves caching to the loan.
type lentToAWS struct{ *loan }

func (l lentToAWS) Retrieve(ctx context.Context) (aws.Credentials, error) {
	grant, err := l.current(ctx)
	return aws.Credentials{
		AccessKeyID: grant.AccessKeyID, SecretAccessKey: string(grant.SecretAccessKey),
		SessionToken: string(grant.SessionToken), CanExpire: !grant.Expires.IsZero(), Expires: grant.Expires,
	}, err
}

// credentialsError is a passing failure to get credentials. It hides
// its cause, whose status and code must not be taken for those of S3.
type credentialsError struct{ cause error }

func (e credentialsError) Error() string { return e.cause.Error() }

// RetryableError tells the SDK that the source of the credentials has done its own retries.
func (credentialsError) RetryableError() bool { return false }

func (c *credentials) Retrieve(ctx context.Context) (aws.Credentials, error) {
	found, err := c.source.Retrieve(ctx)
	switch {
	case err == nil:
		c.worked.Store(true)
		c.renewable.Store(found.CanExpire)
	case ctx.Err() != nil || failure.IsPermanent(err):
	case c.worked.Load() || isOutage(err):
		err = credentialsError{err}
	case serviceOf(err) == sts.ServiceID && statusOf(err) != 0:
		err = failure.Permanentf("cannot assume the role; check s3.role_arn and s3.external_id, "+
			"or the role of the profile or web identity: %w", err)
	default:
		err = failure.Permanentf("found no AWS credentials; "+
			"set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE: %w", err)
	}
	return found, err
}

// isOutage reports whether a service that hands out credentials failed for a reason that will pass.
func isOutage(err error) bool {
	// The chain ends at the machine's own service, whose silence means that there is none.
	_, isUnanswered := errors.AsType[*smithyhttp.RequestSendError](err)
	return isUnanswered && serviceOf(err) != imds.ServiceID ||
		isThrottled(err) || isPassing(err) || statusOf(err) >= http.StatusInternalServerError
}

// serviceOf names the service that failed, which may have been asked on the way to another.
func serviceOf(err error) (service string) {
	for {
		operation, ok := errors.AsType[*smithy.OperationError](err)
		if !ok {
			return service
		}
		service, err = operation.ServiceID, operation.Err
	}
}

// haveExpired reports whether new credentials may mend err. The answer to a HEAD has no code to tell by.
func (c *credentials) haveExpired(err error) bool {
	switch codeOf(err) {
	case "ExpiredToken", "TokenRefreshRequired", "InvalidToken", "InvalidTokenId", "InvalidAccessKeyId", "BadRequest":
		return c.renewable.Load()
	default:
		return false
	}
}

// renewIfExpired has a request tried again with new credentials.
func (c *credentials) renewIfExpired(err error) aws.Ternary {
	cache, isCached := c.source.(*aws.CredentialsCache)
	if !isCached || !c.haveExpired(err) {
		return aws.UnknownTernary
	}
	cache.Invalidate()
	return aws.TrueTernary
}
