package database

import (
	"regexp"
	"strings"

	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/spec"
)

const namePart = "(\"(?:[^\"]|\"\")+\"|`(?:[^`]|``)+`|[^.]+)"

var qualifiedName = regexp.MustCompile(`^(?:` + namePart + `\.)??` + namePart + `$`)

// SplitName reads sink.table as a name, or a schema and a name. Each is taken
// as written, unless double quotes or backticks enclose it, as they must if it holds a dot.
func SplitName(setting string) (schemaName, name string, err error) {
	parts := qualifiedName.FindStringSubmatch(setting)
	if parts == nil {
		return "", "", failure.Settingf("table",
			"write the table as name or schema.name, with double quotes around a part that holds a dot")
	}
	name = unquote(parts[2])
	if name == MarksTable {
		return "", "", failure.Settingf("table", "%s is where ingest keeps its marks; choose another table", name)
	}
	return unquote(parts[1]), name, nil
}

func unquote(part string) string {
	for _, quote := range []string{`"`, "`"} {
		if len(part) <= 2 || !strings.HasPrefix(part, quote) || !strings.HasSuffix(part, quote) {
			continue
		}
		inner := part[1 : len(part)-1]
		if !strings.Contains(strings.ReplaceAll(inner, quote+quote, ""), quote) {
			return strings.ReplaceAll(inner, quote+quote, quote)
		}
	}
	return part
}

var (
	urlParts = regexp.MustCompile(`^([a-z]+://)([^/?#]*)(.*)$`)
	// validAuthority is any login, and then hosts that may each have a port.
	validAuthority = regexp.MustCompile(`^(.*@)?((\[[^]@]*]|[^:,@]*)(:\d*)?(,|$))*$`)
	// queryValue is the one place after the host where an @ may stand.
	queryValue = regexp.MustCompile(`([?&](?:user|password|sslpassword)=)[^&]*`)
)

// CleanURL drops the jdbc: that Spark's users are used to. It refuses a URL in
// which part of a password would be read as a host or a database, and so be shown in errors.
func CleanURL(setting spec.Secret) (string, error) {
	url := strings.TrimPrefix(strings.TrimSpace(string(setting)), "jdbc:")
	parts := urlParts.FindStringSubmatch(url)
	if parts == nil {
		return url, nil
	}
	scheme, authority, rest := parts[1], parts[2], parts[3]
	if strings.Contains(queryValue.ReplaceAllString(rest, "$1"), "@") {
		return "", failure.Settingf("url",
			"the url has an @ after its host; in a password, write / as %%2F, ? as %%3F and # as %%23")
	}
	if !validAuthority.MatchString(authority) {
		return "", failure.Settingf("url",
			"the url is not valid; after :// write user:password@host:port, with a number as the port")
	}
	return scheme + strings.Replace(authority, "@", "%40", max(strings.Count(authority, "@")-1, 0)) + rest, nil
}
