package database

import (
	"strings"
	"testing"

	"lakehouse.example/ingest/internal/spec"
)

func TestSplitName(t *testing.T) {
	for setting, want := range map[string][2]string{
		"sales":            {"", "sales"},
		"Shop.Daily Sales": {"Shop", "Daily Sales"},
		`"v1.2"`:           {"", "v1.2"},
		"`a``b`.`c.d`":     {"a`b", "c.d"},
		`"say ""hi""".x`:   {`say "hi"`, "x"},
		`"one" and "two"`:  {"", `"one" and "two"`},
	} {
		if schemaName, name, err := SplitName(setting); err != nil || [2]string{schemaName, name} != want {
			t.Errorf("%s gives %q, %q, %v; want %q", setting, schemaName, name, err, want)
		}
	}
	for _, setting := range []string{"", "a.b.c", "a.", ".a", MarksTable, "shop." + MarksTable} {
		if _, _, err := SplitName(setting); err == nil {
			t.Errorf("%q is accepted", setting)
		}
	}
}

func FuzzQuotedNamesComeBack(f *testing.F) {
	f.Add("shop", `a"."b`)
	f.Add(`"`, "`.`")
	f.Fuzz(func(t *testing.T, schemaName, name string) {
		if schemaName == "" || name == "" || name == MarksTable {
			return
		}
		quote := func(part string) string { return `"` + strings.ReplaceAll(part, `"`, `""`) + `"` }
		for setting, wantSchema := range map[string]string{
			quote(name): "", quote(schemaName) + "." + quote(name): schemaName,
		} {
			gotSchema, got, err := SplitName(setting)
			if err != nil || gotSchema != wantSchema || got != name {
				t.Errorf("%s gives %q, %q, %v", setting, gotSchema, got, err)
			}
		}
	})
}

func TestCleanURL(t *testing.T) {
	for setting, want := range map[spec.Secret]string{
		" jdbc:mysql://db/shop?password=a@b\n":   "mysql://db/shop?password=a@b",
		"postgres://me:a@b@db:5432/shop":         "postgres://me:a%40b@db:5432/shop",
		"postgres://me@[::1]:5432,db2:5433/shop": "postgres://me@[::1]:5432,db2:5433/shop",
		"postgres:///shop?host=/run/postgresql":  "postgres:///shop?host=/run/postgresql",
		"host=db password=a/b@c":                 "host=db password=a/b@c",
	} {
		if got, err := CleanURL(setting); err != nil || got != want {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	}
}

func TestCleanURLRefusesAPasswordInThePlaceOfAHost(t *testing.T) {
	for _, setting := range []string{
		"mysql://me:hunter2db:3306/shop", "mysql://me:hunter2/shop", "mysql://me:12/hunter2@db/shop",
		"mysql://me:12?hunter2@db/shop",
		"postgres://me:12#hunter2@db/shop", "postgres://db:5432@me:hunter2/shop",
	} {
		if _, err := CleanURL(spec.Secret(setting)); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s gives %v", setting, err)
		}
	}
}
