package functions

import (
	"bytes"
	"net/url"
	"regexp"
	"strings"

	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/value/render"
)

func urlFunctions() []*expr.Function {
	const parts = "(url STRING, part STRING, key STRING?) STRING"
	return []*expr.Function{
		{
			Signature: "parse_url" + parts,
			Row:       parseURL,
			Exact:     true,
			Summary: "The HOST, PATH, QUERY, REF, PROTOCOL, FILE, AUTHORITY or USERINFO, undecoded; " +
				"with a key, that value of the QUERY.",
		},
		{
			Signature: "try_parse_url" + parts,
			Row:       parseURL,
			Exact:     true,
			Lenient:   true,
			Summary:   "parse_url, or null if the URL is malformed.",
		},
		{
			Signature: "url_encode(text STRING) STRING",
			Row:       encodeURL,
			Summary:   "The text as a form's value: `a b&c` is `a+b%26c`.",
		},
		{Signature: "url_decode(text STRING) STRING", Row: decodeURL, Summary: "The reverse of url_encode."},
		{
			Signature: "try_url_decode(text STRING) STRING",
			Row:       decodeURL,
			Lenient:   true,
			Summary:   "url_decode, or null if an escape is malformed.",
		},
	}
}

// Spark reads URLs by RFC 2396, more strictly than net/url, and never decodes their parts.
var (
	illegalInURL = regexp.MustCompile(
		`[\x00-\x20"<>\\^{|}\x60\x7f-\x9f\p{Z}]|%(?:[[:xdigit:]]?(?:[[:^xdigit:]]|$))|#.*#`)
	urlScheme = regexp.MustCompile(`^[a-zA-Z][a-zA-Z0-9+.-]*$`)
	urlServer = regexp.MustCompile(`^(?:([^@]*)@)?((?:` + octet + `\.){3}` + octet + `|\[[[:xdigit:]:.]+\]|` +
		`(?:` + hostLabel + `\.)+[a-zA-Z](?:[a-zA-Z0-9-]*[a-zA-Z0-9])?\.?|` + hostLabel + `\.?)(?::\d*)?$`)
)

const octet = `(?:25[0-5]|2[0-4]\d|[01]?\d?\d)`

const hostLabel = `[a-zA-Z0-9](?:[a-zA-Z0-9-]*[a-zA-Z0-9])?`

// urlParts holds nil for the parts that a URL lacks.
type urlParts struct{ scheme, authority, path, query, file, fragment []byte }

func splitURL(text []byte) (u urlParts, ok bool) {
	suspect := bytes.ContainsAny(text, "%#\"<>\\^{|}`") ||
		bytes.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' })
	if suspect && illegalInURL.Match(text) {
		return u, false
	}
	text, u.fragment, _ = bytes.Cut(text, []byte{'#'})
	at := bytes.IndexAny(text, ":/?")
	if at >= 0 && text[at] == ':' {
		u.scheme, text = text[:at], text[at+1:]
		if len(text) == 0 || text[0] != '/' {
			return u, len(text) > 0 && urlScheme.Match(u.scheme)
		}
	}
	if rest, found := bytes.CutPrefix(text, []byte("//")); found {
		end := bytes.IndexAny(rest, "/?")
		if end < 0 {
			end = len(rest)
		}
		text = rest[end:]
		if end > 0 {
			u.authority = rest[:end]
		} else if len(rest) == 0 && u.fragment == nil {
			return u, false
		}
	}
	u.file = text
	u.path, u.query, _ = bytes.Cut(text, []byte{'?'})
	return u, (u.scheme == nil || urlScheme.Match(u.scheme)) && !bytes.ContainsAny(u.path, "[]") &&
		(!bytes.ContainsAny(u.authority, "[]") || urlServer.Match(u.authority))
}

func (u *urlParts) part(name []byte) []byte {
	switch string(name) {
	case "PROTOCOL":
		return u.scheme
	case "AUTHORITY":
		return u.authority
	case "PATH":
		return u.path
	case "QUERY":
		return u.query
	case "FILE":
		return u.file
	case "REF":
		return u.fragment
	}
	server := urlServer.FindSubmatch(u.authority)
	switch {
	case server != nil && string(name) == "USERINFO":
		return server[1]
	case server != nil && string(name) == "HOST":
		return server[2]
	default:
		return nil
	}
}

func parseURL(s *expr.Step) error {
	keyed := len(s.Args) == 3
	if keyed && string(s.Bytes(1)) != "QUERY" {
		return nil
	}
	// An empty part must not be nil, which stands for one that is absent.
	s.Scratch = append(append(s.Scratch[:0], ' '), s.Bytes(0)...)
	u, ok := splitURL(s.Scratch[1:])
	if !ok {
		return sparkError("INVALID_URL", "%s is not a valid URL; use try_parse_url to get null instead", s.Show(0))
	}
	part := u.part(s.Bytes(1))
	if keyed {
		part = queryValue(part, s.Bytes(2))
	}
	if part == nil {
		return nil
	}
	return s.PutBytes(part)
}

func queryValue(query, key []byte) []byte {
	for pair := range bytes.SplitSeq(query, []byte{'&'}) {
		name, value, found := bytes.Cut(pair, []byte{'='})
		if found && bytes.Equal(name, key) {
			return value
		}
	}
	return nil
}

// javaEscapes turns Go's form encoding into Java's.
var javaEscapes = strings.NewReplacer("%2A", "*", "~", "%7E")

func encodeURL(s *expr.Step) error {
	return s.PutString(javaEscapes.Replace(url.QueryEscape(string(s.Bytes(0)))))
}

func decodeURL(s *expr.Step) error {
	text, err := url.QueryUnescape(string(s.Bytes(0)))
	if err != nil {
		return sparkError("CANNOT_DECODE_URL", "%s has a malformed %% escape; use try_url_decode to get null instead",
			s.Show(0))
	}
	return s.PutAppended(render.AppendValidUTF8(s.Out.Bytes, []byte(text)))
}
