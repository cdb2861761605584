package spark

import (
	"context"
	"maps"
	"slices"
)

// defineTables writes the function that gives a session the job's lookups and functions.
func (g *generator) defineTables(ctx context.Context) {
	b := body{`"""Give a session the job's functions and lookups."""`}
	defined := map[string]bool{}
	for _, name := range slices.Sorted(maps.Keys(g.Job.Functions)) {
		g.addFunction(&b, name, defined)
	}
	for _, name := range slices.Sorted(maps.Keys(g.Job.Lookups)) {
		b.add("%s(spark).createOrReplaceTempView(%s)", g.defineLookup(ctx, name), literal(quoted(name)))
	}
	g.define("define_tables(spark: SparkSession) -> None", b)
}

// addFunction first adds those that the function calls.
func (g *generator) addFunction(b *body, name string, defined map[string]bool) {
	if defined[name] {
		return
	}
	defined[name] = true
	f := g.Job.Functions[name]
	if f.Python != "" {
		g.note("Spark's workers need pyarrow, and any module that a Python function imports. " +
			"A function may be called more than once for a row, and an error in it stops the job.")
		vectorized := code("False")
		if f.Vectorized {
			vectorized = "True"
		}
		declared := literals([]string{name, f.Name.Module + ":" + f.Name.Function, f.Params, f.Returns})
		arguments := slices.Concat([]code{"spark"}, declared, []code{vectorized})
		b.add("register_python%s", enclosed("(", arguments, ")", 1))
		return
	}
	for _, other := range slices.Sorted(maps.Keys(g.Job.Functions)) {
		if mentions(f.SQL, other) {
			g.addFunction(b, other, defined)
		}
	}
	head := "CREATE OR REPLACE TEMPORARY FUNCTION " + quoted(name) + "(" + f.Params + ")"
	if f.Returns != "" {
		head += " RETURNS " + f.Returns
	}
	b.add("spark.sql(%s + %s)", literal(head+" RETURN "), g.text("functions."+name+".sql"))
}
