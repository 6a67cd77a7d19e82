package tables

import (
	"context"
	"iter"
	"sync/atomic"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/fabriclake/fabriclake/internal/backend"
	"github.com/fabriclake/fabriclake/internal/delta/log"
	"github.com/fabriclake/fabriclake/internal/delta/scan"
	"github.com/fabriclake/fabriclake/internal/expr"
	"github.com/fabriclake/fabriclake/internal/ingest"
	"github.com/fabriclake/fabriclake/internal/rows/batch"
	"github.com/fabriclake/fabriclake/internal/rows/coltype"
	"github.com/fabriclake/fabriclake/internal/rows/gorows"
	"github.com/fabriclake/fabriclake/tables/tabletypes"
)

// ReadOptions adjust [Read] and [Client.Scan]. The zero value reads all of the
// latest version.
type ReadOptions struct {
	// Columns picks columns and their order. For a struct, its fields do that.
	Columns []string
	Where   Filter
	// Limit is the greatest number of rows to return; 0 means all.
	Limit int64
	// Version picks an earlier version, as in new(int64(3)).
	Version *int64
	// AsOf picks the version that was the latest at a time.
	AsOf time.Time
	// Zone is the zone of times in Where that have none. Nil means UTC.
	Zone *time.Location
	// Sampling matters only on a mirror.
	Sampling Sampling
}

// Sampling says how much of a table a mirror copies.
type Sampling = tabletypes.Sampling

// version checks the options, and returns the version that they pick.
func (o *ReadOptions) version() (ingest.Version, error) {
	switch {
	case o.Limit < 0:
		return nil, errorf(ErrInvalidOptions, "the limit cannot be negative")
	case o.Version != nil && !o.AsOf.IsZero():
		return nil, errorf(ErrInvalidOptions, "give a version or a time, not both")
	case o.Where.err != nil:
		return nil, o.Where.err
	case o.Version != nil:
		return func(t *log.Table, ctx context.Context) (*log.Snapshot, error) { return t.At(ctx, *o.Version) }, nil
	case !o.AsOf.IsZero():
		return func(t *log.Table, ctx context.Context) (*log.Snapshot, error) { return t.AtTime(ctx, o.AsOf) }, nil
	}
	return (*log.Table).Latest, nil
}

// Scan is a read of one version of a table. It holds nothing that needs closing,
// and its rows can be taken once: by [Scan.Batches], [Scan.RecordReader] or
// [Scan.Export], or as the [Source] of a write. Replacing rows of the same table
// from a scan of its latest version gives [ErrConflict] if the table has changed since.
type Scan struct {
	Schema  *arrow.Schema
	Version int64
	// Sample is set when a mirror holds only the first rows of the real table.
	Sample bool

	table   string
	origin  batch.Origin
	changes *batch.Versions
	batches batch.Seq
	taken   atomic.Bool
}

// Scan prepares to read a table as Arrow record batches.
func (c *Client) Scan(ctx context.Context, table string, opts *ReadOptions) (_ *Scan, err error) {
	defer annotate(&err, "read", table)
	o := valueOf(opts)
	t, choice, err := c.openToRead(ctx, table, o)
	if err != nil {
		return nil, err
	}
	rows, err := scan.Rows(ctx, t.Snapshot, choice)
	if err != nil {
		return nil, err
	}
	if t.Sample {
		c.lake().Runtime().Logger.WarnContext(ctx, "reading a sample, not the whole table", "table", t.Name().String(), "rows", t.Snapshot.Detail().Rows)
	}
	s := &Scan{Schema: rows.Schema, Version: t.Snapshot.Version(), Sample: t.Sample, table: table, batches: rows.Batches}
	if o.Version == nil && o.AsOf.IsZero() {
		s.origin = t.Origin()
	}
	return s, nil
}

// openToRead returns the version of a table that the options ask for, and their
// choice of its rows and columns.
func (c *Client) openToRead(ctx context.Context, table string, o ReadOptions) (t *ingest.Table, choice scan.Options, err error) {
	pick, err := o.version()
	if err != nil {
		return nil, choice, err
	}
	access := backend.Access{Intent: backend.IntentRead, Sampling: o.Sampling, Earlier: o.Version != nil || !o.AsOf.IsZero()}
	if t, err = c.lake().OpenAt(ctx, table, access, pick); err != nil {
		return nil, choice, err
	}
	if o.Sampling.Whole {
		if err := t.NeedWhole("this read"); err != nil {
			return nil, choice, err
		}
	}
	choice.Columns, choice.Limit = coltype.ResolveAll(batch.Stream{Schema: t.Snapshot.Schema()}, o.Columns), o.Limit
	choice.Filter, err = t.Bind(o.Where.parsed, t.Snapshot.Schema(), o.Zone)
	return t, choice, err
}

