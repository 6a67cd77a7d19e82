package parts

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/fabriclake/fabriclake/internal/rows/batch"
	"github.com/fabriclake/fabriclake/internal/rows/cast"
	"github.com/fabriclake/fabriclake/internal/rows/rowkey"
	"github.com/fabriclake/fabriclake/internal/rows/spool"
)

const (
	// defaultWindowBytes is how much is gathered before any of it is given to a file.
	defaultWindowBytes = 16 << 20
	// A partition with this share of a window is worth an open file.
	largeShare = 8
	// manyPartitions is where it pays to join a window's batches before picking from them.
	manyPartitions = 32
	// spillGroups is how many temporary files share the partitions that must wait.
	spillGroups = 32
)

func (w *writer) partition(rows batch.Stream) error {
	keys, err := rowkey.New(rows.Schema, w.PartitionBy)
	if err != nil {
		return err
	}
	var fields []arrow.Field
	w.kept = []int{}
	for i, field := range rows.Schema.Fields() {
		if !slices.Contains(keys.Columns(), i) {
			w.kept, fields = append(w.kept, i), append(fields, field)
		} else if _, nested := field.Type.(arrow.NestedType); nested {
			return fmt.Errorf("%w: column %q is nested, so it cannot partition rows", batch.ErrSchemaMismatch, field.Name)
		}
	}
	w.schema = arrow.NewSchema(fields, nil)
	return w.writePartitions(keys, rows.Batches)
}

// partitioner sends rows to the files of their partitions, a window at a time.
//
// The few partitions that dominate a window stream into open files. The rows
// of the others wait: in the next window while they are few, and otherwise on
// disk, where they are split into groups that are each partitioned again at the end.
// So a partition gets one file, or several large ones, in any order of rows.
type partitioner struct {
	*writer
	keys       *rowkey.Encoder
	keyColumns []int
	partitions map[string]*partition
	window     batch.List
	present    []*partition // in the window, in order of appearance
	open       []*partition
	spills     [spillGroups]spool.Spool
}

type partition struct {
	output
	number  int
	waiting []run // its rows in the window
	spilled bool  // its later rows must follow, to stay in order
}

func (w *writer) writePartitions(keys *rowkey.Encoder, in batch.Seq) error {
	r := partitioner{writer: w, keys: keys, keyColumns: keys.Columns(), partitions: map[string]*partition{}}
	defer r.release()
	for rec, err := range w.rebatch(in) {
		if err != nil {
			return err
		}
		r.add(rec)
		if windowSize(r.window) >= r.windowBytes {
			if err := r.flush(false); err != nil {
				return err
			}
		}
	}
	if err := r.flush(true); err != nil {
		return err
	}
	for i := range r.spills {
		if r.spills[i].Len() > 0 {
			if err := w.writePartitions(keys, r.spills[i].Batches); err != nil {
				return err
			}
			r.spills[i].Reset()
		}
	}
	return nil
}

// windowSize counts the partitions' lists of rows too.
func windowSize(window batch.List) int64 { return window.Bytes + 8*window.Rows }

func (r *partitioner) release() {
	for _, p := range r.partitions {
		p.end(false)
	}
	r.window.Release()
	for i := range r.spills {
		r.spills[i].Reset()
	}
}

// add puts rows in the window.
func (r *partitioner) add(rec arrow.RecordBatch) {
	var p *partition
	var key, previous []byte
	start, rows := int32(r.window.Rows), int32(rec.NumRows())
	if !slices.ContainsFunc(r.keyColumns, func(i int) bool { return !isConstant(rec.Column(i)) }) {
		rows = 1
	}
	for row := range rows {
		key = r.keys.Append(key[:0], rec, int(row))
		if bytes.Equal(key, previous) {
			continue
		}
		if p != nil {
			p.waiting[len(p.waiting)-1].to = start + row
		}
		p = r.find(key, rec, int(row))
		p.waiting = append(p.waiting, run{start + row, start + int32(rec.NumRows())})
		key, previous = previous, key
	}
	r.window.Add(rec)
}

