package job

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// expansion is one ${...} in a value, at bytes start to end as written.
type expansion struct {
	name, value string
	start, end  int
	// isExternal is set if the value came from the environment or a file, and not from a default.
	isExternal bool
}

var variablePattern = regexp.MustCompile(`\$\$\{|\$\{(file:[^-}][^}]*?|[A-Za-z_]\w*)(:-[^}]*)?\}`)

// otherForm is a variable as only a shell writes it, such as ${VAR-default} or one inside another's default.
var otherForm = regexp.MustCompile(`\$\{\s*[A-Za-z_][^}]*\}`)

var (
	// errForm does not quote the value, which may be a password.
	errForm = errors.New("a variable is written ${VAR}, ${VAR:-default} or ${file:PATH}, with no other inside it; " +
		"write $${ for a plain ${")
	errUnset = errors.New("is not set")

	connectionKey = regexp.MustCompile(
		`\.(url|brokers|address|path|table|topics?|username|password|token)$|(^|\.)(s3|tls|sasl)\.|^checkpoint$`)
	sqlKey = regexp.MustCompile(`(^|\.)(query|dedupe|watermark\.expression|changes\.(sequence_by|delete_when))$|` +
		`^views\.[^.]*$|^functions\.[^.]*\.sql$`)
)

func isConnectionKey(key string) bool { return connectionKey.MatchString(key) }

func isSQLKey(key string) bool { return sqlKey.MatchString(key) }

// expand replaces ${VAR}, ${file:PATH} and either with :-default. $${ stands for a literal ${.
// A relative PATH starts at folder.
func expand(written, folder string) (string, []expansion, error) {
	if otherForm.MatchString(variablePattern.ReplaceAllString(written, " ")) {
		return "", nil, errForm
	}
	var text strings.Builder
	var expansions []expansion
	done := 0
	for _, match := range variablePattern.FindAllStringSubmatchIndex(written, -1) {
		e := expansion{value: "${", start: match[0], end: match[1]}
		if match[2] >= 0 {
			if strings.Contains(written[match[2]:match[1]], "${") {
				return "", nil, errForm
			}
			var err error
			e.name = written[match[2]:match[3]]
			e.value, err = valueOf(e.name, folder)
			e.isExternal = true
			if hasDefault := match[4] >= 0; hasDefault && e.value == "" {
				e.value, e.isExternal = written[match[4]+len(":-"):match[5]], false
			} else if err != nil {
				return "", nil, err
			}
		}
		text.WriteString(written[done:e.start])
		text.WriteString(e.value)
		expansions, done = append(expansions, e), e.end
	}
	return text.String() + written[done:], expansions, nil
}

func valueOf(variable, folder string) (string, error) {
	path, isFile := strings.CutPrefix(variable, "file:")
	if !isFile {
		value, isSet := os.LookupEnv(variable)
		if !isSet {
			return "", fmt.Errorf("the variable %s %w; set it, or give a default with ${%[1]s:-value}", variable,
				errUnset)
		}
		return value, nil
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(folder, path)
	}
	text, err := readText(path)
	if err != nil {
		return "", fmt.Errorf("${%s} %w (%w); correct the path, or mount the file there", variable, errUnset, err)
	}
	// Editors and echo end a file with a newline, which is no part of the secret.
	return strings.TrimRight(text, "\n"), nil
}

// offsetAsWritten maps a byte of an expanded value back to the value as written.
func offsetAsWritten(expansions []expansion, offset int) int {
	for _, e := range expansions {
		if offset < e.start {
			break
		}
		if offset < e.start+len(e.value) {
			return e.start
		}
		offset += e.end - e.start - len(e.value)
	}
	return offset
}
