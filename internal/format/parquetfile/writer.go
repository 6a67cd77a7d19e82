package parquetfile

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/arrow-go/v18/parquet/schema"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/fabriclake/fabriclake/internal/format/parquetfile/arrowpage"
	"github.com/fabriclake/fabriclake/internal/rows/batch"
	"github.com/fabriclake/fabriclake/internal/rows/cast"
)

const (
	// GroupRows is the number of rows in a full row group. Direct Lake wants a million or more.
	GroupRows = 1 << 20
	// MaxGroupBytes is the encoded size at which a row group ends even so. Some readers count its bytes in 31 bits.
	MaxGroupBytes = 1_800_000_000
	// MaxGroupColumns is the most columns for which row groups outgrow memory, or have
	// dictionaries. With more, a reader could fetch only scraps of each column at a time.
	MaxGroupColumns = 2000

	defaultMemoryBytes = 24 << 20
	// maxValueBytes is the most that one column of one row may take, since a page holds whole rows.
	maxValueBytes = 256 << 20
	// maxPageBytes leaves room for a page to run over and still fit 256 KiB.
	maxPageBytes = 192 << 10
	// A dictionary ends at these limits, as in other writers, or at its column's
	// share of the memory, so that a wide file needs no more.
	maxDictBytes, maxDictEntries = 1 << 20, 1<<17 - 2*stride
	sharedDictBytes              = 16 << 20
	// memoryPerDictEntry turns the memory of a writer into the entries that its columns share.
	memoryPerDictEntry = 16
)

// WriterOptions are the choices for a [Writer].
type WriterOptions struct {
	// NoDictionary writes plain values only. Otherwise each column chunk has a
	// dictionary if its values repeat enough.
	NoDictionary bool
	// RowGroupBytes is the encoded size at which a row group ends before it has
	// [GroupRows]. The default is [MaxGroupBytes].
	RowGroupBytes int64
	// MemoryBytes is how much of a row group waits in memory, and about half of the
	// most that the writer holds. The default is 24 MiB. The rest waits in the system's
	// temporary folder; where that has no room, the row group ends early.
	MemoryBytes int64
	// Overlap has another goroutine write each full row group while the next is encoded.
	// The two share the memory.
	Overlap bool
}

// Summary describes a finished file.
type Summary struct {
	Rows, Bytes int64
	// Columns lists the leaves that are not inside an array or a map.
	Columns []ColumnSummary
}

// ColumnSummary describes the values of one leaf. Its bounds are exact.
type ColumnSummary struct {
	Path  []string
	Type  arrow.DataType
	Nulls int64 // counting the rows in which a struct above it is null
	batch.Bounds
}

// Writer writes one Parquet file: Snappy, data pages of version 1, plain or
// dictionary values, and lists of three levels. The same batches always give
// the same bytes. It encodes columns in parallel, but is not itself safe for
// concurrent use. After an error every call fails.
type Writer struct {
	schema     *arrow.Schema
	columns    []*columnWriter
	limits     chunkLimits
	groupBytes int64
	sliceBytes int64 // the most that is encoded at a time
	// pages has the row group under way, and previous the one before, until it is written.
	pages, previous *pageStore
	overlap         bool
	writing         errgroup.Group  // of the previous row group
	byCost          []*columnWriter // the largest first, so that no core is left with it at the end

	out       *bufio.Writer
	written   int64
	footer    *metadata.FileMetaDataBuilder
	group     *metadata.RowGroupMetaDataBuilder // nil between row groups
	groups    int16
	groupRows int64
	rows      int64
	err       error
}

var errFinished = errors.New("the Parquet file is already finished")

