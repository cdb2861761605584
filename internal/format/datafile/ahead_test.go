package datafile_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"lakehouse.example/ingest/internal/storage"
	"lakehouse.example/ingest/internal/testkit/deltatest"
	"lakehouse.example/ingest/internal/testkit/storagetest"
	"lakehouse.example/ingest/table"
)

func TestSmallFilesOnS3AreFetchedSideBySideAndReadInOrder(t *testing.T) {
	server := storagetest.NewS3(t)
	bucket, err := storage.Open(t.Context(), server.Location(""))
	if err != nil {
		t.Fatal(err)
	}
	x := deltatest.New(t)
	x.Ctx = storagetest.Serve(t.Context(), bucket)
	x.Table, err = table.Open(x.Ctx, deltatest.Location, nil)
	x.Must(err)
	var want []string
	for n := range 20 {
		want = append(want, deltatest.Pair(fmt.Sprint(n), n))
		x.Append(want[n])
	}
	// No file is served until ten have been asked for.
	var asked atomic.Int64
	enough := make(chan struct{})
	server.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if strings.Contains(r.URL.Path, "/part-") {
			if asked.Add(1) == 10 {
				close(enough)
			}
			select {
			case <-enough:
			case <-r.Context().Done():
				t.Error("the files are fetched one at a time")
			}
		}
		next.ServeHTTP(w, r)
	})
	if got, err := x.Read(table.ScanOptions{}); !slices.Equal(got, want) {
		t.Errorf("%v, %v", got, err)
	}
}
