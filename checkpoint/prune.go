package checkpoint

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"
)

const (
	// pruneInterval spreads the listings over several batches. It goes by the
	// batch's ID, so that runs of one batch each prune as often as a long one.
	pruneInterval = 10
	// historyLength is how many batches and runs stay for people to read.
	historyLength = 20
)

// Prune removes, now and then, what nothing after the committed batch can need.
// Files of later batches, which may be under way, are left alone.
func (r *Run) Prune(ctx context.Context, committed *Batch) error {
	if (committed.ID+1)%pruneInterval != 0 {
		return nil
	}
	needed := map[string]bool{}
	for _, file := range committed.State {
		needed[stateFolder+file.Name] = true
	}
	rules := []struct {
		folder string
		upTo   int64
	}{
		{stateFolder, committed.ID},
		{stagedFolder, committed.ID},
		{offsetFolder, committed.ID - historyLength},
		{commitFolder, committed.ID - historyLength},
		{runsFolder, r.number - historyLength},
	}
	// The next batch waits for this, so the folders are listed side by side.
	found := make([][]string, len(rules))
	var listings errgroup.Group
	for i, rule := range rules {
		listings.Go(func() error {
			for object, err := range r.c.store.List(ctx, rule.folder, "") {
				if err != nil {
					return err
				}
				if n, ok := numberOf(rule.folder, object.Name); ok && n <= rule.upTo && !needed[object.Name] {
					found[i] = append(found[i], object.Name)
				}
			}
			return nil
		})
	}
	if err := listings.Wait(); err != nil {
		return err
	}
	unused := slices.Concat(found...)
	if len(unused) == 0 {
		return nil
	}
	if err := r.Check(ctx); err != nil {
		return err
	}
	return r.c.store.Delete(ctx, unused...)
}
