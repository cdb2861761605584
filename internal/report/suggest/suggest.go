// Package suggest finds the name that a user most likely meant.
package suggest

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"
)

// Nearest returns the candidate closest to name, if any is close enough to be a slip.
func Nearest(name string, candidates []string) (string, bool) {
	name = strings.ToLower(name)
	length := utf8.RuneCountInString(name)
	best, least := "", max(2, length/3)+1
	for _, candidate := range candidates {
		lower := strings.ToLower(candidate)
		distance := levenshtein.ComputeDistance(name, lower)
		if distance >= max(length, utf8.RuneCountInString(lower)) {
			continue
		}
		if min(len(name), len(lower)) >= 4 && (strings.Contains(lower, name) || strings.Contains(name, lower)) {
			distance = min(distance, 2)
		}
		if distance < least {
			best, least = candidate, distance
		}
	}
	return best, best != ""
}

// Hint ends a message about an unknown name: the nearest candidate, or else all of a short list.
func Hint(name string, candidates []string) string {
	const longestList = 30
	if nearest, ok := Nearest(name, candidates); ok {
		return fmt.Sprintf("; did you mean %q?", nearest)
	}
	if len(candidates) == 0 || len(candidates) > longestList {
		return ""
	}
	return "; choose from " + strings.Join(candidates, ", ")
}
