package files

import (
	"cmp"
	"context"
	"iter"
	"maps"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/storage"
)

const startOver = "run `ingest reset` to read this path as new input"

// match is a file at the new path whose name, after a shift, is that of one that the job has passed.
type match struct {
	file storage.Object
	was  version
	// differs is set if the file is not the one that was read.
	differs bool
}

// fit is how well one shift explains the new path.
type fit struct {
	shift
	matches []match
	// read and skipped count the matches that do not differ.
	read, skipped int
	// isPlain is set if the names are as before, or the new path itself ends in the folders that they have lost.
	isPlain bool
}

// followMove finds the files that the job has passed under its new path, and leaves for the first range the entries
// by which later runs know them. The old path is not known, so the files themselves must show how the names changed.
func (s *files) followMove(ctx context.Context, seen []string) error {
	known := maps.Clone(s.history.versions)
	if s.at.Through != "" {
		known[s.at.Through] = version{size: s.at.ThroughSize}
	}
	if len(known) == 0 {
		return nil
	}
	best, err := s.bestFit(ctx, s.folder, known)
	if err == nil && !best.isEvidence(known) && !s.folder.single {
		// A narrower pattern may select none of the files that were read, though they lie beside the others.
		whole := *s.folder
		whole.pattern, whole.only = "", nil
		best, err = s.bestFit(ctx, &whole, known)
	}
	if err != nil {
		return err
	}
	if err := s.checkFit(best, known); err != nil {
		return err
	}
	return s.adopt(best, seen)
}

// isEvidence reports whether the new path has a file that the job read or, if it read none, one that it skipped.
func (f *fit) isEvidence(known map[string]version) bool {
	if f.read > 0 {
		return true
	}
	for _, was := range known {
		if !was.skipped {
			return false
		}
	}
	return f.skipped > 0
}

func (s *files) checkFit(best *fit, known map[string]version) error {
	differing := slices.IndexFunc(best.matches, func(m match) bool { return m.differs })
	switch {
	case differing >= 0:
		return failure.Permanentf("%s is not the file that this job read under that name, so %s does not hold the "+
			"same input; copy the file again or remove it, or %s",
			s.folder.path(best.matches[differing].file.Name), s.settings.Path, startOver)
	case best.isEvidence(known):
		return nil
	case s.at.Through != "":
		return failure.Permanentf("%s lacks %s, the last file that this job read, so nothing shows that it holds the "+
			"same input; correct path or copy that file too, or %s", s.settings.Path, s.at.Through, startOver)
	default:
		return failure.Permanentf("%s has none of the files that this job has read, such as %s; "+
			"correct path or copy them too, or %s",
			s.settings.Path, slices.Max(slices.Collect(maps.Keys(known))), startOver)
	}
}

func (s *files) adopt(best *fit, seen []string) error {
	if best.shift != (shift{}) {
		s.unsaved = append(s.unsaved, best.entry())
		if err := s.history.load(slices.Concat(seen, s.unsaved)); err != nil {
			return err
		}
	}
	if s.at.Through != "" {
		s.at.moveThrough(storage.Object{Name: best.rename(s.at.Through), Size: s.at.ThroughSize})
	}
	// With their new times stored, the copies need not be compared again.
	for _, m := range best.matches {
		was, isListed := s.history.get(m.file.Name)
		millis := m.file.Modified.UnixMilli()
		if isListed && !was.skipped && !was.changed && was.modifiedMillis != millis {
			was.modifiedMillis = millis
			s.unsaved = append(s.unsaved, s.history.set(m.file.Name, was))
		}
	}
	return nil
}

