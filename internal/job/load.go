package job

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"lakehouse.example/ingest/internal/report/failure"
)

const (
	maxFileSize = 1 << 20
	// The YAML parser gives each node its whole path, so it needs memory that grows with the product of these.
	maxTokens   = 20_000
	maxKeyBytes = 32 << 10
)

// Load reads the job file at path, and asks its catalog for the tables that it names. Its error lists every
// mistake with its line, and is permanent unless all that failed is the catalog.
func Load(path string) (*Job, error) {
	job, mistakes := LoadPartly(path, false)
	if len(mistakes) > 0 {
		return nil, Combine(mistakes)
	}
	return job, nil
}

// Combine makes one error of several, in the order of their lines. None gives nil.
func Combine(mistakes []error) error {
	line := func(err error) int {
		if p, placed := errors.AsType[*problem](err); placed {
			return p.at.line
		}
		return math.MaxInt
	}
	slices.SortStableFunc(mistakes, func(a, b error) int { return cmp.Compare(line(a), line(b)) })
	if !slices.ContainsFunc(mistakes, func(err error) bool { return !isOutage(err) }) {
		return errors.Join(mistakes...)
	}
	return failure.Permanent(errors.Join(mistakes...))
}

// LoadPartly is Load for a caller that looks for further mistakes. The job has
// the values that were sound, and is nil if the file is not YAML. With offline, a
// variable that is not set is no mistake in a key that only a connection needs.
func LoadPartly(path string, offline bool) (*Job, []error) {
	text, err := readText(path)
	if err != nil {
		return nil, []error{fmt.Errorf("cannot read the job file: %w", err)}
	}
	return parseText(path, filepath.Dir(path), text, offline)
}

// Parse is Load for the text of a job file, whose paths start at the working directory. Errors call it by name.
func Parse(name, text string) (*Job, error) {
	job, mistakes := parseText(name, ".", text, false)
	if len(mistakes) > 0 {
		return nil, Combine(mistakes)
	}
	return job, nil
}

func parseText(name, folder, text string, offline bool) (*Job, []error) {
	folder, err := filepath.Abs(folder)
	if err != nil {
		return nil, []error{err}
	}
	d := &decoder{
		file:    &file{name: name, folder: folder, lines: strings.Split(text, "\n"), entries: map[string]entry{}},
		anchors: map[string]ast.Node{},
		offline: offline,
	}
	written := &document{shortOutput: shortOutput{newOutput()}, Job: Job{
		Trigger:  Trigger{Interval: 10 * time.Second},
		Rejects:  Rejects{MaxRatio: 0.1, KeepRecord: true},
		Timezone: time.UTC,
		file:     d.file,
	}}
	var job *Job
	if root, ok := d.parse(text); ok {
		d.section("", root, reflect.ValueOf(written).Elem())
		d.locateTables(written)
		job = d.complete(written)
	}
	var mistakes []error
	for _, p := range d.problems {
		mistakes = append(mistakes, p)
	}
	return job, mistakes
}

func readText(path string) (string, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	content, err := io.ReadAll(io.LimitReader(transform.NewReader(f, unicode.BOMOverride(unicode.UTF8.NewDecoder())),
		maxFileSize+1))
	if len(content) > maxFileSize {
		return "", fmt.Errorf("%s is past the limit of 1 MB; is it a job file?", path)
	}
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(content)), err
}

func (d *decoder) parse(text string) (ast.Node, bool) {
	tokens := tokenize(text)
	if !d.checkEncoding(tokens) || !d.checkComplexity(tokens) {
		return nil, false
	}
	parsed, err := parser.Parse(tokens, 0)
	if err != nil {
		d.reportSyntax(err)
		return nil, false
	}
	documents := slices.DeleteFunc(parsed.Docs, func(doc *ast.DocumentNode) bool {
		return doc.Body == nil || doc.Body.Type() == ast.DirectiveType
	})
	switch len(documents) {
	case 0:
		d.report("", "the job file is empty; it needs a name, a source and a sink")
	case 1:
		return d.resolve(documents[0].Body), true
	default:
		d.reportAt(placeOfNode(documents[1].Body),
			errors.New(`a second document starts here; keep one job in a file, without "---"`))
	}
	return nil, false
}

// checkEncoding finds bytes that were not UTF-8, which would change a value silently.
func (d *decoder) checkEncoding(tokens token.Tokens) bool {
	for _, t := range tokens {
		if t.Type != token.CommentType && strings.ContainsRune(t.Value, utf8.RuneError) {
			d.reportAt(d.placeOfToken(t),
				errors.New("this value holds a character that is not UTF-8; save the file as UTF-8"))
			return false
		}
	}
	return true
}

func (d *decoder) checkComplexity(tokens token.Tokens) bool {
	count, keyBytes := 0, 0
	for _, t := range tokens {
		switch t.Type {
		case token.CommentType:
			continue
		case token.SequenceEntryType, token.SequenceStartType:
			keyBytes += len("[0]")
		case token.MappingValueType:
			if t.Prev != nil {
				keyBytes += len(".") + len(t.Prev.Value)
			}
		default:
		}
		count++
		if count > maxTokens || keyBytes > maxKeyBytes {
			d.reportAt(d.placeOfToken(t), fmt.Errorf("the YAML is past the limit of %d keys, values and signs, or of "+
				"%d KB of keys", maxTokens, maxKeyBytes>>10))
			return false
		}
	}
	return true
}

func (d *decoder) placeOfToken(t *token.Token) place {
	return place{min(t.Position.Line, len(d.lines)), t.Position.Column}
}

// reportSyntax leaves out the parser's own excerpt, which could show a password.
func (d *decoder) reportSyntax(err error) {
	mistake, ok := errors.AsType[yaml.Error](err)
	if !ok || mistake.GetToken() == nil {
		d.report("", "this is not valid YAML: %s", yaml.FormatError(err, false, false))
		return
	}
	at := d.placeOfToken(mistake.GetToken())
	hint := `check the indentation, and put a value that holds ": " or starts with a symbol in quotes`
	switch upToFault := "\n" + strings.Join(d.lines[:min(at.line+1, len(d.lines))], "\n"); {
	case strings.Contains(upToFault, "\n\t"):
		hint = "indent with spaces, not tabs"
	case strings.Contains(upToFault, "\u00a0"):
		hint = "replace the no-break spaces, which come with text copied from a page, by plain ones"
	case strings.Contains(upToFault, "\n```"):
		hint = "remove the lines that start with ```"
	}
	d.reportAt(at, fmt.Errorf("this is not valid YAML: %s; %s", mistake.GetMessage(), hint))
}
