package job

import (
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"

	"lakehouse.example/ingest/internal/report/suggest"
	"lakehouse.example/ingest/internal/value/datetime"
)

// parseZone suggests a name from the zone files, since the zones in the binary cannot be listed.
func parseZone(name string, zoneFiles fs.FS) (*time.Location, error) {
	zone, err := datetime.LoadZone(name)
	if err == nil {
		return zone, nil
	}
	regions, _ := fs.Glob(zoneFiles, "[A-Z]*/*") // The pattern is valid.
	cities := make([]string, len(regions))
	for i, region := range regions {
		cities[i] = path.Base(region)
	}
	// Many names share their first part, so the city alone tells which is nearest.
	city, isNear := suggest.Nearest(strings.ReplaceAll(path.Base(name), " ", "_"), cities)
	if isNear && !strings.ContainsAny(name, "+-0123456789") {
		return nil, fmt.Errorf("unknown time zone %q; did you mean %q?", name, regions[slices.Index(cities, city)])
	}
	return nil, err
}
