package datetime

import (
	"strings"
	"testing"
	"time"
)

func instant(t testing.TB, text string) int64 {
	t.Helper()
	parsed, err := time.Parse(time.RFC3339Nano, text)
	if err != nil {
		t.Fatal(err)
	}
	return parsed.UnixMicro()
}

func zoneNamed(t testing.TB, name string) *time.Location {
	t.Helper()
	zone, err := LoadZone(name)
	if err != nil {
		t.Fatal(err)
	}
	return zone
}

// show prints the result of reading a time, or nothing if that failed.
func show(micros int64, ok bool) string {
	if !ok {
		return ""
	}
	return time.UnixMicro(micros).UTC().Format(time.RFC3339Nano)
}

func TestParseTimestamp(t *testing.T) {
	berlin := zoneNamed(t, "Europe/Berlin")
	for text, want := range map[string]string{
		"2024":                               "2023-12-31T23:00:00Z",
		" 2024-7-1\n":                        "2024-06-30T22:00:00Z",
		"2024-07-01T01:02:03.123456789Z":     "2024-07-01T01:02:03.123456Z",
		"2024-07-01 12:00:00 +05:30":         "2024-07-01T06:30:00Z",
		"2024-07-01 12:00:00 Asia/Kathmandu": "2024-07-01T06:15:00Z",
		"2024-03-31 02:30:00":                "2024-03-31T01:30:00Z", // The clocks skip it.
		"2024-10-27 02:30:00":                "2024-10-27T00:30:00Z", // The clocks read it twice.
		"2023-02-29":                         "",
		"2024-07-01 24:00:00":                "",
		"01/07/2024":                         "",
		"12:00:00":                           "",
		"300000-01-01":                       "",
		"2024-07-01 12:00:00 Local":          "",
	} {
		if got := show(ParseTimestamp([]byte(text), berlin)); got != want {
			t.Errorf("%q is %q, want %q", text, got, want)
		}
	}
}

func TestZones(t *testing.T) {
	winter := instant(t, "2024-01-15T00:00:00Z")
	for name, minutes := range map[string]int64{
		"UTC": 0, "Z": 0, "-8": -480, "+0530": 330, "GMT+1": 60, "PST": -480, "Australia/Lord_Howe": 660,
	} {
		if got := Offset(winter, zoneNamed(t, name)) / MicrosPerMinute; got != minutes {
			t.Errorf("%s is %d minutes ahead, want %d", name, got, minutes)
		}
	}
	for _, name := range []string{"", "utc", "Local", "+19:00", "+01:60", "Mars/Base", "Europe/../UTC"} {
		if _, err := LoadZone(name); err == nil {
			t.Errorf("%q is taken for a zone", name)
		}
	}
}

func TestAddMonthsKeepsWithinTheMonth(t *testing.T) {
	start, _ := MakeDate(2024, 1, 31)
	for months, want := range map[int64]string{
		1: "2024-02-29", 13: "2025-02-28", -2: "2023-11-30", -24300: "-0001-01-31",
	} {
		if got := string(AppendDate(nil, AddMonths(start, months))); got != want {
			t.Errorf("%d months on is %s, want %s", months, got, want)
		}
	}
}

// A group of date_trunc is closed at EndOf, so no later time may belong to it.
func TestEndOfIsWhereTruncateChanges(t *testing.T) {
	for name, change := range map[string][]string{
		"Europe/Berlin":       {"2024-03-31T01:00:00Z", "2024-10-27T01:00:00Z"},
		"America/Sao_Paulo":   {"2018-11-04T03:00:00Z", "2018-02-18T02:00:00Z"},
		"Australia/Lord_Howe": {"2024-04-06T15:00:00Z", "2024-10-05T15:30:00Z"},
		"UTC":                 {"1970-01-01T00:00:00Z"},
	} {
		zone := zoneNamed(t, name)
		for _, text := range change {
			for quarter := int64(-100); quarter <= 100; quarter++ {
				at := instant(t, text) + quarter*15*MicrosPerMinute + 1
				for unit := Second; unit <= Year; unit++ {
					start := Truncate(at, unit, zone)
					end := EndOf(at, unit, zone)
					if end <= at || Truncate(end-1, unit, zone) != start || Truncate(end, unit, zone) == start {
						t.Fatalf("in %s, unit %d of %s runs from %s to %s",
							name, unit, show(at, true), show(start, true), show(end, true))
					}
				}
			}
		}
	}
}

