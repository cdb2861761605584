package job

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
)

// expansion is one ${...} in a value, at bytes start to end as written.
type expansion struct {
	name, value     string
	start, end      int
	fromEnvironment bool
}

var variablePattern = regexp.MustCompile(`\$\$\{|\$\{([A-Za-z_]\w*)(:-[^}]*)?\}`)

// otherForm is a variable as only a shell writes it, such as ${VAR-default} or one inside another's default.
var otherForm = regexp.MustCompile(`\$\{\s*[A-Za-z_][^}]*\}`)

// errForm does not quote the value, which may be a password.
var errForm = errors.New("a variable is written ${VAR} or ${VAR:-default}, with no other inside it; write $${ for a plain ${")

// expand replaces ${VAR} and ${VAR:-default}. $${ stands for a literal ${.
func expand(written string) (string, []expansion, error) {
	if otherForm.MatchString(variablePattern.ReplaceAllString(written, " ")) {
		return "", nil, errForm
	}
	var text strings.Builder
	var expansions []expansion
	done := 0
	for _, match := range variablePattern.FindAllStringSubmatchIndex(written, -1) {
		e := expansion{value: "${", start: match[0], end: match[1]}
		if match[4] >= 0 && strings.Contains(written[match[4]:match[5]], "${") {
			return "", nil, errForm
		}
		if match[2] >= 0 {
			e.name = written[match[2]:match[3]]
			e.value, e.fromEnvironment = os.LookupEnv(e.name)
			if hasDefault := match[4] >= 0; hasDefault && e.value == "" {
				e.value, e.fromEnvironment = written[match[4]+len(":-"):match[5]], false
			} else if !e.fromEnvironment {
				return "", nil, fmt.Errorf("the variable %s is not set; set it, or give a default with ${%[1]s:-value}", e.name)
			}
		}
		text.WriteString(written[done:e.start])
		text.WriteString(e.value)
		expansions, done = append(expansions, e), e.end
	}
	return text.String() + written[done:], expansions, nil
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