// bestFit returns the shift under which the most files of a folder are those that the job has passed.
func (s *files) bestFit(ctx context.Context, in *folder, known map[string]version) (*fit, error) {
	listed := map[string]storage.Object{}
	for file, err := range in.list(ctx, "") {
		if err != nil {
			return nil, err
		}
		listed[file.Name] = file
	}
	fits := findFits(in, known, listed)
	checksums, err := s.checksumsFor(ctx, fits)
	if err != nil {
		return nil, err
	}
	for _, f := range fits {
		f.judge(checksums)
	}
	fits = slices.DeleteFunc(fits, func(f *fit) bool { return !f.isPlain && f.read+f.skipped == 0 })
	slices.SortStableFunc(fits, func(a, b *fit) int {
		return cmp.Or(b.read-a.read, b.skipped-a.skipped, b.plainness()-a.plainness())
	})
	best := fits[0]
	if len(fits) > 1 && !best.isPlain && best.read == fits[1].read && best.skipped == fits[1].skipped {
		return nil, failure.Permanentf("%s and %s could each be a file that this job has read; "+
			"let path hold only one of them, or %s",
			in.path(best.matches[0].file.Name), in.path(fits[1].matches[0].file.Name), startOver)
	}
	return best, nil
}

// plainness settles a tie. A path that names the lost folders says more than names that merely stay.
func (f *fit) plainness() int {
	switch {
	case !f.isPlain:
		return 0
	case len(f.matches) == 0:
		return 1
	default:
		return 2 + len(f.lost)
	}
}

// findFits returns a fit for each shift that gives a known name to a listed file, and one for no shift.
func findFits(in *folder, known map[string]version, listed map[string]storage.Object) []*fit {
	fits := []*fit{{isPlain: true}}
	byShift := map[shift]*fit{{}: fits[0]}
	add := func(s shift, file storage.Object, was version) {
		if byShift[s] == nil {
			byShift[s] = &fit{shift: s, isPlain: s.gained == "" && strings.HasSuffix(in.path(""), "/"+s.lost)}
			fits = append(fits, byShift[s])
		}
		byShift[s].matches = append(byShift[s].matches, match{file: file, was: was})
	}
	for _, name := range slices.Sorted(maps.Keys(known)) {
		for lost, rest := range splits(name) {
			file, isListed := listed[rest]
			if isListed && !strings.HasPrefix(name, above) {
				add(shift{lost: lost}, file, known[name])
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(listed)) {
		for gained, rest := range splits(name) {
			was, isKnown := known[rest]
			if isKnown && gained != "" {
				add(shift{gained: gained}, listed[name], was)
			}
		}
	}
	return fits
}

// splits yields each way to cut a name into leading folders and a rest, from none on.
func splits(name string) iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		for at := range len(name) {
			if (at == 0 || name[at-1] == '/') && !yield(name[:at], name[at:]) {
				return
			}
		}
	}
}

// needsChecksum is false for a file that has plainly stayed where it was, with its size and time.
func (f *fit) needsChecksum(m match) bool {
	hasStayed := f.isPlain && m.file.Modified.UnixMilli() == m.was.modifiedMillis
	return m.was.checksum != 0 && !m.was.changed && m.file.Size == m.was.size && !hasStayed
}

// checksumsFor reads, several at a time, the files that only their content can tell apart.
func (s *files) checksumsFor(ctx context.Context, fits []*fit) (map[string]*uint64, error) {
	checksums := map[string]*uint64{}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(readAhead)
	for _, f := range fits {
		for _, m := range f.matches {
			if !f.needsChecksum(m) || checksums[m.file.Name] != nil {
				continue
			}
			checksum := new(uint64)
			checksums[m.file.Name] = checksum
			group.Go(func() (err error) {
				*checksum, err = s.checksumOf(ctx, m.file)
				if err != nil {
					return explain(s.folder.path(m.file.Name), err)
				}
				return nil
			})
		}
	}
	return checksums, group.Wait()
}

func (f *fit) judge(checksums map[string]*uint64) {
	for i, m := range f.matches {
		isSummed, hasSize := f.needsChecksum(m), m.was.size != 0 && !m.was.changed
		switch {
		case hasSize && m.file.Size != m.was.size, isSummed && *checksums[m.file.Name] != m.was.checksum:
			f.matches[i].differs = true
		case !isSummed && !f.isPlain && f.lost != "":
			// Sibling folders often hold the same names, so a name and a size do not say which one this is.
		case m.was.skipped:
			f.skipped++
		default:
			f.read++
		}
	}
}
