// Package functions defines Spark's scalar functions and operators, in ANSI mode.
//
// Each is an expr.Function in the table at the top of its family's file, followed by the code that types and
// computes it. docs/functions.md is generated from those tables.
package functions

import (
	"slices"
	"sync"

	"lakehouse.example/ingest/internal/query/expr"
	"lakehouse.example/ingest/internal/query/javaregexp"
	"lakehouse.example/ingest/internal/value/datetime"
)

// family is a section of the manual.
type family struct {
	title     string
	functions []*expr.Function
}

func families() []family {
	return []family{
		{"Comparison and logic", logicFunctions()},
		{"Conditions and nulls", conditionFunctions()},
		{"Casts", castFunctions()},
		{"Arithmetic", arithmeticFunctions()},
		{"Mathematics", mathFunctions()},
		{"Bits", bitFunctions()},
		{"Chance", randomFunctions()},
		{"Strings", textFunctions()},
		{"Matching", matchFunctions()},
		{"Encoding and formatting", slices.Concat(encodingFunctions(), numberFormatFunctions())},
		{"Hashes and ciphers", slices.Concat(hashFunctions(), cipherFunctions())},
		{"Sketches and bitmaps", sketchFunctions()},
		{"URLs", urlFunctions()},
		{"Converting times", timeConversionFunctions()},
		{"Parts of times", timePartFunctions()},
		{"Calculating with times", slices.Concat(timeCalculationFunctions(), calendarIntervalFunctions())},
		{"Times of day", timeOfDayFunctions()},
		{"JSON and CSV", slices.Concat(jsonFunctions(), csvFunctions())},
		{"XML", xmlFunctions()},
		{"Avro and Protobuf", messageFunctions()},
		{"Variants", variantFunctions()},
		{"Arrays", arrayFunctions()},
		{"Structs and maps", mapFunctions()},
		{"Lambdas", lambdaFunctions()},
		{"Generators", generatorFunctions()},
	}
}

// Catalog returns every function and operator, to hand to an expr.Binder.
func Catalog() *expr.Catalog { return catalog() }

var catalog = sync.OnceValue(func() *expr.Catalog { return newCatalog(families()) })

func newCatalog(families []family) *expr.Catalog {
	var all []*expr.Function
	for _, family := range families {
		all = append(all, family.functions...)
	}
	textClasses := []expr.TextClass{
		{Name: "PATTERN", Check: checkWith(datetime.CompilePattern)},
		{Name: "REGEXP", Check: checkWith(javaregexp.Compile)},
		{Name: "CHARSET", Check: checkWith(loadCharset)},
		{Name: "ZONE", Check: checkWith(datetime.LoadZone)},
	}
	return expr.NewCatalog(all, textClasses, adviceFor)
}

// checkWith accepts the texts that parse does.
func checkWith[T any](parse func(text string) (T, error)) func(string) error {
	return func(text string) error {
		_, err := parse(text)
		return err
	}
}
