package rowchange

import (
	"cmp"
	"context"
	"hash/maphash"
	"math/bits"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"golang.org/x/sync/errgroup"

	"github.com/fabriclake/fabriclake/internal/delta/log"
	"github.com/fabriclake/fabriclake/internal/delta/scan"
	"github.com/fabriclake/fabriclake/internal/parallel"
	"github.com/fabriclake/fabriclake/internal/rows/batch"
	"github.com/fabriclake/fabriclake/internal/rows/rowkey"
	"github.com/fabriclake/fabriclake/internal/rows/spool"
)

// A source that does not fit in memory is joined a part at a time. Its rows, and
// the table's rows that may have its keys, are dealt into temporary files by a
// hash of the key, so that each pair of files can be joined alone.

const (
	// maxParts bounds the open files. Past it, parts grow beyond the memory limit.
	maxParts = 400
	// shareBytes is about how much a part is dealt at once. Less would cost more to store than to join.
	shareBytes = 32 << 10
)

// keyFilter is a Bloom filter of keys, which sets three bits of one word for each.
type keyFilter struct {
	words []uint64
	seed  maphash.Seed
}

// newKeyFilter makes one that takes about one other key in a hundred for its own,
// and more once it has reached 16 MiB.
func newKeyFilter(keys int64) keyFilter {
	return keyFilter{make([]uint64, min(keys/4+1, 2<<20)), maphash.MakeSeed()}
}

func (f keyFilter) hashes(rows arrow.RecordBatch, key []string) ([]uint64, error) {
	encoder, err := rowkey.New(rows.Schema(), key)
	if err != nil {
		return nil, err
	}
	return encoder.Hashes(rows, f.seed), nil
}

func (f keyFilter) place(hash uint64) (word *uint64, mask uint64) {
	at, _ := bits.Mul64(hash, uint64(len(f.words)))
	return &f.words[at], 1<<(hash&63) | 1<<(hash>>6&63) | 1<<(hash>>12&63)
}

func (f keyFilter) add(rows arrow.RecordBatch, key []string) error {
	hashes, err := f.hashes(rows, key)
	for _, hash := range hashes {
		word, mask := f.place(hash)
		*word |= mask
	}
	return err
}

func (f keyFilter) mayHave(rows arrow.RecordBatch, key []string) ([]bool, error) {
	hashes, err := f.hashes(rows, key)
	known := make([]bool, len(hashes))
	for row, hash := range hashes {
		word, mask := f.place(hash)
		known[row] = *word&mask == mask
	}
	return known, err
}

// partCount returns how many parts the source must be dealt into. Each takes a
// sixth of the limit, which leaves room for the filter, the next part and the garbage of the last.
func (s *source) partCount() int64 { return min(6*s.cost()/s.opts.MemoryBytes+1, maxParts) }

func newSpools(n int64) []*spool.Spool {
	spools := make([]*spool.Spool, n)
	for at := range spools {
		spools[at] = new(spool.Spool)
	}
	return spools
}

func resetAll(spools []*spool.Spool) {
	for _, s := range spools {
		s.Reset()
	}
}

// deal adds each row to the spool that its key belongs to.
func (s *source) deal(rows batch.Seq, spools []*spool.Spool) error {
	chosen := make([][]int32, len(spools))
	dealBatch := func(b arrow.RecordBatch) error {
		hashes, err := s.keys.hashes(b, s.opts.On)
		if err != nil {
			return err
		}
		for row, hash := range hashes {
			at, _ := bits.Mul64(hash, uint64(len(spools)))
			chosen[at] = append(chosen[at], int32(row))
		}
		for at := range spools {
			some, err := batch.Pick(b, chosen[at])
			chosen[at] = chosen[at][:0]
			if some != nil {
				err = spools[at].Add(some)
				some.Release()
			}
			if err != nil {
				return err
			}
		}
		return nil
	}
	var waiting batch.List
	defer waiting.Release()
	err := batch.Each(rows, func(b arrow.RecordBatch) error { return waiting.Gather(b, int64(len(spools))*shareBytes, dealBatch) })
	if err != nil {
		return err
	}
	return waiting.Flush(dealBatch)
}

