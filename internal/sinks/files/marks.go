package files

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/sinks/sink"
	"lakehouse.example/ingest/internal/storage"
)

// marksFolder has a folder for each job. Spark, Hive and PyArrow pass over
// a name with an underscore, and no file in it has the extension of a format.
const marksFolder = "_ingest_marks"

const (
	claimVersion              = 1
	claimedSuffix, doneSuffix = ".claimed", ".done"
)

// marks is one job's chain of claims. Each is created only if absent, so one attempt wins each number.
type marks struct {
	store storage.Store
	job   string
}

// claim says which batch has the right to put its files in the folder. The zero claim comes before the first.
type claim struct {
	Version int `json:"version"`
	sink.Mark

	number int64
	// isDone is set once all its files have been there. Readers may have taken them away since.
	isDone bool
	// earlier names the files of the claims before it.
	earlier []string
}

func (m marks) folder() string { return url.PathEscape(m.job) + "/" }

func (m marks) name(number int64, suffix string) string {
	return fmt.Sprintf("%s%020d%s", m.folder(), number, suffix)
}

func (m marks) latest(ctx context.Context) (claim, error) {
	// Another run may prune a claim between the listing and the read.
	const tries = 3
	for try := 1; ; try++ {
		c, err := m.list(ctx)
		if err != nil || c.number == 0 {
			return c, err
		}
		name := m.name(c.number, claimedSuffix)
		content, err := m.store.Read(ctx, name)
		if errors.Is(err, fs.ErrNotExist) && try < tries {
			continue
		}
		if err == nil && (json.Unmarshal(content, &c) != nil || c.Version != claimVersion) {
			err = failure.Permanentf("%s/%s is not a mark that this ingest can read; "+
				"run a newer version, or delete it and run `ingest reset`", m.store, name)
		}
		return c, err
	}
}

func (m marks) list(ctx context.Context) (c claim, err error) {
	var names []string
	for object, err := range m.store.List(ctx, m.folder(), "") {
		if err != nil {
			return c, err
		}
		names = append(names, object.Name)
		digits, isClaim := strings.CutSuffix(strings.TrimPrefix(object.Name, m.folder()), claimedSuffix)
		if number, err := strconv.ParseInt(digits, 10, 64); isClaim && err == nil {
			c.number = max(c.number, number)
		}
	}
	c.isDone = slices.Contains(names, m.name(c.number, doneSuffix))
	// The one before stays, so that a listing beside a prune still finds one.
	c.earlier = slices.DeleteFunc(names, func(name string) bool { return name >= m.name(c.number-1, "") })
	return c, nil
}

// claimAfter tries to make mark follow a claim, and returns the latest claim, whoever made it.
// That is read back even after a success, since a number that has been pruned is free again.
func (m marks) claimAfter(ctx context.Context, previous claim, mark sink.Mark) (claim, error) {
	content, err := json.Marshal(claim{Version: claimVersion, Mark: mark})
	if err != nil {
		return claim{}, err
	}
	err = m.store.PutIfAbsent(ctx, m.name(previous.number+1, claimedSuffix), content)
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return claim{}, err
	}
	return m.latest(ctx)
}

func (m marks) finish(ctx context.Context, c claim) error {
	if err := m.store.Put(ctx, m.name(c.number, doneSuffix), nil); err != nil {
		return err
	}
	_ = m.store.Delete(ctx, c.earlier...) // The next batch tries again.
	return nil
}

func (m marks) otherJobs(ctx context.Context) (jobs []string, err error) {
	for object, err := range m.store.List(ctx, "", "") {
		if err != nil {
			return nil, err
		}
		folder, _, _ := strings.Cut(object.Name, "/")
		job, err := url.PathUnescape(folder)
		if err == nil && job != m.job && strings.HasSuffix(object.Name, claimedSuffix) {
			jobs = append(jobs, job)
		}
	}
	slices.Sort(jobs)
	return slices.Compact(jobs), nil
}
