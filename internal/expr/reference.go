package expr

import "strings"

// Section is a family of functions, for the manual.
type Section struct {
	Title   string
	Entries []Entry
}

// Entry describes a function or an operator.
type Entry struct {
	// Names are its own and then its aliases.
	Names []string
	// Result is empty if the result's type depends on the arguments.
	Usage, Result, Summary string
}

// Reference describes the whole table of functions.
func Reference() []Section {
	var sections []Section
	for _, family := range families() {
		section := Section{Title: family.title}
		for _, f := range family.functions {
			f.parseSignature()
			entry := Entry{Names: append([]string{f.name}, strings.Fields(f.aliases)...), Usage: f.usage(), Summary: f.summary}
			if f.result.Kind != nullType.Kind {
				entry.Result = typeName(f.result)
			}
			section.Entries = append(section.Entries, entry)
		}
		sections = append(sections, section)
	}
	return sections
}

// Unsupported returns the Spark functions that are refused, a group at a time, with what to use instead.
func Unsupported() []Entry {
	var entries []Entry
	for _, group := range unsupported {
		entries = append(entries, Entry{Names: strings.Fields(group.names), Summary: group.advice})
	}
	return entries
}