func (m *merge) joinOnDisk(ctx context.Context) error {
	n := m.source.partCount()
	news, olds := newSpools(n), newSpools(n)
	defer resetAll(news)
	defer resetAll(olds)
	found, err := m.read(ctx, m.matches, false)
	if err != nil {
		return err
	}
	var dealing errgroup.Group
	dealing.Go(func() error { return m.source.deal(m.source.rows.Batches, news) })
	if err := cmp.Or(m.source.deal(found.Batches, olds), dealing.Wait()); err != nil {
		return err
	}
	updated := batch.Produce(func(emit batch.Use) error {
		at := -1
		return m.source.eachPart(ctx, news, func(part *sourcePart) error {
			at++
			return m.joinPart(part, olds[at], emit)
		})
	})
	if _, err := m.tx.WriteFiles(ctx, batch.Stream{Schema: storedSchema(m.tx.Target), Batches: updated}); err != nil {
		return err
	}
	m.matches = slices.DeleteFunc(m.matches, func(m *match) bool { return m.removed.IsEmpty() })
	return m.emit(ctx, nil)
}

// eachPart loads and empties each spool in turn, the next while use has the one before.
func (s *source) eachPart(ctx context.Context, spools []*spool.Spool, use func(*sourcePart) error) error {
	loader := parallel.Ordered[*spool.Spool, *sourcePart]{Width: 2, Drop: (*sourcePart).release}
	loader.Work = func(_ context.Context, rows *spool.Spool, emit func(*sourcePart) bool) error {
		defer rows.Reset()
		part, err := s.load(rows.Batches)
		if err == nil {
			emit(part)
		}
		return err
	}
	for part, err := range loader.Run(ctx, parallel.Items(slices.Values(spools))) {
		if err == nil {
			err = use(part)
			part.release()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// joinPart decides the table's rows that belong with a part, and emits the updated ones.
func (m *merge) joinPart(part *sourcePart, olds *spool.Spool, emit batch.Use) error {
	defer olds.Reset()
	j := m.newJoin(part)
	updated := batch.Map(byFile(olds.Batches), func(old arrow.RecordBatch) (arrow.RecordBatch, error) {
		files, _ := scan.Positions(old)
		return m.apply(m.matches[files[0]], old, j.decide)
	})
	err := batch.Each(updated, emit)
	j.noteNewKeys()
	return err
}

// byFile cuts batches of the table's rows so that each has those of one file.
func byFile(rows batch.Seq) batch.Seq {
	return batch.Produce(func(emit batch.Use) error {
		return batch.Each(rows, func(b arrow.RecordBatch) error {
			files, _ := scan.Positions(b)
			for from, to := 0, 0; from < len(files); from = to {
				for to < len(files) && files[to] == files[from] {
					to++
				}
				if err := batch.Emit(emit, b.NewSlice(int64(from), int64(to))); err != nil {
					return err
				}
			}
			return nil
		})
	})
}

// Outdated implements [txn.Step]. A filter of keys finds some in any large file,
// so those that it finds are looked up in the source itself.
func (m *merge) Outdated(ctx context.Context, added, removed []*log.Add) (bool, error) {
	if m.source.whole != nil || m.DeleteMissing || m.marksAll() || m.foundIn(removed) {
		return m.engine.Outdated(ctx, added, removed)
	}
	matches, err := m.find(ctx, added)
	if err != nil || len(matches) == 0 {
		return false, err
	}
	rows, err := m.read(ctx, matches, false)
	if err != nil {
		return false, err
	}
	suspects := rowkey.NewIndex(m.On)
	for b, err := range rows.Batches {
		if err == nil {
			_, err = suspects.Add(b)
		}
		if err != nil || int64(suspects.Len())*rowkey.BytesPerKey > m.source.opts.MemoryBytes {
			return true, err
		}
	}
	for b, err := range m.source.rows.Batches {
		var numbers []int32
		if err == nil {
			numbers, err = suspects.Find(b)
		}
		if err != nil || slices.Max(numbers) != rowkey.Absent {
			return true, err
		}
	}
	return false, nil
}