var printed = map[string]string{
	"yyyy-MM-dd HH:mm:ss.SSS":  "2024-03-09 16:05:07.012",
	"EEE d MMM yy, h:mm a XXX": "Sat 9 Mar 24, 4:05 PM -08:00",
	"EEEE MMMM QQQ D G":        "Saturday March Q1 69 AD",
	"yyyyMMdd'T'HHmmssZ":       "20240309T160507-0800",
	"VV O SSSSSS":              "America/Los_Angeles GMT-8 012345",
	"h 'o''clock'[ a] yyyy年M月": "4 o'clock PM 2024年3月",
}

func compile(t testing.TB, text string) *Pattern {
	t.Helper()
	pattern, err := CompilePattern(text)
	if err != nil {
		t.Fatal(err)
	}
	return pattern
}

func TestPatternsPrint(t *testing.T) {
	for pattern, want := range printed {
		got := compile(t, pattern).Append(nil, instant(t, "2024-03-10T00:05:07.012345Z"),
			zoneNamed(t, "America/Los_Angeles"))
		if string(got) != want {
			t.Errorf("%s prints %q, want %q", pattern, got, want)
		}
	}
}

func TestPatternsRead(t *testing.T) {
	for _, c := range [][3]string{
		{"yyyyMMddHHmmss", "20240310102030", "2024-03-10T10:20:30Z"},
		{"dd/MMM/yyyy:HH:mm:ss Z", "10/mar/2024:10:00:00 +0100", "2024-03-10T09:00:00Z"},
		{"M/d/yy h:mm a", "3/9/99 12:05 AM", "2099-03-09T00:05:00Z"},
		{"yyyy-MM-dd[ HH:mm[:ss]]", "2024-03-10 07:08", "2024-03-10T07:08:00Z"},
		{"yyyy-DDD", "2024-366", "2024-12-31T00:00:00Z"},
		{"ss.SSSSSS", "01.5", "1970-01-01T00:00:01.5Z"},
		{"yyyy-DDD", "2023-366", ""},
		{"yyyy-MM-dd", "2024-3-10", ""},
		{"yyyy-MM-dd", "2024-03-10 ", ""},
		{"HH a", "13 AM", ""},
	} {
		if got := show(compile(t, c[0]).Parse([]byte(c[1]), time.UTC)); got != c[2] {
			t.Errorf("%s reads %q as %q, want %q", c[0], c[1], got, c[2])
		}
	}
}

func TestBadPatternsSayWhy(t *testing.T) {
	for pattern, want := range map[string]string{
		"YYYY-MM-dd": "use y", "yyyy-MM-ddTHH": "single quotes", "ww": "weekofyear", "ddd": "use dd",
		"'open": "not closed", "]": "closes nothing",
		strings.Repeat("[", 100_000): "nested",
	} {
		_, err := CompilePattern(pattern)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.20s: %.200v, want %q", pattern, err, want)
		}
	}
}

// FuzzPattern checks that printing only appends, and that any time that is read survives a cast to text and back.
func FuzzPattern(f *testing.F) {
	for pattern, text := range printed {
		f.Add(pattern, text, int64(1710029107012345))
	}
	f.Add("y G D z xxxxx", "44 BC 75 PST +01:02:03", int64(-1<<63))
	zone := zoneNamed(f, "America/Sao_Paulo")
	f.Fuzz(func(t *testing.T, written, text string, micros int64) {
		pattern, err := CompilePattern(written)
		if err != nil {
			return
		}
		own, kept := strings.CutPrefix(string(pattern.Append([]byte("before"), micros, zone)), "before")
		if !kept {
			t.Errorf("%q overwrote the text before it: %q", written, own)
		}
		for _, text := range []string{text, own} {
			if read, ok := pattern.Parse([]byte(text), zone); ok {
				cast := AppendTimestamp(nil, read, time.UTC)
				again, ok := ParseTimestamp(cast, time.UTC)
				if !ok || again != read {
					t.Errorf("%q reads %q as %d, but %s is %d", written, text, read, cast, again)
				}
			}
		}
	})
}
