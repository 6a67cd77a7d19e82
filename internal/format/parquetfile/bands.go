package parquetfile

// A reader holds a page and the dictionary of every column at once. For a row group
// of thousands of columns that is most of the file, so one that wide is read a band of
// columns at a time into temporary files, whose rows are then put side by side.

import (
	"context"
	"iter"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/parquet/file"

	"github.com/fabriclake/fabriclake/internal/rows/batch"
	"github.com/fabriclake/fabriclake/internal/rows/spool"
)

const (
	// bandBytes is the memory for reading one band, unless that would make over maxBands.
	bandBytes, maxBands = 16 << 20, 200
	// unbandedBytes is the most memory for reading all columns at once.
	unbandedBytes = 96 << 20
	// spooledPerSaved is how many bytes of temporary files are worth a byte of memory.
	spooledPerSaved = 8
)

// readAll emits all the rows and columns of a row group.
func (f *File) readAll(ctx context.Context, rowGroup int, emit batch.Use) error {
	bands, rowBytes := f.bandsOf(rowGroup)
	if len(bands) == 1 {
		return batch.Each(f.Read(ctx, rowGroup, bands[0]), emit)
	}
	return f.readBands(ctx, rowGroup, bands, max(wideBatchBytes/rowBytes, 1), emit)
}

// readBands emits batches of at most step rows.
func (f *File) readBands(ctx context.Context, rowGroup int, bands [][]int, step int64, emit batch.Use) error {
	spools := make([]spool.Spool, len(bands))
	for i, columns := range bands {
		defer spools[i].Reset()
		if err := f.spoolBand(ctx, rowGroup, columns, step, &spools[i]); err != nil {
			return err
		}
	}
	return sideBySide(f.schema, spools, emit)
}

// bandsOf divides the columns, and returns about how many bytes a row takes.
func (f *File) bandsOf(rowGroup int) (bands [][]int, rowBytes int64) {
	rows, memory := max(f.groups[rowGroup].Rows, 1), make([]int64, len(f.root.children))
	var total int64
	for i, column := range f.root.children {
		for leaf := range column.eachLeaf {
			held, decoded := f.chunkSizes(rowGroup, leaf.leaf)
			memory[i], total, rowBytes = memory[i]+held, total+held, rowBytes+1+decoded/rows
		}
	}
	limit := max(bandBytes, total/maxBands)
	if total <= unbandedBytes || rowBytes/spooledPerSaved > total/rows {
		limit = total
	}
	bands = [][]int{nil}
	var used int64
	for i, size := range memory {
		if used > 0 && used+size > limit {
			bands, used = append(bands, nil), 0
		}
		bands[len(bands)-1], used = append(bands[len(bands)-1], i), used+size
	}
	return bands, rowBytes
}

// chunkSizes guesses from the footer the memory for reading a chunk, and the size of its values.
func (f *File) chunkSizes(rowGroup, leaf int) (held, decoded int64) {
	const decoderBytes, valueBytes, most = 8 << 10, 8, 1 << 40
	meta := f.meta.RowGroups[rowGroup].Columns[leaf].MetaData
	if meta == nil {
		return 0, 0
	}
	size, dictionary, pages := min(max(meta.TotalUncompressedSize, 0), most), int64(0), int64(0)
	if start := meta.GetDictionaryPageOffset(); start > 0 {
		dictionary = min(max(meta.DataPageOffset-start, 0), size)
	}
	for _, kind := range meta.EncodingStats {
		if kind.PageType != file.PageTypeDictionaryPage {
			pages += int64(kind.Count)
		}
	}
	page := (size - dictionary) / max(pages, 1)
	if pages <= 0 {
		page = min(page, usualPageBytes)
	}
	return decoderBytes + 2*dictionary + page, max(size, min(meta.NumValues, most)*valueBytes)
}

// spoolBand cuts the batches of every band at the same rows, as far as it can.
func (f *File) spoolBand(ctx context.Context, rowGroup int, columns []int, step int64, to *spool.Spool) error {
	g, err := f.Start(ctx, rowGroup, columns, f.groups[rowGroup].Rows)
	if err != nil {
		return err
	}
	defer g.Close()
	for err == nil && g.left > 0 {
		err = batch.Each(g.Range(ctx, 0, step), to.Add)
	}
	return err
}

// sideBySide emits rows with the columns of several spools, which have as many rows each.
func sideBySide(schema *arrow.Schema, spools []spool.Spool, emit batch.Use) error {
	type cursor struct {
		next func() (arrow.RecordBatch, error, bool)
		rows arrow.RecordBatch
		left int64 // of those
	}
	cursors := make([]cursor, len(spools))
	for i := range spools {
		next, stop := iter.Pull2(spools[i].Batches)
		defer stop()
		cursors[i].next = next
	}
	var rows int64
	for unread := spools[0].Len(); unread > 0; unread -= rows {
		rows = unread
		for i := range cursors {
			c := &cursors[i]
			if c.left == 0 {
				var err error
				if c.rows, err, _ = c.next(); err != nil {
					return err
				}
				c.left = c.rows.NumRows()
			}
			rows = min(rows, c.left)
		}
		var columns []arrow.Array
		for i := range cursors {
			c := &cursors[i]
			from := c.rows.NumRows() - c.left
			for _, column := range c.rows.Columns() {
				columns = append(columns, array.NewSlice(column, from, from+rows))
			}
			c.left -= rows
		}
		joined := array.NewRecordBatch(schema, columns, rows)
		batch.Release(columns...)
		if err := batch.Emit(emit, joined); err != nil {
			return err
		}
	}
	return nil
}
