package manualtest

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// RunbookSteps returns the runbook's blocks of shell commands, by the heading that they stand under.
func RunbookSteps(t *testing.T) map[string][]string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(root(), "docs", "runbook.md"))
	if err != nil {
		t.Fatal(err)
	}
	steps := map[string][]string{}
	for section := range strings.SplitSeq(string(content), "\n## ") {
		heading, _, _ := strings.Cut(section, "\n")
		for _, match := range regexp.MustCompile("(?ms)^```sh\n(.*?)^```").FindAllStringSubmatch(section, -1) {
			steps[heading] = append(steps[heading], match[1])
		}
	}
	return steps
}
