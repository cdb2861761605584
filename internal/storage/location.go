package storage

import (
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/report/suggest"
	"lakehouse.example/ingest/internal/spec"
)

// Schemes lists those of the clouds, for messages.
const Schemes = "s3://, gs://, abfss:// or az://"

// schemes gives the one that stands for each spelling.
var schemes = map[string]string{
	"s3": "s3", "s3a": "s3", "s3n": "s3", "gs": "gs", "az": "az", "abfss": "abfss", "abfs": "abfss",
}

// CloudURL returns a URL of one of the clouds with its scheme's usual spelling. It reports false for anything else.
func CloudURL(path string) (string, bool) {
	scheme, rest, isURL := strings.Cut(path, "://")
	if !isURL || schemes[scheme] == "" {
		return path, false
	}
	return schemes[scheme] + "://" + rest, true
}

// IsCloud reports whether a location is in a bucket or a container.
func IsCloud(location string) bool {
	usual, isCloud := CloudURL(location)
	return isCloud && usual == location
}

// RootOf returns the URL of the bucket or container that a cloud's path is in.
func RootOf(path string) string {
	scheme, rest, _ := strings.Cut(path, "://")
	name, _, _ := strings.Cut(rest, "/")
	return scheme + "://" + name
}

// IsS3 reports whether a location is on S3.
func IsS3(location string) bool { return strings.HasPrefix(location, "s3://") }

// WithSettings returns the location of path, with the settings as a query if it
// is on S3: s3://lake/sales?region=eu-west-1. One string then carries both
// through packages whose signatures cannot name this one.
func WithSettings(path string, settings *spec.S3) string {
	if settings == nil {
		return path
	}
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

// settingsQuery tells settings from a "?" that is part of a key or a glob.
var settingsQuery = regexp.MustCompile(`\?[a-z_]+=[^?]*$`)

// split returns a location's path, and its settings from the "?" on.
func split(location string) (path, query string) {
	if IsS3(location) {
		query = settingsQuery.FindString(location)
	}
	return strings.TrimSuffix(location, query), query
}

// Display returns a location without its settings.
func Display(location string) string {
	path, _ := split(location)
	return path
}

// Join adds parts to a location's path, and keeps its settings.
func Join(location string, parts ...string) string {
	path, query := split(location)
	for _, part := range parts {
		part = strings.Trim(part, "/")
		if part != "" {
			path = strings.TrimRight(path, "/") + "/" + part
		}
	}
	return path + query
}

// Beside returns the location of another path, reached with location's settings.
func Beside(location, path string) string {
	_, query := split(location)
	if IsS3(path) {
		return path + query
	}
	return path
}

func parseSettings(query string) (spec.S3, error) {
	var settings spec.S3
	values, err := url.ParseQuery(strings.TrimPrefix(query, "?"))
	if err != nil {
		return settings, failure.Permanentf("S3 settings: %w", err)
	}
	var pathStyle string
	targets := map[string]*string{
		"endpoint": &settings.Endpoint, "region": &settings.Region, "role_arn": &settings.RoleARN,
		"external_id": &settings.ExternalID, "kms_key_id": &settings.KMSKeyID, "path_style": &pathStyle,
	}
	for key := range values {
		target, known := targets[key]
		if !known {
			return settings, failure.Permanentf("unknown S3 setting %q%s", key,
				suggest.Hint(key, slices.Sorted(maps.Keys(targets))))
		}
		*target = values.Get(key)
	}
	if pathStyle != "" {
		on, err := strconv.ParseBool(pathStyle)
		if err != nil {
			return settings, failure.Permanentf("s3.path_style is %q; write true or false", pathStyle)
		}
		settings.PathStyle = &on
	}
	if endpoint, err := url.Parse(settings.Endpoint); settings.Endpoint != "" &&
		(err != nil || endpoint.Host == "" || endpoint.Scheme != "http" && endpoint.Scheme != "https") {
		return settings, failure.Permanentf("s3.endpoint must be a URL such as https://minio.example.com:9000")
	}
	return settings, nil
}
