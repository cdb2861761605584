package plan

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"lakehouse.example/ingest/internal/query/sql"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
)

// State outlives two kinds of edit to what it holds: a change of letter case in a name, and a wider numeric type.

// Fit says how a step reads the state that an earlier form of it stored. The zero Fit reads it as it is.
type Fit struct {
	// Keys follow the step's keys. It is nil if the stored keys have the same bytes.
	Keys []StoredKey
	// Renamed gives the stored name of each column or aggregate that now has another name or type.
	Renamed map[string]string
}

// StoredKey is where a key stood among the stored ones, and its type then if that was narrower.
type StoredKey struct {
	Index    int
	Narrower *schema.Type
}

// IsExact reports whether the stored files have the form that the step writes.
func (f Fit) IsExact() bool { return f.Keys == nil && len(f.Renamed) == 0 }

// FitTo lists why state with the schema old cannot serve s. Removing an aggregate or adding one is no reason.
func (s StateSchema) FitTo(old StateSchema) (Fit, []string) {
	if isSignedKind(s.Kind) {
		return Fit{}, s.fitSigned(old)
	}
	f := fitting{Fit: Fit{Renamed: map[string]string{}}}
	if !slices.ContainsFunc(s.Sources, func(id int) bool { return slices.Contains(old.Sources, id) }) {
		f.differences = append(f.differences, stepNames[s.Kind]+" now reads another source")
	}
	f.fitKeys(keyNames[s.Kind], old.Keys, s.Keys, s.Kind != KindJoin)
	f.compare("the window", old.Window, s.Window)
	f.compare("output_mode", old.Mode, s.Mode)
	f.compare(stepNames[s.Kind], old.Rule, s.Rule)
	if len(f.differences) == 0 {
		f.compare("the event time that closes groups", old.ClosedBy, s.ClosedBy)
	}
	f.fitAggregates(old.Aggregates, s.Aggregates)
	f.fitColumns(stepNames[s.Kind], old.Columns, s.Columns)
	return f.Fit, f.differences
}

var (
	stepNames = map[string]string{
		KindAggregate: "the aggregate", KindDedupe: "dedupe", KindJoin: "the join", KindOver: "the window function",
	}
	keyNames = map[string]string{
		KindAggregate: "the grouping keys", KindDedupe: "the dedupe keys", KindJoin: "the join's keys",
		KindOver: "PARTITION BY",
	}
)

func stepName(kind string) string { return cmp.Or(stepNames[kind], signedNames[kind]) }

// Added describes a step that the query did not have before.
func (s StateSchema) Added() string {
	return s.presence("the query now has %s that it did not have", false)
}

// Removed is the opposite of Added.
func (s StateSchema) Removed() string { return s.presence("the query had %s, and now has none", true) }

func (s StateSchema) presence(format string, isRemoved bool) string {
	keys := strings.Join(s.Keys, ", ")
	switch {
	case s.Kind == KindDedupe && isRemoved:
		return change(keyNames[s.Kind], keys, "")
	case s.Kind == KindDedupe:
		return change(keyNames[s.Kind], "", keys)
	case s.Kind == KindAggregate:
		return fmt.Sprintf(format, "an aggregate")
	default:
		return fmt.Sprintf(format, strings.Replace(stepName(s.Kind), "the", "a", 1))
	}
}

func change(what, before, after string) string {
	return fmt.Sprintf("%s changed from %s to %s", what, cmp.Or(before, "none"), cmp.Or(after, "none"))
}

type fitting struct {
	Fit
	differences []string
}

func (f *fitting) compare(what, before, after string) {
	if before != after && essence(before) != essence(after) {
		f.differences = append(f.differences, change(what, before, after))
	}
}

const numericType = `(?i:tinyint|smallint|int|bigint|float|double|decimal\(\d+, ?\d+\))`

var (
	numericKey    = regexp.MustCompile(` (` + numericType + `)( in \S+)?$`)
	numericTarget = regexp.MustCompile(` as ` + numericType + `$`)
	typedNumber   = regexp.MustCompile(`\b(\d+(?:\.\d*[1-9])?)(?:\.?0*)?(?:bd|[ysldf])?\b`)
	quotedOrPlain = regexp.MustCompile(`(?s)'(?:[^'\\]|\\.)*'|[^']+|'`)
)

// splitKey takes the numeric type, if it has one, off a key of a StateSchema.
func splitKey(key string) (rest, typeName string) {
	found := numericKey.FindStringSubmatch(key)
	if found == nil {
		return essence(key), ""
	}
	return essence(strings.TrimSuffix(key, found[0]) + found[2]), found[1]
}

func (f *fitting) fitKeys(what string, old, keys []string, mayMove bool) {
	if slices.Equal(old, keys) {
		return
	}
	indexes := map[string][]int{}
	for i, key := range old {
		rest, _ := splitKey(key)
		indexes[rest] = append(indexes[rest], i)
	}
	for i, key := range keys {
		rest, typeName := splitKey(key)
		if len(indexes[rest]) == 0 || !mayMove && indexes[rest][0] != i {
			break
		}
		stored := StoredKey{Index: indexes[rest][0]}
		indexes[rest] = indexes[rest][1:]
		_, oldType := splitKey(old[stored.Index])
		if oldType != typeName {
			if !widens(oldType, typeName) {
				break
			}
			stored.Narrower = new(parseType(oldType))
		}
		f.Keys = append(f.Keys, stored)
	}
	if len(f.Keys) != len(keys) || len(old) != len(keys) {
		f.differences = append(f.differences, change(what, strings.Join(old, ", "), strings.Join(keys, ", ")))
	}
}

