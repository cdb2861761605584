package jsonscan_test

import (
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sys/cpu"

	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/render"
	"lakehouse.example/ingest/internal/value/schema"
)

const runSchema = "s STRING, i INT, l BIGINT, d DOUBLE, m DECIMAL(6,2), b BOOLEAN, t TIMESTAMP, n TIMESTAMP_NTZ, " +
	"f FLOAT, a ARRAY<INT>"

// outcomes returns each line's row or error, and how many were taken in runs.
func outcomes(declared, wanted []schema.Field, text string, inRuns bool) (all []string, taken int) {
	scanner := newScanner(declared, wanted)
	columns := column.NewAll(wanted)
	rows := 0
	note := func(count int) {
		for range count {
			all = append(all, string(render.AppendJSONRow(nil, wanted, columns, rows)))
			rows++
		}
	}
	for lines := paddedLines([]byte(text + "\n")); len(lines) > 0; lines = lines[1:] {
		if inRuns {
			count := scanner.AppendRun(columns, rows, lines)
			note(count)
			lines, taken = lines[count:], taken+count
			if len(lines) == 0 {
				break
			}
		}
		if err := scanner.Append(columns, rows, lines[0]); err != nil {
			all = append(all, err.Error())
		} else {
			note(1)
		}
	}
	if slices.ContainsFunc(columns, func(v *column.Vector) bool { return v.Len != rows }) {
		all = append(all, "the columns are uneven")
	}
	return all, taken
}

func wantRunsToAgree(t *testing.T, declared, wanted []schema.Field, text string) (taken int) {
	t.Helper()
	want, _ := outcomes(declared, wanted, text, false)
	got, taken := outcomes(declared, wanted, text, true)
	if !slices.Equal(want, got) {
		t.Fatalf("(-one by one +in runs):\n%s", cmp.Diff(want, got))
	}
	return taken
}

var (
	usualValues = map[string][]string{
		"s": {
			`""`, `"a"`, `"é"`, `"a\"\\"`, `"\u00e9\n"`, `"` + strings.Repeat("x", 31) + `"`,
			`"` + strings.Repeat("x", 32) + `"`, `"` + strings.Repeat("日本", 20) + `"`,
		},
		"i": {"0", "7", "-12", "12345678", "2147483647"},
		"l": {"123456789", "-9223372036854775808", "999999999999999999"},
		"d": {"0.0", "-0", "0.1", "1234.567", "12345.678", "0.1234567890123456789"},
		"m": {"0.05", "9999.99", "-1.5", "12", "1.005"},
		"b": {"true", "false"},
		"t": {`"2024-03-09T10:00:00.123Z"`, `"2024-03-09 10:00:00"`, `"2024-03-09T10:00:00.1+01:00"`, "1709978400"},
		"n": {`"2024-03-09T10:00:00.123Z"`, `"2024-03-09T10:00:00"`},
		"f": {"0.1"}, "a": {"null"}, "S": {`"loose"`}, "other": {`"ü\t"`, "-1.25", "false"},
		"a key that is longer than one vector": {"1"},
	}
	oddValues = []string{
		"null", "true", `"true"`, `"12"`, `""`, " 1", "1 ", "01", "-", "-01", "1.", ".5", "1.5.5", "1e3", "2147483648",
		"10000", "nul", "falsy", "truee", "NaN", "|rue",
		"[1]", `{"s":1}`, "", `"`, `"\"`, `"\`, `"\x"`, `"\u12"`, "\"\xff\"", "\"\xc3\"", "\"é\t\"", "'a'",
		`"2024-03-09T10:00:00.12xZ"`, strings.Repeat("1", 40),
	}
)

func randomRecords(random *rand.Rand, count int) string {
	pick := func(from []string) string { return from[random.IntN(len(from))] }
	keys := []string{"s", "i", "l", "other", "d", "m", "b", "t", "n", "f", "a"}
	colon := pick([]string{":", ": "})
	records := make([]string, count)
	for i := range records {
		var members []string
		for _, key := range keys {
			switch random.IntN(60) {
			case 0, 1, 2:
				continue
			case 3:
				key = pick(append([]string{"S", "a key that is longer than one vector"}, keys...))
			}
			value := pick(usualValues[key])
			if random.IntN(60) == 0 {
				value = pick(oddValues)
			}
			members = slices.Insert(members, max(len(members)-random.IntN(12)/10*random.IntN(9), 0),
				`"`+key+`"`+colon+value)
		}
		records[i] = "{" + strings.Join(members, ",") + "}"
		switch cut := random.IntN(len(records[i])); random.IntN(60) {
		case 0:
			records[i] = records[i][:cut]
		case 1:
			records[i] = records[i][cut:]
		case 2:
			records[i] += pick([]string{" ", "}", records[i]})
		}
	}
	return strings.Join(records, "\n")
}

func TestRunsAgreeWithRecordsTakenOneByOne(t *testing.T) {
	const trials, records = 60, 300
	random, taken := rand.New(rand.NewPCG(1, 2)), 0
	for trial := range trials {
		declared := parseSchema(t, runSchema)
		declared[random.IntN(len(declared)-1)].NotNull = trial%3 == 0
		wanted := slices.DeleteFunc(slices.Clone(declared), func(schema.Field) bool { return random.IntN(4) < trial%4 })
		taken += wantRunsToAgree(t, declared, wanted, randomRecords(random, records))
	}
	if runtime.GOARCH == "amd64" && cpu.X86.HasAVX2 && taken < trials*records/2 {
		t.Errorf("only %d of %d records were taken in runs", taken, trials*records)
	}
}

func FuzzRunsAgainstAppend(f *testing.F) {
	random := rand.New(rand.NewPCG(1, 2))
	fields := parseSchema(f, runSchema)
	for range 10 {
		f.Add(randomRecords(random, 2))
	}
	f.Fuzz(func(t *testing.T, text string) {
		// The first copy teaches the scanner its keys.
		wantRunsToAgree(t, fields, fields, text+"\n"+text)
		wantRunsToAgree(t, fields, nil, text+"\n"+text)
	})
}