// NewWriter starts a file whose columns have Delta's types. The caller ends it
// with Close or Abort, neither of which closes out. Options may be nil.
func NewWriter(out io.Writer, columns *arrow.Schema, opts *WriterOptions) (*Writer, error) {
	if err := arrowpage.Check(); err != nil {
		return nil, err
	}
	opts = cmp.Or(opts, &WriterOptions{})
	var l schemaBuilder
	var root *schema.GroupNode
	if err := arrowpage.CatchPanic(func() (err error) {
		root, err = l.group("schema", parquet.Repetitions.Required, -1, columns.Fields(), nil)
		return err
	}); err != nil {
		return nil, err
	}
	share := func(total, least, most int) int { return min(max(total/len(l.columns), least), most) }
	stored := schema.NewSchema(root)
	for i, c := range l.columns {
		c.descr = stored.Column(i)
	}
	groupBytes := cmp.Or(opts.RowGroupBytes, MaxGroupBytes)
	memoryBytes := min(cmp.Or(opts.MemoryBytes, defaultMemoryBytes), groupBytes)
	limits := chunkLimits{pageBytes: share(int(memoryBytes/3*2), 1<<10, maxPageBytes)}
	if len(l.columns) > MaxGroupColumns {
		groupBytes = memoryBytes
	} else if !opts.NoDictionary {
		limits.dictBytes, limits.dictEntries = share(sharedDictBytes, 1<<10, maxDictBytes), share(int(memoryBytes/memoryPerDictEntry), 64, maxDictEntries)
	}
	props := parquet.NewWriterProperties(
		parquet.WithCreatedBy(createdBy), parquet.WithVersion(parquet.V1_0), parquet.WithCompression(compress.Codecs.Snappy))
	w := &Writer{
		schema: columns, columns: l.columns, limits: limits, groupBytes: groupBytes, sliceBytes: memoryBytes / 4,
		out: bufio.NewWriter(out), footer: metadata.NewFileMetadataBuilder(stored, props, nil),
		overlap: opts.Overlap, byCost: slices.Clone(l.columns),
	}
	if groupBytes == memoryBytes {
		memoryBytes = math.MaxInt64 // A row group runs over by a slice at most.
	}
	room := semaphore.NewWeighted(memoryBytes)
	w.pages, w.previous = &pageStore{room: room}, &pageStore{room: room}
	_, err := w.out.WriteString(magic)
	w.written = int64(len(magic))
	return w, err
}

// Write adds rows. It keeps no reference to them.
func (w *Writer) Write(rec arrow.RecordBatch) error {
	return w.do(func() error {
		if err := w.checkTypes(rec.Schema()); err != nil {
			return err
		}
		for slice := range batch.Split(rec, GroupRows/16, w.sliceBytes) {
			if err := checkRowSize(slice); err != nil {
				return err
			}
			if err := w.add(slice); err != nil {
				return err
			}
		}
		return nil
	})
}

// Size estimates the bytes of the file, were it closed now.
func (w *Writer) Size() int64 {
	size := w.written
	if w.group != nil {
		for _, c := range w.columns {
			size += c.chunk.size()
		}
	}
	return size
}

// Close completes the file.
func (w *Writer) Close() (Summary, error) {
	defer w.Abort()
	w.overlap = false
	if err := cmp.Or(w.do(w.endGroup), w.do(w.writing.Wait), w.do(w.writeFooter)); err != nil {
		return Summary{}, err
	}
	s := Summary{Rows: w.rows, Bytes: w.written, Columns: make([]ColumnSummary, 0, len(w.columns))}
	for _, c := range w.columns {
		if c.descr.MaxRepetitionLevel() == 0 {
			s.Columns = append(s.Columns, c.summary())
		}
	}
	return s, nil
}

// Abort frees the writer without completing the file. It is harmless after Close.
func (w *Writer) Abort() {
	w.err = cmp.Or(w.err, errFinished)
	_ = w.writing.Wait() // Its failure no longer matters.
	w.releaseGroup()
	w.pages.discard()
	w.previous.discard()
}

// do runs f unless the writer has failed, and makes its failure the writer's.
func (w *Writer) do(f func() error) error {
	if w.err == nil {
		w.err = arrowpage.CatchPanic(f)
		if w.err != nil {
			w.Abort()
		}
	}
	return w.err
}

func (w *Writer) checkTypes(given *arrow.Schema) error {
	if given == w.schema {
		return nil
	}
	if given.NumFields() != w.schema.NumFields() {
		return fmt.Errorf("%w: a batch has %d columns, and the file %d", batch.ErrSchemaMismatch, given.NumFields(), w.schema.NumFields())
	}
	for i := range given.NumFields() {
		if got, want := given.Field(i), w.schema.Field(i); !sameValues(got.Type, want.Type) {
			return fmt.Errorf("%w: column %q is %s in a batch, and %s in the file", batch.ErrSchemaMismatch, want.Name, got.Type, want.Type)
		}
	}
	return nil
}

