package expr_test

import (
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/schema"
)

func TestAResultIsAlwaysUTF8(t *testing.T) {
	// raw is 'ab', X'FF00', empty and null.
	s := newSample(0, 1, 2, 3)
	for text, want := range map[string]string{
		"CAST(raw AS STRING)":                           "ab; \uFFFD\x00; ; null",
		"concat('<', raw)":                              "<ab; <\uFFFD\x00; <; null",
		"substring(string(raw), 1, 1)":                  "a; \uFFFD; ; null",
		"CAST(array(raw) AS STRING)":                    "[ab]; [\uFFFD\x00]; []; [null]",
		"TRY_CAST(map(1, raw) AS MAP<INT,STRING>)":      "{1 -> ab}; {1 -> \uFFFD\x00}; {1 -> }; {1 -> null}",
		"transform(array(raw), r -> struct(string(r)))": "[{ab}]; [{\uFFFD\x00}]; [{}]; [{null}]",
		"string(unhex('61FFFE62'))":                     "a\uFFFD\uFFFDb",
		"string(unbase64('4oI='))":                      "\uFFFD",
		"string(substring(binary('é'), 1, 1))":          "\uFFFD",
		"array(string(X'C3'), string(X'A9'))":           "[\uFFFD, \uFFFD]",
		"url_decode('%FF%FEa%E2%82')":                   "\uFFFD\uFFFDa\uFFFD",
		`get_json_object('{"a": "\\ud800"}', '$.a')`:    "\uFFFD",
		"decode(raw, 'UTF-8')":                          "ab; [MALFORMED_CHARACTER_CODING]; ; null",
		// Within an expression the bytes stay.
		"is_valid_utf8(string(raw))":   "true; false; true; null",
		"hex(string(raw))":             "6162; FF00; ; null",
		"is_valid_utf8(string(X'FF'))": "false",
		"concat(string(X'C3'), X'A9')": "é",
	} {
		got := s.results(must(s.bind(text)))
		if got := strings.Join(slices.Compact(got), "; "); got != want {
			t.Errorf("%s gives %q, want %q", text, got, want)
		}
	}
	_, err := s.bind("named_struct(string(X'FF'), 1)")
	if err == nil || !strings.Contains(err.Error(), "must be UTF-8") {
		t.Errorf("a field's name: %v", err)
	}
}

// holdsOnlyUTF8 looks at each string by itself.
func holdsOnlyUTF8(v *column.Vector) bool {
	for row := range v.Len {
		if v.Type.Kind == schema.String && !v.IsNull(row) && !utf8.Valid(v.BytesAt(row)) {
			return false
		}
	}
	return !slices.ContainsFunc(v.Children, func(child *column.Vector) bool { return !holdsOnlyUTF8(child) })
}
