// Package rowchange deletes, updates and merges rows. All of that is one engine:
// it finds the files and positions of the rows concerned, decides each row, and
// emits rewritten files or deletion vectors, and the change data feed.
package rowchange

import (
	"cmp"
	"context"
	"errors"
	"runtime"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/fabriclake/fabriclake/internal/delta/features"
	"github.com/fabriclake/fabriclake/internal/delta/log"
	"github.com/fabriclake/fabriclake/internal/delta/scan"
	"github.com/fabriclake/fabriclake/internal/delta/txn"
	"github.com/fabriclake/fabriclake/internal/expr"
	"github.com/fabriclake/fabriclake/internal/parallel"
	"github.com/fabriclake/fabriclake/internal/rows/batch"
	"github.com/fabriclake/fabriclake/internal/rows/spool"
)

// search says which rows a change concerns.
type search struct {
	filter *expr.Filter // nil means all rows
	// narrow, if set, is given some columns of the rows that match the filter, and
	// picks among them. It is called from several goroutines.
	narrow  func(arrow.RecordBatch) ([]int32, error)
	columns []string
}

// verdict says what becomes of some rows. Those that it does not list stay.
type verdict struct {
	deleted, updated []int32
	// values has the new values of some columns, in a row for each updated one.
	values arrow.RecordBatch
	// sourceRows, if set, numbers the source row that each of them came from.
	sourceRows []int64
	inserts    arrow.RecordBatch // new rows that the decision gave rise to, if any
	counts     txn.Counts
}

func (v verdict) release() { batch.Release(v.values, v.inserts) }

// decider judges rows that a search found, which have all the table's columns.
type decider func(old arrow.RecordBatch) (verdict, error)

// match is a file in which a search found rows.
type match struct {
	file    *log.Add
	found   *roaring.Bitmap // their positions; nil for all
	removed *roaring.Bitmap // those that were deleted or updated; nil for all
	// rewrite is set if the other rows move to a new file, and not if they stay
	// where they are, behind a deletion vector.
	rewrite bool
}

// isGone reports whether no row of the file is left.
func (m *match) isGone() bool {
	return m.removed == nil || int64(m.removed.GetCardinality()) == m.file.Rows()
}

// engine carries out one change. It can do so again, on a later version.
type engine struct {
	tx     *txn.Tx
	search search
	// searched holds what was found in each file, so that none is searched twice.
	searched map[log.FileKey]*roaring.Bitmap

	matches []*match
	sink    *txn.Sink   // for updated rows
	inserts spool.Spool // of verdicts
	feed    feed
}

func newEngine(tx *txn.Tx, s search) *engine {
	return &engine{tx: tx, search: s, searched: map[log.FileKey]*roaring.Bitmap{}}
}

// start finds the matches in the version that the transaction is based on.
func (e *engine) start(ctx context.Context) (err error) {
	e.Close()
	e.sink, e.inserts.MemoryBytes = nil, spoolBytes
	e.feed = newFeed(e.tx.Target)
	e.matches, err = e.find(ctx, e.tx.Base.Files())
	return err
}

// Close implements [txn.Step].
func (e *engine) Close() {
	e.inserts.Reset()
	e.feed.rows.Reset()
}

// Outdated implements [txn.Step].
func (e *engine) Outdated(ctx context.Context, added, removed []*log.Add) (bool, error) {
	if e.foundIn(removed) {
		return true, nil
	}
	matches, err := e.find(ctx, added)
	return len(matches) > 0, err
}

func (e *engine) foundIn(files []*log.Add) bool {
	return slices.ContainsFunc(files, func(file *log.Add) bool {
		found, searched := e.searched[file.Key()]
		return searched && (found == nil || !found.IsEmpty())
	})
}

// filesAtOnce is enough to keep the processors busy while some wait for the store.
func filesAtOnce() int { return min(runtime.GOMAXPROCS(0)+2, 8) }

// find searches some files. It reads only those whose statistics leave doubt.
func (e *engine) find(ctx context.Context, among []*log.Add) ([]*match, error) {
	among = scan.Prune(e.tx.Target, among, e.search.filter)
	var unsure []*log.Add
	bounds := scan.NewBounds(e.tx.Target)
	for _, file := range among {
		if _, searched := e.searched[file.Key()]; searched {
			continue
		}
		if e.search.narrow == nil && (e.search.filter == nil || e.search.filter.MustMatch(bounds.Of(file))) {
			e.searched[file.Key()] = nil
		} else {
			unsure = append(unsure, file)
		}
	}
	results, err := parallel.Map(ctx, filesAtOnce(), unsure, e.searchFile)
	if err != nil {
		return nil, err
	}
	for i, file := range unsure {
		e.searched[file.Key()] = results[i]
	}
	var matches []*match
	for _, file := range among {
		if found := e.searched[file.Key()]; found == nil || !found.IsEmpty() {
			matches = append(matches, &match{file: file, found: found, removed: roaring.New(), rewrite: !takesVector(e.tx.Target, file)})
		}
	}
	return matches, nil
}

