package mysql

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Even in strict mode, these types store something near to a value that they do not hold.
// Each function here is, or returns, a [database.Column.Alters].

func padsTo(length int64) func([]byte) string {
	return func(value []byte) string {
		if int64(len(value)) < length {
			return fmt.Sprintf("it would be padded with zeros to %d bytes", length)
		}
		return ""
	}
}

var (
	quotedMember = regexp.MustCompile(`'(?:[^']|'')*'`)
	unescaper    = strings.NewReplacer(`''`, `'`, `\\`, `\`, `\n`, "\n", `\r`, "\r", `\0`, "\x00")
)

// membersOf reads a type such as enum('a','b').
func membersOf(columnType string) []string {
	members := quotedMember.FindAllString(columnType, -1)
	for i, quoted := range members {
		members[i] = unescaper.Replace(quoted[1 : len(quoted)-1])
	}
	return members
}

// enumOf refuses what MySQL would match in another letter case, or take for a member's number.
func enumOf(members []string) func([]byte) string {
	return func(value []byte) string {
		if !slices.Contains(members, string(value)) {
			return "it is not exactly one of the members"
		}
		return ""
	}
}

func setOf(members []string) func([]byte) string {
	return func(value []byte) string {
		if len(value) == 0 {
			return ""
		}
		rest := members
		for member := range strings.SplitSeq(string(value), ",") {
			at := slices.Index(rest, member)
			if at < 0 {
				return "it is not a list of exactly the members, each once and in their order"
			}
			rest = rest[at+1:]
		}
		return ""
	}
}

func timeOf(scale int) func([]byte) string {
	pattern := regexp.MustCompile(fmt.Sprintf(`^-?\d{1,3}:\d\d(:\d\d(\.\d{0,%d}0*)?)?$`, scale))
	return func(value []byte) string {
		if !pattern.Match(value) {
			return fmt.Sprintf("it is not a time such as 23:59:59 with at most %d digits after the seconds", scale)
		}
		return ""
	}
}

var fourDigitYear = regexp.MustCompile(`^([12]\d{3}|0000)$`)

func year(value []byte) string {
	if !fourDigitYear.Match(value) {
		return "it is not a year of four digits"
	}
	return ""
}
