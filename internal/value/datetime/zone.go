package datetime

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // Containers often have no zone files.
)

// shortIDs are the three-letter names that Java keeps for old programs.
var shortIDs = map[string]string{
	"ACT": "Australia/Darwin", "AET": "Australia/Sydney", "AGT": "America/Argentina/Buenos_Aires",
	"ART": "Africa/Cairo", "AST": "America/Anchorage", "BET": "America/Sao_Paulo", "BST": "Asia/Dhaka",
	"CAT": "Africa/Harare", "CNT": "America/St_Johns", "CST": "America/Chicago", "CTT": "Asia/Shanghai",
	//nolint:misspell // Java's id for Paris.
	"EAT": "Africa/Addis_Ababa", "ECT": "Europe/Paris", "IET": "America/Indiana/Indianapolis",
	"IST": "Asia/Kolkata", "JST": "Asia/Tokyo", "MIT": "Pacific/Apia", "NET": "Asia/Yerevan",
	"NST": "Pacific/Auckland", "PLT": "Asia/Karachi", "PNT": "America/Phoenix", "PRT": "America/Puerto_Rico",
	"PST": "America/Los_Angeles", "SST": "Pacific/Guadalcanal", "VST": "Asia/Ho_Chi_Minh",
	"EST": "-05:00", "MST": "-07:00", "HST": "-10:00",
}

var (
	offsetID = regexp.MustCompile(`^(UTC|GMT|UT)?([+-])(?:(\d\d?)(?::(\d\d?)|:(\d\d):(\d\d))?|(\d\d)(\d\d)(\d\d)?)$`)
	regionID = regexp.MustCompile(`^[A-Z][\w+-]+(/[\w+-]+)*$`)
)

const largestOffset = 18 * 60 * 60

// zones keeps what has been loaded, since rows may name their own zones.
var zones = struct {
	sync.RWMutex
	byName map[string]*time.Location
}{byName: map[string]*time.Location{"UTC": time.UTC}}

// LoadZone returns the zone with one of Java's ids: Europe/Berlin, UTC, +02:00, GMT-8 or PST.
func LoadZone(name string) (*time.Location, error) {
	if zone, ok := LookupZone([]byte(name)); ok {
		return zone, nil
	}
	return nil, fmt.Errorf("unknown time zone %q; use a region such as Europe/Berlin, or an offset such as +02:00",
		name)
}

// LookupZone is LoadZone for use in row loops.
func LookupZone(name []byte) (*time.Location, bool) {
	zones.RLock()
	zone := zones.byName[string(name)]
	zones.RUnlock()
	if zone != nil {
		return zone, true
	}
	zone = loadZone(string(name))
	if zone == nil {
		return nil, false
	}
	const mostKept = 4096
	zones.Lock()
	defer zones.Unlock()
	if len(zones.byName) < mostKept {
		zones.byName[string(name)] = zone
	}
	return zone, true
}

func loadZone(name string) *time.Location {
	if long, ok := shortIDs[name]; ok {
		name = long
	}
	if name == "Z" || name == "UT" {
		return time.FixedZone(name, 0)
	}
	if parts := offsetID.FindStringSubmatch(name); parts != nil {
		return fixedZone(parts[1], parts[2], parts[3]+parts[7], parts[4]+parts[5]+parts[8], parts[6]+parts[9])
	}
	if name == "Local" || !regionID.MatchString(name) {
		return nil
	}
	zone, err := time.LoadLocation(name)
	if err != nil {
		return nil
	}
	return zone
}

func fixedZone(prefix, sign string, fields ...string) *time.Location {
	offset := 0
	for _, field := range fields {
		value, _ := strconv.Atoi(field) // An absent field is zero.
		if value > 59 {
			return nil
		}
		offset = offset*60 + value
	}
	if offset > largestOffset {
		return nil
	}
	if sign == "-" {
		offset = -offset
	}
	id := string(appendOffset(nil, offset, offsetStyles[5], "Z"))
	if prefix != "" {
		id = prefix + strings.TrimSuffix(id, "Z")
	}
	return time.FixedZone(id, offset)
}

// Offset returns how many microseconds the zone's clocks are ahead of UTC at an instant.
func Offset(micros int64, zone *time.Location) int64 {
	if zone == time.UTC {
		return 0
	}
	return offsetAtSecond(FloorDiv(micros, MicrosPerSecond), zone)
}

func offsetAtSecond(second int64, zone *time.Location) int64 {
	_, offset := time.Unix(second, 0).In(zone).Zone()
	return int64(offset) * MicrosPerSecond
}

// offsetsAround returns the offsets a day before and a day after, which differ near a clock change.
func offsetsAround(local int64, zone *time.Location) (before, after int64) {
	second := local / MicrosPerSecond
	return offsetAtSecond(second-secondsPerDay, zone), offsetAtSecond(second+secondsPerDay, zone)
}

// ToLocal returns what the zone's clocks read at an instant.
func ToLocal(micros int64, zone *time.Location) int64 { return micros + Offset(micros, zone) }

// Split returns the date in the zone at an instant, and the microseconds on its clocks since midnight.
func Split(micros int64, zone *time.Location) (days, clock int64) {
	clock = FloorMod(micros, MicrosPerDay) + Offset(micros, zone)
	return FloorDiv(micros, MicrosPerDay) + FloorDiv(clock, MicrosPerDay), FloorMod(clock, MicrosPerDay)
}

// FromLocal returns the instant at which the zone's clocks read local. As in Java, a reading that
// comes twice is the earlier one, and one that is skipped moves later by the length of the gap.
func FromLocal(local int64, zone *time.Location) int64 {
	if zone == time.UTC {
		return local
	}
	before, after := offsetsAround(local, zone)
	if before != after && Offset(local-before, zone) != before && Offset(local-after, zone) == after {
		return local - after
	}
	return local - before
}

// FromLocalNear is FromLocal, but settles a reading that comes twice by the offset at another instant.
func FromLocalNear(local, instant int64, zone *time.Location) int64 {
	offset := Offset(instant, zone)
	if Offset(local-offset, zone) == offset {
		return local - offset
	}
	return FromLocal(local, zone)
}

// Instant is FromLocal for a date and a time of day, if a timestamp can hold the result.
func Instant(days, clock int64, zone *time.Location) (micros int64, ok bool) {
	local, ok := Combine(days, clock)
	if !ok || zone == time.UTC {
		return local, ok
	}
	return Combine(days, clock+FromLocal(local, zone)-local)
}
