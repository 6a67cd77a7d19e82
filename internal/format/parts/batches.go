package parts

import (
	"math"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/fabriclake/fabriclake/internal/rows/batch"
)

const (
	// sliceBytes is the largest batch that is handled as one.
	sliceBytes = 2 << 20
	// fewRows is the size below which batches cost less joined than apart.
	fewRows = 1024
)

// rebatch yields the same rows in batches that are neither tiny nor huge, until the write stops.
func (w *writer) rebatch(in batch.Seq) batch.Seq {
	return batch.Produce(func(emit batch.Use) error {
		var small batch.List
		defer small.Release()
		err := batch.Each(in, func(rec arrow.RecordBatch) error {
			err := w.ctx.Err()
			for slice := range batch.Split(rec, math.MaxInt32, sliceBytes) {
				if err == nil {
					err = gatherIfSmall(&small, slice, emit)
				}
			}
			return err
		})
		if err != nil {
			return err
		}
		return small.Flush(emit)
	})
}

// gatherIfSmall holds small batches until they are worth joining, and emits others as they are.
func gatherIfSmall(small *batch.List, rec arrow.RecordBatch, emit batch.Use) error {
	if rec.NumRows() < fewRows && batch.Weight(rec) < sliceBytes/4 {
		return small.Gather(rec, sliceBytes/2, emit)
	}
	if err := small.Flush(emit); err != nil {
		return err
	}
	return emit(rec)
}

// run is consecutive rows of a [batch.List], counted from its start.
type run struct{ from, to int32 }

// pickRuns passes use the rows of some runs, in one batch for each batch that has
// any. No run may cross into another batch, or lie in an earlier one than the run before.
func pickRuns(list *batch.List, runs []run, use func(arrow.RecordBatch) error) error {
	var start int32
	for _, rec := range list.Batches {
		end, n := start+int32(rec.NumRows()), 0
		for n < len(runs) && runs[n].from < end {
			n++
		}
		if n > 0 {
			some, err := take(rec, start, runs[:n])
			if err == nil {
				err = use(some)
				some.Release()
			}
			if err != nil {
				return err
			}
		}
		runs, start = runs[n:], end
	}
	return nil
}

func countRows(runs []run) (rows int64) {
	for _, r := range runs {
		rows += int64(r.to - r.from)
	}
	return rows
}

// take returns rows of the batch that begins at start. The caller releases the result.
func take(rec arrow.RecordBatch, start int32, runs []run) (arrow.RecordBatch, error) {
	count := countRows(runs)
	// A slice keeps all of rec alive, so it is worth it only for a large share.
	if len(runs) == 1 && count > rec.NumRows()/2 {
		return section(rec, int64(runs[0].from-start), int64(runs[0].to-start)), nil
	}
	space := batch.Scratch.Allocate(int(count) * arrow.Int32SizeBytes)
	defer batch.Scratch.Free(space)
	rows := arrow.GetData[int32](space)[:0]
	for _, r := range runs {
		for row := r.from; row < r.to; row++ {
			rows = append(rows, row-start)
		}
	}
	return batch.Take(rec, rows)
}