// Count returns the number of rows that [Client.Scan] would. It reads only the
// files for which the table's log does not give the answer. A mirror's sample
// gives [ErrSample].
func (c *Client) Count(ctx context.Context, table string, opts *ReadOptions) (rows int64, err error) {
	defer annotate(&err, "count", table)
	t, choice, err := c.openToRead(ctx, table, valueOf(opts))
	if err != nil {
		return 0, err
	}
	if err := t.NeedWhole("a count"); err != nil {
		return 0, err
	}
	rows, err = scan.Count(ctx, t.Snapshot, choice.Filter)
	if choice.Limit > 0 {
		rows = min(rows, choice.Limit)
	}
	return rows, err
}

// Batches yields the rows, and stops after the first error. A batch, and any
// slice of its numbers, is valid until the loop body ends; Retain it to keep it
// longer. Strings taken from it stay valid. Leaving the loop early releases
// everything.
func (s *Scan) Batches() iter.Seq2[arrow.RecordBatch, error] {
	return batch.Map(s.stream().Batches, func(b arrow.RecordBatch) (arrow.RecordBatch, error) { return batch.DetachText(b), nil })
}

// RecordReader returns the rows for libraries that take an Arrow reader. A batch
// is valid until the next call of Next. Release the reader to end the scan.
func (s *Scan) RecordReader() array.RecordReader {
	return array.ReaderFromIter(s.Schema, func(yield func(arrow.RecordBatch, error) bool) {
		for b, err := range s.Batches() {
			if err == nil {
				b.Retain() // the reader releases it
			}
			if !yield(b, err) {
				return
			}
		}
	})
}

func (s *Scan) stream() batch.Stream {
	return batch.Stream{Schema: s.Schema, Origin: s.origin, Changes: s.changes, Batches: func(yield func(arrow.RecordBatch, error) bool) {
		if s.taken.Swap(true) {
			yield(nil, errorf(ErrInvalidOptions, "this scan of %s has been read; start another", s.table))
			return
		}
		for b, err := range s.batches {
			annotate(&err, "read", s.table)
			if !yield(b, err) {
				return
			}
		}
	}}
}

func (s *Scan) read(_ context.Context, hints batch.Hints, use func(batch.Stream) error) error {
	return useNormalized(s.stream(), hints, use)
}

func (*Scan) close() {}

// Read yields the rows of a table as structs or as maps with string keys, and
// stops after the first error. Leaving the loop early releases everything.
//
// A struct reads only its own columns, by the tags in the package comment. In a
// map, dates and times are time.Time, and decimals are json.Number.
func Read[T any](ctx context.Context, c *Client, table string, opts *ReadOptions) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		if err := readInto(ctx, c, table, valueOf(opts), yield); err != nil {
			var zero T
			yield(zero, err)
		}
	}
}

func readInto[T any](ctx context.Context, c *Client, table string, opts ReadOptions, yield func(T, error) bool) error {
	unfit := func(err error) error {
		annotate(&err, "read", table)
		return err
	}
	if len(opts.Columns) == 0 {
		var err error
		if opts.Columns, err = gorows.Columns[T](); err != nil {
			return unfit(err)
		}
	}
	s, err := c.Scan(ctx, table, &opts)
	if err != nil {
		return err
	}
	rows := s.stream()
	if fields, err := gorows.Schema[T](); err == nil { // a field may name its column by the heading
		named := rows.Schema.Fields()
		for _, field := range fields.Fields() {
			if i := coltype.FindHeading(rows.Schema, field.Name); i >= 0 {
				named[i].Name = field.Name
			}
		}
		rows = coltype.Relabel(rows, named)
	}
	return decodeStream(rows, unfit, yield)
}

// ScanBatch returns a scan of rows that are in memory, such as the result of a
// Spark statement, so that they can be exported or written to a table. Its
// Version is 0. The caller keeps the batch until the scan has been read.
func ScanBatch(rows arrow.RecordBatch) *Scan {
	return &Scan{Schema: rows.Schema(), table: "rows in memory", batches: func(yield func(arrow.RecordBatch, error) bool) {
		if rows.NumRows() > 0 {
			yield(rows, nil)
		}
	}}
}

// Filter selects rows. Make one with [Where]; the zero Filter is no filter.
type Filter struct {
	parsed *expr.Expr
	err    error
}

// Where returns a filter in a subset of Spark SQL: comparisons, AND, OR, NOT, IN,
// BETWEEN, LIKE, arithmetic, CASE, CAST and the common functions, with SQL's logic
// for nulls. Each ? stands for the next argument, which is always a value and
// never SQL. A syntax error is reported by the call that uses the filter.
//
//	tables.Where("year = ? AND `ward name` IN (?)", 2026, []string{"A", "B"})
func Where(condition string, args ...any) Filter {
	parsed, err := expr.Parse(condition, args...)
	return Filter{parsed: parsed, err: err}
}

// IsZero reports whether there is no filter.
func (f Filter) IsZero() bool { return f.parsed == nil && f.err == nil }
