package storage

import (
	"net/url"
	"strconv"
	"strings"
)

// S3Settings say how to reach a bucket. Empty ones are left to the AWS SDK's own chain.
type S3Settings struct {
	Endpoint   string
	Region     string
	PathStyle  *bool
	RoleARN    string
	ExternalID string
	KMSKeyID   string
}

// IsS3 reports whether a location is on S3.
func IsS3(location string) bool { return strings.HasPrefix(location, "s3://") }

// WithSettings returns the location of path, with the settings as a query if it
// is on S3: s3://lake/sales?region=eu-west-1. One string then carries both
// through packages whose signatures cannot name this one.
func WithSettings(path string, settings S3Settings) string {
	query := url.Values{}
	for key, value := range map[string]string{
		"endpoint": settings.Endpoint, "region": settings.Region, "role_arn": settings.RoleARN,
		"external_id": settings.ExternalID, "kms_key_id": settings.KMSKeyID,
	} {
		if value != "" {
			query.Set(key, value)
		}
	}
	if settings.PathStyle != nil {
		query.Set("path_style", strconv.FormatBool(*settings.PathStyle))
	}
	if !IsS3(path) || len(query) == 0 {
		return path
	}
	return path + "?" + query.Encode()
}