func (e *engine) searchFile(ctx context.Context, file *log.Add) (*roaring.Bitmap, error) {
	rows, err := scan.Files(ctx, e.tx.Target, []*log.Add{file}, scan.Options{Columns: e.search.columns, Filter: e.search.filter, Positions: true})
	if err != nil {
		return nil, err
	}
	found := roaring.New()
	err = batch.Each(rows.Batches, func(b arrow.RecordBatch) error {
		_, positions := scan.Positions(b)
		if e.search.narrow == nil {
			for _, position := range positions {
				found.Add(uint32(position))
			}
			return nil
		}
		picked, err := e.search.narrow(b)
		addPositions(found, positions, picked)
		return err
	})
	return found, err
}

// read returns all columns of the rows of some matches, with their row ids and
// positions. It reads just the rows that were found, unless a file is to be
// rewritten and whole is set.
func (e *engine) read(ctx context.Context, matches []*match, whole bool) (batch.Stream, error) {
	files, only := make([]*log.Add, len(matches)), make([]*roaring.Bitmap, len(matches))
	for i, m := range matches {
		files[i] = m.file
		if !whole || !m.rewrite {
			only[i] = m.found
		}
	}
	return readWithRowIDs(ctx, e.tx.Target, files, scan.Options{Only: only})
}

// skipUnchanged leaves out the files to rewrite in which decide changes nothing.
// In the others it reads only as far as the first change.
func (e *engine) skipUnchanged(ctx context.Context, decide decider) error {
	errChanged := errors.New("a row changes")
	unchanged, err := parallel.Map(ctx, filesAtOnce(), e.matches, func(ctx context.Context, m *match) (count int64, _ error) {
		if !m.rewrite {
			return -1, nil
		}
		rows, err := e.read(ctx, []*match{m}, false)
		if err != nil {
			return 0, err
		}
		err = batch.Each(rows.Batches, func(old arrow.RecordBatch) error {
			v, err := decide(old)
			defer v.release()
			count += v.counts.Unchanged
			if len(v.deleted)+len(v.updated) > 0 {
				return errChanged
			}
			return err
		})
		if errors.Is(err, errChanged) {
			return -1, nil
		}
		return count, err
	})
	var changing []*match
	for i, count := range unchanged {
		e.tx.Counts.Unchanged += max(count, 0)
		if count < 0 {
			changing = append(changing, e.matches[i])
		}
	}
	e.matches = changing
	return err
}

// apply carries out a verdict on rows of one file. It returns the updated rows in
// the form of new data files, or nil if there are none.
func (e *engine) apply(m *match, old arrow.RecordBatch, decide decider) (arrow.RecordBatch, error) {
	v, err := decide(old)
	if err != nil {
		return nil, err
	}
	defer v.release()
	_, positions := scan.Positions(old)
	addPositions(m.removed, positions, v.deleted)
	addPositions(m.removed, positions, v.updated)
	counts := &e.tx.Counts
	counts.Updated, counts.Deleted, counts.Unchanged = counts.Updated+v.counts.Updated, counts.Deleted+v.counts.Deleted, counts.Unchanged+v.counts.Unchanged
	if v.inserts != nil {
		if err := e.inserts.Add(v.inserts); err != nil {
			return nil, err
		}
	}
	if err := e.feed.addSome(old, v.deleted, Deleted); err != nil || len(v.updated) == 0 {
		return nil, err
	}
	before, err := batch.Pick(old, v.updated)
	if err != nil {
		return nil, err
	}
	defer before.Release()
	after, err := e.updated(before, v)
	if err != nil {
		return nil, err
	}
	defer after.Release()
	if err := cmp.Or(e.feed.add(before, Preimage), e.feed.add(after, Postimage)); err != nil {
		return nil, err
	}
	return keepRowIDs(after, before, storedSchema(e.tx.Target)), nil
}

