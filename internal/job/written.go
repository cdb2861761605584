package job

import (
	"maps"
	"slices"
	"strings"
)

// Part is a piece of a value as the job file has it: plain text, or a variable.
type Part struct {
	// Text is a variable's default, if it has one.
	Text string
	// Variable starts with "file:" if a file holds the value.
	Variable   string
	HasDefault bool
}

// Written returns the value of a dotted key with its variables not expanded, and nil if the
// file lacks the key. The entries of a list have commas between them.
func (j *Job) Written(key string) (parts []Part) {
	written := strings.Join(j.file.entries[key].items, ",")
	addText := func(text string) {
		if last := len(parts) - 1; last >= 0 && parts[last].Variable == "" {
			parts[last].Text += text
		} else if text != "" {
			parts = append(parts, Part{Text: text})
		}
	}
	done := 0
	for _, match := range variablePattern.FindAllStringSubmatchIndex(written, -1) {
		addText(written[done:match[0]])
		done = match[1]
		switch {
		case match[2] < 0:
			addText("${")
		case match[4] < 0:
			parts = append(parts, Part{Variable: written[match[2]:match[3]]})
		default:
			parts = append(parts, Part{Variable: written[match[2]:match[3]],
				Text: written[match[4]+len(":-") : match[5]], HasDefault: true})
		}
	}
	addText(written[done:])
	return parts
}

// KeysWithVariables returns, sorted, the dotted keys whose values hold a variable.
func (j *Job) KeysWithVariables() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(j.file.entries)), func(key string) bool {
		return !slices.ContainsFunc(j.Written(key), func(p Part) bool { return p.Variable != "" })
	})
}

// Folder returns where the job file's relative paths start.
func (j *Job) Folder() string { return j.file.folder }
