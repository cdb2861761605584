package csvscan

import "strings"

// Undeclared returns the names in the header that no declared column takes.
func (l *Layout) Undeclared() (names []string) {
	taken := make([]bool, len(l.names))
	for _, place := range l.places {
		if place >= 0 {
			taken[place] = true
		}
	}
	for place, name := range l.names {
		if !taken[place] && name != "" {
			names = append(names, strings.ToValidUTF8(name, "\uFFFD"))
		}
	}
	return names
}
