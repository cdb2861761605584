package storagetest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"sync"
	"testing"

	"lakehouse.example/ingest/internal/storage"
)

// Contract checks what storage.Store promises, each part on an empty store of its own.
func Contract(t *testing.T, newStore func(*testing.T) storage.Store) {
	for name, part := range map[string]func(*testing.T, storage.Store){
		"reads": reads, "lists": lists, "races": races, "uploads": uploads,
	} {
		t.Run(name, func(t *testing.T) { part(t, newStore(t)) })
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func list(t *testing.T, store storage.Store, prefix, after string) []string {
	t.Helper()
	var names []string
	for object, err := range store.List(t.Context(), prefix, after) {
		check(t, err)
		names = append(names, object.Name)
	}
	return names
}

func reads(t *testing.T, store storage.Store) {
	ctx := t.Context()
	check(t, store.Put(ctx, "d/f", []byte("old")))
	check(t, store.Put(ctx, "d/f", []byte("0123456789")))
	for _, name := range []string{"missing", "d", "d/f/below"} {
		_, readErr := store.Read(ctx, name)
		_, statErr := store.Stat(ctx, name)
		if !errors.Is(readErr, fs.ErrNotExist) || !errors.Is(statErr, fs.ErrNotExist) {
			t.Errorf("%s: got %v and %v, want it missing", name, readErr, statErr)
		}
	}
	object, err := store.Stat(ctx, "d/f")
	if err != nil || object.Name != "d/f" || object.Size != 10 {
		t.Errorf("Stat = %v, %v", object, err)
	}
	for offset, want := range map[int64]string{0: "0123456789", 7: "789", 10: ""} {
		body, err := store.Open(ctx, "d/f", offset)
		check(t, err)
		if got, err := io.ReadAll(body); err != nil || string(got) != want {
			t.Errorf("from %d: %q, %v", offset, got, err)
		}
		body.Close()
		p := make([]byte, 4)
		n, err := storage.ReaderAt(ctx, store, "d/f").ReadAt(p, offset)
		if string(p[:n]) != want[:min(4, len(want))] || (n < 4) != errors.Is(err, io.EOF) {
			t.Errorf("at %d: %q, %v", offset, p[:n], err)
		}
	}
}

func lists(t *testing.T, store storage.Store) {
	names := []string{"a-b", "a.c", "a/b", "a/c/d", "a0", "p=50%25/x y+z", "q/é?#&"}
	if got := list(t, store, "", ""); got != nil {
		t.Errorf("a missing folder holds %q", got)
	}
	for _, name := range slices.Backward(names) {
		check(t, store.Put(t.Context(), name, nil))
	}
	for _, c := range []struct {
		prefix, after string
		want          []string
	}{
		{"", "", names}, {"a/", "", names[2:4]}, {"a", "a/b", names[3:5]},
		{"a/c", "", names[3:4]}, {"", "a/c/d", names[4:]}, {"a0/", "", nil},
	} {
		if got := list(t, store, c.prefix, c.after); !slices.Equal(got, c.want) {
			t.Errorf("List(%q, %q) = %q, want %q", c.prefix, c.after, got, c.want)
		}
	}
	check(t, store.Delete(t.Context(), append(names[1:], "missing")...))
	check(t, storage.ProbeConditionalWrites(t.Context(), store))
	if got := list(t, store, "", ""); !slices.Equal(got, names[:1]) {
		t.Errorf("left %q", got)
	}
}

func races(t *testing.T, store storage.Store) {
	for round := range 5 {
		name := fmt.Sprint("log/", round)
		errs := make([]error, 6)
		var writers sync.WaitGroup
		for i := range errs {
			writers.Go(func() { errs[i] = store.PutIfAbsent(t.Context(), name, []byte{byte(i)}) })
		}
		writers.Wait()
		data, err := store.Read(t.Context(), name)
		check(t, err)
		for i, err := range errs {
			won := i == int(data[0])
			if won && err != nil || !won && !errors.Is(err, fs.ErrExist) {
				t.Errorf("writer %d got %v, and the object is writer %d's", i, err, data[0])
			}
		}
	}
}

func uploads(t *testing.T, store storage.Store) {
	content := bytes.Repeat([]byte("0123456"), 1300_000)
	for _, name := range []string{"aborted", "committed"} {
		upload, err := store.Create(t.Context(), name)
		check(t, err)
		_, err = upload.Write(content)
		check(t, err)
		if got := list(t, store, "", ""); got != nil {
			t.Errorf("%q is visible before Commit", got)
		}
		if name == "committed" {
			check(t, upload.Commit())
		}
		upload.Abort()
	}
	if got, err := store.Read(t.Context(), "committed"); err != nil || !bytes.Equal(got, content) {
		t.Errorf("read %d bytes, %v", len(got), err)
	}
}