// isConstant recognises at a glance most columns that hold one value.
func isConstant(column arrow.Array) bool {
	data := column.Data()
	fixed, ok := data.DataType().(arrow.FixedWidthDataType)
	if !ok || fixed.BitWidth() < 8 || data.NullN() != 0 {
		return false
	}
	width := fixed.Bytes()
	values := data.Buffers()[1].Bytes()[data.Offset()*width:][:data.Len()*width]
	return bytes.Equal(values[width:], values[:len(values)-width])
}

// find returns the partition of a row, and notes that it is in the window.
func (r *partitioner) find(key []byte, rec arrow.RecordBatch, row int) *partition {
	p, ok := r.partitions[string(key)]
	if !ok {
		p = &partition{output: output{writer: r.writer}, number: len(r.partitions)}
		for _, column := range r.keyColumns {
			p.partition = append(p.partition, cast.At(rec.Column(column), row))
		}
		r.partitions[string(key)] = p
	}
	if len(p.waiting) == 0 {
		r.present = append(r.present, p)
	}
	return p
}

// flush empties the window, but for a few rows unless it is the last.
func (r *partitioner) flush(last bool) error {
	window, present := r.window, r.present
	r.window, r.present = batch.List{}, nil
	defer window.Release()
	if len(present) > manyPartitions {
		if err := window.Join(); err != nil {
			return err
		}
	}
	r.open = slices.DeleteFunc(r.open, func(p *partition) bool {
		if len(p.waiting) == 0 {
			p.end(true)
		}
		return len(p.waiting) == 0
	})
	var others []*partition
	for _, p := range present {
		share := windowSize(window) * countRows(p.waiting) / window.Rows
		now := r.openFor(p, share, last)
		if !now {
			others = append(others, p)
			continue
		}
		p.small = last && share < smallBytes
		if err := pickRuns(&window, p.waiting, p.add); err != nil {
			return err
		}
		p.waiting = nil
		if last {
			p.end(true)
		}
	}
	return r.postpone(&window, others)
}

// openFor reports whether the rows of a partition go to a file now, and gives it an open one if it has earned that.
func (r *partitioner) openFor(p *partition, share int64, last bool) bool {
	switch {
	case p.spilled:
		return false
	case last || slices.Contains(r.open, p):
		return true
	case share >= r.windowBytes/largeShare && len(r.open) < r.maxOpen():
		r.open = append(r.open, p)
		return true
	}
	return false
}

// maxOpen leaves slots for the files that are finishing.
func (r *partitioner) maxOpen() int { return max(slots/r.slotsFor(false)-2, 1) }

// postpone carries the rows of some partitions into the next window, or spills them.
func (r *partitioner) postpone(window *batch.List, partitions []*partition) error {
	var rows int64
	for _, p := range partitions {
		rows += countRows(p.waiting)
	}
	tooMany := rows > window.Rows/2
	var carried []run
	var groups [spillGroups][]run
	for _, p := range partitions {
		p.spilled = p.spilled || tooMany
		if p.spilled {
			groups[p.number%spillGroups] = append(groups[p.number%spillGroups], p.waiting...)
		} else {
			carried = append(carried, p.waiting...)
		}
		p.waiting = nil
	}
	pick := func(runs []run, use func(arrow.RecordBatch) error) error {
		if len(window.Batches) > 1 {
			slices.SortFunc(runs, func(a, b run) int { return cmp.Compare(a.from, b.from) })
		}
		return pickRuns(window, runs, use)
	}
	for group, runs := range groups {
		if err := pick(runs, r.spills[group].Add); err != nil {
			return err
		}
	}
	return pick(carried, func(rec arrow.RecordBatch) error {
		r.add(rec)
		return nil
	})
}