// updated returns rows with their new values, once they have passed the sink.
func (e *engine) updated(before arrow.RecordBatch, v verdict) (_ arrow.RecordBatch, err error) {
	if e.sink == nil {
		if e.sink, err = e.tx.NewUpdateSink(v.values.Schema()); err != nil {
			return nil, err
		}
	}
	patched := compose(e.tx.Target.Schema(), before.NumRows(), v.values, before)
	defer patched.Release()
	after, err := e.sink.Complete(patched)
	if fault, ok := errors.AsType[*batch.ValueError](err); ok && fault.Row > 0 {
		row := fault.Row - 1
		fault.Row = 0
		if v.sourceRows != nil {
			fault.Row = v.sourceRows[row]
		}
	}
	return after, err
}

// emit decides the rows that were found, unless decide is nil, and writes the
// updated ones. In the same pass it copies what is left of the files to rewrite.
func (e *engine) emit(ctx context.Context, decide decider) error {
	matches := slices.DeleteFunc(slices.Clone(e.matches), func(m *match) bool { return decide == nil && (!m.rewrite || m.isGone()) })
	if len(matches) == 0 {
		return nil
	}
	if err := e.tx.Permit(features.CopiesRows); err != nil {
		return err
	}
	in, err := e.read(ctx, matches, true)
	if err != nil {
		return err
	}
	stored := storedSchema(e.tx.Target)
	_, err = e.tx.WriteFiles(ctx, batch.Stream{Schema: stored, Batches: batch.Produce(func(emit batch.Use) error {
		return batch.Each(in.Batches, func(old arrow.RecordBatch) error {
			files, _ := scan.Positions(old)
			m := matches[files[0]]
			updated, err := e.applyToFound(m, old, decide)
			defer batch.Release(updated)
			if err == nil && m.rewrite {
				err = emitKept(m, old, stored, emit)
			}
			if err != nil || updated == nil {
				return err
			}
			return emit(updated)
		})
	})})
	return err
}

// applyToFound is apply for those of some rows that the search found, unless decide is nil.
func (e *engine) applyToFound(m *match, old arrow.RecordBatch, decide decider) (arrow.RecordBatch, error) {
	if decide == nil {
		return nil, nil
	}
	_, positions := scan.Positions(old)
	found, err := batch.Pick(old, rowsAmong(positions, m.found, true))
	if found == nil {
		return nil, err
	}
	defer found.Release()
	return e.apply(m, found, decide)
}

// emitKept emits those of some rows that are neither deleted nor updated.
func emitKept(m *match, old arrow.RecordBatch, stored *arrow.Schema, emit batch.Use) error {
	_, positions := scan.Positions(old)
	all := withoutPositions(old, stored)
	defer all.Release()
	kept, err := batch.Pick(all, rowsAmong(positions, m.removed, false))
	if err != nil {
		return err
	}
	return batch.Emit(emit, kept)
}

// finish takes the old rows out of the table, and writes the change data feed.
// Inserted are the files of the operation's new rows.
func (e *engine) finish(ctx context.Context, inserted []*log.Add) error {
	var shortened []*match
	for _, m := range e.matches {
		if m.removed != nil && m.removed.IsEmpty() {
			continue
		}
		if err := e.tx.Permit(features.RemovesRows); err != nil {
			return err
		}
		e.tx.Removes = append(e.tx.Removes, m.file)
		if !m.rewrite && !m.isGone() {
			shortened = append(shortened, m)
		}
	}
	if err := writeVectors(ctx, e.tx, shortened); err != nil {
		return err
	}
	return e.feed.write(ctx, e.tx, inserted)
}

// Rewrite replaces files by new ones with the same rows. If the transaction
// changes the columns, convert takes rows from the old to the new, and leaves last
// any hidden columns that follow them.
func Rewrite(ctx context.Context, tx *txn.Tx, files []*log.Add, convert func(batch.Stream) (batch.Stream, error)) error {
	if len(files) == 0 {
		return nil
	}
	if err := tx.Permit(features.CopiesRows); err != nil {
		return err
	}
	in, err := readWithRowIDs(ctx, tx.Base, files, scan.Options{})
	if err != nil {
		return err
	}
	stored := storedSchema(tx.Base)
	rows := batch.Stream{Schema: stored, Batches: batch.Map(in.Batches, func(b arrow.RecordBatch) (arrow.RecordBatch, error) { return withoutPositions(b, stored), nil })}
	if convert != nil {
		if rows, err = convert(rows); err != nil {
			return err
		}
	}
	tx.Removes = append(tx.Removes, files...)
	_, err = tx.WriteFiles(ctx, rows)
	return err
}
