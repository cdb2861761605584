package files

import (
	"context"
	"io"
	"path"

	"lakehouse.example/ingest/internal/format/decode"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/storage"
)

// Glimpse is what a path holds, for a caller that does not know its format.
type Glimpse struct {
	// Folder is set if the path is neither one file nor a glob.
	Folder bool
	// Extension is that of the most bytes, compression aside, and Mixed is set if there are others.
	Extension string
	Mixed     bool
	// Head is the uncompressed start of the first file with that extension. Whole is set if that is all of it.
	Head  []byte
	Whole bool
	// Folders are those of that file.
	Folders []decode.Folder
}

// Peek looks at the first files under a path.
func Peek(ctx context.Context, settings spec.Source) (Glimpse, error) {
	const mostFiles = 1000
	folder, err := openFolder(ctx, settings, false)
	if err != nil {
		return Glimpse{}, err
	}
	g, listed := Glimpse{Folder: folder.pattern == ""}, 0
	firsts, sizes := map[string]storage.Object{}, map[string]int64{}
	for object, err := range folder.list(ctx, "") {
		if err != nil {
			return g, err
		}
		extension := path.Ext(object.Name[:len(object.Name)-len(decode.CompressionOf(object.Name))])
		if sizes[extension] == 0 {
			firsts[extension] = object
		}
		sizes[extension] += object.Size
		if sizes[extension] > sizes[g.Extension] {
			g.Extension = extension
		}
		listed++
		if listed == mostFiles {
			break
		}
	}
	if listed == 0 {
		return g, failure.Settingf("path",
			"%s has no file to learn from; empty files and names that start with _ or . are skipped", settings.Path)
	}
	first := firsts[g.Extension]
	err = folder.withContent(ctx, &file{Object: first}, func(content io.Reader) (err error) {
		g.Head, err = io.ReadAll(io.LimitReader(content, pieceSize))
		return err
	})
	if err != nil {
		return g, explain(folder.path(first.Name), err)
	}
	g.Mixed = len(sizes) > 1
	g.Whole = len(g.Head) < pieceSize
	g.Folders = decode.FoldersOf(first.Name)
	return g, nil
}