func (f *fitting) fitAggregates(old, aggregates []AggregateState) {
	gone := without(old, aggregates)
	for _, added := range without(aggregates, old) {
		same := slices.IndexFunc(gone, func(a AggregateState) bool { return essence(a.Call) == essence(added.Call) })
		switch {
		case same < 0:
			f.checkOutputs(gone, added)
		case widens(gone[same].State, added.State):
			f.Renamed[added.Column()] = gone[same].Column()
		default:
			f.differences = append(f.differences, fmt.Sprintf("the type of the values in %s changed", added.Call))
		}
	}
	for _, now := range aggregates {
		hashesOthers := func(a AggregateState) bool {
			return a.Hashes != "" && a.Hashes != now.Hashes && essence(a.Call) == essence(now.Call)
		}
		if now.Hashes != "" && slices.ContainsFunc(old, hashesOthers) {
			f.differences = append(f.differences, fmt.Sprintf("the type of the values in %s changed, "+
				"and it has only their hashes; cast them back inside the call", now.Call))
		}
	}
}

// checkOutputs refuses a new aggregate under the name of an old one.
func (f *fitting) checkOutputs(gone []AggregateState, added AggregateState) {
	for _, removed := range gone {
		wasFed := func(name string) bool { return slices.Contains(removed.Outputs, name) }
		shared := slices.IndexFunc(added.Outputs, wasFed)
		if shared >= 0 {
			f.compare("the aggregate behind "+added.Outputs[shared], removed.Call, added.Call)
		}
	}
}

func without(all, others []AggregateState) []AggregateState {
	known := map[string]bool{}
	for _, other := range others {
		known[other.Column()] = true
	}
	return slices.DeleteFunc(slices.Clone(all), func(a AggregateState) bool { return known[a.Column()] })
}

func (f *fitting) fitColumns(step string, old, columns []KeptColumn) {
	stored := map[string]KeptColumn{}
	for _, c := range old {
		stored[essence(c.Name)] = c
	}
	for _, c := range old {
		stored[c.Name] = c
	}
	for _, c := range columns {
		was, found := stored[c.Name]
		if !found {
			was, found = stored[essence(c.Name)]
		}
		switch {
		case !found:
			f.differences = append(f.differences,
				fmt.Sprintf("the query now needs %s after %s, which has not kept it", c.Name, step))
		case was == c:
		case widens(was.Type, c.Type):
			f.Renamed[c.Name] = was.Name
		default:
			f.differences = append(f.differences, change("the type of "+c.Name, was.Type, c.Type))
		}
	}
}

// parseType gives VOID for what is no type.
func parseType(name string) schema.Type {
	fields, err := sql.ParseSchema("x " + name)
	if err != nil || len(fields) != 1 {
		return schema.Of(schema.Null)
	}
	return fields[0].Type
}

func widens(from, to string) bool {
	narrow := parseType(from)
	return strings.EqualFold(from, to) || narrow.Kind != schema.Null && typeWidens(narrow, parseType(to))
}

// typeWidens keeps to one family, since 1 and 1.0 are not one key and do not sum alike.
func typeWidens(from, to schema.Type) bool {
	if from.Kind.IsNested() {
		fits := func(a, b schema.Field) bool { return strings.EqualFold(a.Name, b.Name) && typeWidens(a.Type, b.Type) }
		return from.Kind == to.Kind && slices.EqualFunc(from.Fields, to.Fields, fits)
	}
	isSameFamily := from.Kind == to.Kind || from.Kind.IsIntegral() && to.Kind.IsIntegral() ||
		from.Kind == schema.Float && to.Kind == schema.Double
	// The state of an exact sum has all 38 digits at any scale, and more beside them.
	isSum := from.Kind == schema.Decimal && to.Kind == schema.Decimal &&
		from.Precision == schema.MaxPrecision && to.Precision == schema.MaxPrecision && to.Scale >= from.Scale
	return isSum || isSameFamily && column.CanWiden(from, to)
}

// essence returns SQL without what the two edits change: letter case, casts to numbers, and the types of numbers.
func essence(text string) string {
	var out []byte
	var opened []int
	for _, part := range quotedOrPlain.FindAllString(text, -1) {
		if part[0] == '\'' {
			out = append(out, part...)
			continue
		}
		for _, c := range []byte(typedNumber.ReplaceAllString(strings.ToLower(part), "$1")) {
			switch last := len(opened) - 1; {
			case c == '(':
				opened, out = append(opened, len(out)), append(out, c)
			case c == ')' && last >= 0:
				opened, out = opened[:last], closeCall(out, opened[last])
			default:
				out = append(out, c)
			}
		}
	}
	return string(out)
}

// closeCall ends the parenthesis that opens at text[open], and unwraps it if it is a cast to a number.
func closeCall(text []byte, open int) []byte {
	name := open - len("cast")
	isCast := name >= 0 && string(text[name:open]) == "cast" && (name == 0 || text[name-1] != '_')
	if !isCast {
		return append(text, ')')
	}
	inside := text[open+1:]
	target := numericTarget.FindIndex(inside)
	if target == nil {
		return append(text, ')')
	}
	return append(text[:name], inside[:target[0]]...)
}
