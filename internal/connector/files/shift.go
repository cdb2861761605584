package files

import (
	"net/url"
	"slices"
	"strings"
)

const (
	shiftPrefix = "moved,"
	above       = "../"
)

// shift is how names change when path starts at a folder further down or up: they lose or gain some folders at their
// start. One of the two is empty, and the other ends in a slash.
type shift struct{ lost, gained string }

// rename gives a file outside the new folder a name that starts with ../, so that a wider path finds it again.
func (s shift) rename(name string) string {
	up, lost := "", s.lost
	for !strings.HasPrefix(name, lost) {
		up, lost = up+above, parentOf(lost)
	}
	name, gained := up+name[len(lost):], s.gained
	for gained != "" && strings.HasPrefix(name, above) {
		name, gained = name[len(above):], parentOf(gained)
	}
	return gained + name
}

func parentOf(folder string) string {
	return folder[:strings.LastIndexByte(folder[:len(folder)-1], '/')+1]
}

// entry is the shift's place in the checkpoint's list, where it renames all the files before it.
func (s shift) entry() string {
	return shiftPrefix + url.QueryEscape(s.lost) + "," + url.QueryEscape(s.gained)
}

func parseShift(entry string) (s shift, ok bool) {
	folders, isShift := strings.CutPrefix(entry, shiftPrefix)
	if !isShift {
		return s, false
	}
	lost, gained, hasBoth := strings.Cut(folders, ",")
	var lostErr, gainedErr error
	s.lost, lostErr = url.QueryUnescape(lost)
	s.gained, gainedErr = url.QueryUnescape(gained)
	return s, hasBoth && lostErr == nil && gainedErr == nil
}

// Renamed returns a job's Seen with each file under the name that it has since the source last moved.
func Renamed(seen []string) []string {
	if !slices.ContainsFunc(seen, func(entry string) bool { return strings.HasPrefix(entry, shiftPrefix) }) {
		return seen
	}
	var entries []string
	for _, entry := range seen {
		s, isShift := parseShift(entry)
		if !isShift {
			entries = append(entries, entry)
			continue
		}
		for i, earlier := range entries {
			if fields := strings.SplitN(earlier, " ", 3); len(fields) == 3 {
				entries[i] = fields[0] + " " + fields[1] + " " + s.rename(fields[2])
			}
		}
	}
	return entries
}
