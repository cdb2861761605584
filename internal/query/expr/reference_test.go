package expr

import (
	"fmt"
	"strings"
)

// ManualRow is a line of a table in docs/functions.md.
func ManualRow(cells ...string) string {
	return "| " + strings.ReplaceAll(strings.ReplaceAll(strings.Join(cells, "\x00"), "|", `\|`), "\x00", " | ") + " |\n"
}

func codeList(names string) string { return "`" + strings.Join(strings.Fields(names), "`, `") + "`" }

// Manual returns a section for each family of functions, and the rows for those that are refused.
func Manual() (sections, refused string) {
	var out strings.Builder
	for _, family := range families() {
		fmt.Fprintf(&out, "## %s\n\n| Function | Type | Result |\n|---|---|---|\n", family.title)
		for _, f := range family.functions {
			f.parseSignature()
			result, summary := "", f.summary
			if f.result.Kind != nullType.Kind {
				result = "`" + typeName(f.result) + "`"
			}
			if f.aliases != "" {
				summary += " Also " + codeList(f.aliases) + "."
			}
			out.WriteString(ManualRow("`"+f.usage()+"`", result, summary))
		}
		out.WriteString("\n")
	}
	for _, group := range unsupported {
		refused += ManualRow(codeList(group.names), group.advice)
	}
	return out.String(), refused
}