// checkRowSize refuses a value that is too large for a page. Only a slice of one row can have one.
func checkRowSize(rec arrow.RecordBatch) error {
	if rec.NumRows() > 1 {
		return nil
	}
	for i, column := range rec.Columns() {
		if size := batch.ColumnSize(column); size > maxValueBytes {
			return &batch.ValueError{Column: rec.ColumnName(i), Err: cast.Invalid(
				"a value of %d MiB is over the limit of %d MiB; store it under Files, and its path in the table", size>>20, maxValueBytes>>20)}
		}
	}
	return nil
}

// sameValues reports whether two types differ at most in how their fields are described.
func sameValues(a, b arrow.DataType) bool {
	nested, ok := a.(arrow.NestedType)
	if !ok || a.ID() != b.ID() {
		return arrow.TypeEqual(a, b)
	}
	return slices.EqualFunc(nested.Fields(), b.(arrow.NestedType).Fields(), func(a, b arrow.Field) bool {
		return sameValues(a.Type, b.Type)
	})
}

// add ends a full row group only when more rows come, so that a caller who then
// closes the file can start on the next while this one is stored.
func (w *Writer) add(rec arrow.RecordBatch) error {
	if w.groupRows == GroupRows || w.Size()-w.written >= w.groupBytes || w.pages.failed {
		if err := w.endGroup(); err != nil {
			return err
		}
	}
	if room := GroupRows - w.groupRows; rec.NumRows() > room {
		first, rest := rec.NewSlice(0, room), rec.NewSlice(room, rec.NumRows())
		defer batch.Release(first, rest)
		if err := w.add(first); err != nil {
			return err
		}
		return w.add(rest)
	}
	if w.group == nil {
		w.group = w.footer.AppendRowGroup()
		for _, c := range w.columns {
			c.chunk = newChunkWriter(c.descr, w.limits, c.values, newChunkPages(w.group.NextColumnChunk(), w.pages))
		}
	}
	w.rows += rec.NumRows()
	w.groupRows += rec.NumRows()
	return w.eachColumn(rec.NumRows(), func(c *columnWriter) error { return c.write(rec) })
}

func (w *Writer) eachColumn(rows int64, f func(*columnWriter) error) error {
	slices.SortStableFunc(w.byCost, func(a, b *columnWriter) int {
		return cmp.Compare(b.chunk.pages.info.UncompressedSize, a.chunk.pages.info.UncompressedSize)
	})
	return forEach(w.byCost, rows*int64(len(w.columns)), f)
}

func (w *Writer) endGroup() error {
	if w.group == nil {
		return nil
	}
	defer w.releaseGroup()
	if err := w.eachColumn(w.groupRows, (*columnWriter).finishChunk); err != nil {
		return err
	}
	for _, c := range w.columns {
		if err := c.chunk.pages.place(w.written); err != nil {
			return err
		}
		w.written += c.chunk.pages.size()
	}
	w.group.SetNumRows(int(w.groupRows))
	w.groups++
	if err := cmp.Or(w.group.Finish(0, w.groups-1), w.writing.Wait()); err != nil {
		return err
	}
	var pages []heldPage
	for _, c := range w.columns {
		pages, c.chunk.pages.pages = append(pages, c.chunk.pages.pages...), nil
	}
	store := w.pages
	if !w.overlap {
		return store.drain(w.out, pages)
	}
	w.pages, w.previous = w.previous, store
	w.writing.Go(func() error { return arrowpage.CatchPanic(func() error { return store.drain(w.out, pages) }) })
	return nil
}

func (w *Writer) releaseGroup() {
	for _, c := range w.columns {
		c.release()
	}
	w.group, w.groupRows = nil, 0
}

func (w *Writer) writeFooter() error {
	footer, err := w.footer.Finish()
	if err != nil {
		return err
	}
	if footer.FileMetaData.KeyValueMetadata, err = w.calendarKeys(); err != nil {
		return err
	}
	end, err := encodeFooter(footer)
	if err != nil {
		return err
	}
	w.written += int64(len(end))
	if _, err := w.out.Write(end); err != nil {
		return err
	}
	return w.out.Flush()
}
