package job

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"lakehouse.example/ingest/internal/query/sql"
	"lakehouse.example/ingest/internal/report/failure"
)

// file remembers where each key stands, for messages.
type file struct {
	name     string
	folder   string
	lines    []string
	entries  map[string]entry
	problems []*problem
	// secrets are the values that variables brought into SQL.
	secrets []expansion
}

// place counts lines and columns from 1.
type place struct{ line, column int }

type entry struct {
	key, value place
	// written is a scalar before its variables were expanded.
	written    string
	expanded   string
	expansions []expansion
	// in is set for a value that has a file of its own.
	in *file
	// items holds written for each entry of a list, or else once.
	items []string
}

// problem is one mistake in a job file.
type problem struct {
	file string
	at   place
	err  error
	// excerpt is shown for SQL only, since any other line may hold a password.
	excerpt string
}

func (p *problem) Error() string {
	return fmt.Sprintf("%s:%d:%d: %v%s", p.file, p.at.line, p.at.column, p.err, p.excerpt)
}

func (p *problem) Unwrap() error { return p.err }

func (f *file) has(key string) bool {
	_, ok := f.entries[key]
	return ok
}

// placeOf finds a dotted key, or else the nearest section around it.
func (f *file) placeOf(key string) place {
	for !f.has(key) {
		dot := strings.LastIndexByte(key, '.')
		if dot < 0 {
			return place{1, 1}
		}
		key = key[:dot]
	}
	return f.entries[key].key
}

// HasMistakeIn reports whether one of the dotted keys, from [LoadPartly], is misspelt or holds a mistake.
func (j *Job) HasMistakeIn(keys ...string) bool {
	for _, p := range j.file.problems {
		if slices.ContainsFunc(keys, func(key string) bool { return j.file.isAbout(p, key) }) {
			return true
		}
	}
	return false
}

func (f *file) isAbout(p *problem, key string) bool {
	if f.has(key) {
		return f.sectionAt(p.at, strings.Count(key, ".")) == key
	}
	message := p.err.Error()
	name := key[strings.LastIndex(key, ".")+1:]
	parent, isNested := strings.CutSuffix(key, "."+name)
	if isNested && f.sectionAt(p.at, strings.Count(parent, ".")) != parent {
		return false
	}
	return strings.Contains(message, `"`+name+`"`) || strings.HasPrefix(message, key+" ")
}

// sectionAt returns the key with so many dots that a place is under. An unknown key is under none.
func (f *file) sectionAt(at place, dots int) (section string) {
	var start place
	for key, e := range f.entries {
		if strings.Count(key, ".") <= dots && !at.isBefore(e.key) && start.isBefore(e.key) {
			section, start = key, e.key
		}
	}
	if at.line > start.line && at.column <= start.column {
		return ""
	}
	return section
}

func (p place) isBefore(other place) bool {
	return p.line < other.line || p.line == other.line && p.column < other.column
}

// Blame adds to err the line of the key, or of the section, that it came from.
// A failure.SettingError narrows a section to a key, and an sql.Error narrows a
// value to a place. Errors that a retry may mend pass through.
func (j *Job) Blame(key string, err error) error {
	if _, placed := errors.AsType[*problem](err); placed || err == nil {
		return err
	}
	if setting, ok := errors.AsType[*failure.SettingError](err); ok {
		key = keyIn(key, setting.Key)
	}
	f := j.file
	if mistake, ok := errors.AsType[*sql.Error](err); ok && f.entries[key].written != "" {
		e := f.entries[key]
		f = cmp.Or(e.in, f)
		at := f.placeInValue(e, int(mistake.Pos))
		return failure.Permanent(&problem{f.name, at, j.RedactError(err), f.excerpt(at)})
	} else if !ok && !failure.IsPermanent(err) {
		return err
	}
	return failure.Permanent(&problem{file: f.name, at: f.placeOf(key), err: j.RedactError(err)})
}

// RedactError is Redact for an error. One that holds no secret is returned as it is.
func (j *Job) RedactError(err error) error {
	if text := j.Redact(err.Error()); text != err.Error() {
		return errors.New(text)
	}
	return err
}

// Redact puts ${NAME} back wherever text holds a value that a variable brought
// into SQL, since that may be a salt or a key. Short values are no secrets.
func (j *Job) Redact(text string) string {
	const shortestSecret = 8
	for _, secret := range j.file.secrets {
		if len(secret.value) >= shortestSecret {
			text = strings.ReplaceAll(text, secret.value, "${"+secret.name+"}")
		}
	}
	return text
}

// placeInValue finds a byte of a value in the file. YAML folds, indents and
// quotes, but keeps the visible characters in order, so it follows those.
func (f *file) placeInValue(e entry, offset int) place {
	offset = min(offsetAsWritten(e.expansions, offset), len(e.written))
	_, width := utf8.DecodeRuneInString(e.written[offset:])
	visible := slices.DeleteFunc([]rune(e.written[:offset+width]), unicode.IsSpace)
	found := e.value
	for line := e.value.line; line <= len(f.lines) && len(visible) > 0; line++ {
		for i, r := range []rune(f.lines[line-1]) {
			if len(visible) > 0 && r == visible[0] && (line > e.value.line || i+1 >= e.value.column) {
				found, visible = place{line, i + 1}, visible[1:]
			}
		}
	}
	return found
}

func (f *file) excerpt(at place) string {
	const margin = 70
	line := []rune(strings.ReplaceAll(f.lines[min(at.line, len(f.lines))-1], "\t", " "))
	column := min(at.column-1, len(line))
	start := max(0, column-margin)
	line = line[start:min(len(line), column+margin)]
	return fmt.Sprintf("\n  %s\n  %s^", string(line), strings.Repeat(" ", column-start))
}
