package words

import (
	"testing"
	"time"
)

func TestWords(t *testing.T) {
	for want, got := range map[string]string{
		"1 row": Count(1, "row"), "1,200 rows": Count(1200, "row"), "0 batches": Count(0, "batch"),
		"1.5 MB": Size(3 << 19), "12 B": Size(12),
		"90 seconds": Duration(90 * time.Second), "1 day": Duration(24 * time.Hour), "0 seconds": Duration(0),
		"3 hours": About(170 * time.Minute), "100 minutes": About(100 * time.Minute),
		"0 milliseconds": About(-time.Second),
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
