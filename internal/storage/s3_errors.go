package storage

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"lakehouse.example/ingest/internal/report/failure"
)

const kmsThrottling = "KMS.ThrottlingException"

// passingCodes are those that S3, KMS and STS say to try again, and that the SDK does not know as such.
var passingCodes = []string{
	"ConditionalRequestConflict", "OperationAborted", "IncompleteBody", "BadDigest",
	kmsThrottling, "KMS.KMSInternalException", "KMS.DependencyTimeoutException", "KMS.KeyUnavailableException",
	"IDPCommunicationError",
}

// refusalCodes are about a request that no retry changes.
var refusalCodes = []string{
	"InvalidArgument", "InvalidRequest", "InvalidURI", "InvalidObjectState", "InvalidAccessPoint",
	"InvalidAccessPointAliasError", "EntityTooLarge", "KeyTooLongError", "MethodNotAllowed",
	"XMinioInvalidObjectName", "XMinioInvalidResourceName",
}

func statusOf(err error) int {
	response, ok := errors.AsType[*smithyhttp.ResponseError](err)
	if !ok {
		return 0
	}
	return response.HTTPStatusCode()
}

func codeOf(err error) string {
	answer, ok := errors.AsType[smithy.APIError](err)
	if !ok {
		return ""
	}
	return answer.ErrorCode()
}

func isPassing(err error) bool { return slices.Contains(passingCodes, codeOf(err)) }

// isThrottled goes by the status too, since the answer to a HEAD has no code.
func isThrottled(err error) bool {
	status := statusOf(err)
	return status == http.StatusServiceUnavailable || status == http.StatusTooManyRequests ||
		codeOf(err) == kmsThrottling ||
		retry.IsErrorThrottles(retry.DefaultThrottles).IsErrorThrottle(err) == aws.TrueTernary
}

// explain turns the SDK's error into fs.ErrNotExist, fs.ErrExist, a permanent error or a passing one.
func (b *bucket) explain(op, key string, err error) error {
	if err == nil {
		return nil
	}
	place := Join(b.String(), key)
	status := statusOf(err)
	code := codeOf(err)
	var advice string
	switch {
	case failure.IsPermanent(err) || isPassing(err) || isThrottled(err) || b.credentials.haveExpired(err):
	case code == "NoSuchBucket" || code == "InvalidBucketName":
		return failure.Permanentf("%s: the bucket %q does not exist; create it, or check the path and s3.endpoint",
			place, b.name)
	case status == http.StatusNotFound && code != "NoSuchUpload":
		return &fs.PathError{Op: op, Path: place, Err: fs.ErrNotExist}
	case status == http.StatusPreconditionFailed && op == "create":
		return &fs.PathError{Op: op, Path: place, Err: fs.ErrExist}
	case strings.HasPrefix(code, "KMS"), status == http.StatusNotImplemented && b.kmsKeyID != "":
		advice = "check s3.kms_key_id, and that these credentials may use the key"
	case slices.Contains([]string{"InvalidAccessKeyId", "SignatureDoesNotMatch", "InvalidToken", "ExpiredToken"}, code):
		advice = "check AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_SESSION_TOKEN, or AWS_PROFILE"
	case status == http.StatusMovedPermanently,
		code == "AuthorizationHeaderMalformed", code == "IllegalLocationConstraintException":
		advice = "set s3.region or AWS_REGION to the bucket's region"
	case slices.Contains(refusalCodes, code):
		return failure.Permanentf("%s %s: the server refuses this; check the path, the object's storage class "+
			"and the bucket's settings: %w", op, place, err)
	case status == http.StatusForbidden && code != "RequestTimeTooSkewed":
		advice = "check that the credentials (AWS_ACCESS_KEY_ID, AWS_PROFILE or s3.role_arn) " +
			"may list the bucket and get, put and delete its objects"
	case status == http.StatusNotImplemented && op == "create":
		advice = "the server must support conditional writes (If-None-Match)"
	}
	if advice != "" {
		return failure.Permanentf("%s %s: %s; %s", op, place, code, advice)
	}
	return fmt.Errorf("%s %s: %w", op, place, err)
}
