// Package scan reads the rows of a snapshot, skipping the files and row groups
// whose statistics rule them out.
package scan

import (
	"context"
	"fmt"
	"io/fs"
	"iter"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/fabriclake/fabriclake/internal/delta/log"
	"github.com/fabriclake/fabriclake/internal/delta/schema"
	"github.com/fabriclake/fabriclake/internal/expr"
	"github.com/fabriclake/fabriclake/internal/format/parquetfile"
	"github.com/fabriclake/fabriclake/internal/parallel"
	"github.com/fabriclake/fabriclake/internal/rows/batch"
	"github.com/fabriclake/fabriclake/internal/rows/coltype"
)

// These bound the memory of a scan, whatever the size of the table.
const (
	// filesAhead is how many files are being opened at once. Opening a small
	// file fetches all of it.
	filesAhead = 16
	// Past narrowColumns they are fewer, since a footer takes a KiB for each column of each row group.
	narrowColumns = 500
	// remoteAhead and localAhead are how many MiB of row groups are fetched before
	// they can be decoded. Over a network, about that much comes with each round trip.
	remoteAhead, localAhead = 32, 4
	// smallGroupsAhead is how many small row groups are being decoded at once.
	smallGroupsAhead = 12
	// smallGroupBytes is the memory that decoding a small row group may take.
	smallGroupBytes = 3 << 20
	// batchesAhead is how many batches of one row group may wait.
	batchesAhead = 1
)

// Options choose the rows and columns of a scan.
type Options struct {
	Columns []string     // matched without case; none means all
	Filter  *expr.Filter // bound to the snapshot's schema; nil means all rows
	Limit   int64        // the most rows to return; 0 means no limit
	// Positions adds two last columns that say where each row lies: see [Positions].
	Positions bool
	// Extra are columns that files may hold beside the table's, and are null elsewhere.
	Extra schema.Fields
	// Only has, for each file, the positions of the rows to read, or nil for all.
	// It may be nil too.
	Only []*roaring.Bitmap
	// LowMemory reads one row group at a time, and in small requests.
	LowMemory bool
}

// positionFields have names that no column of a table has.
var positionFields = []arrow.Field{{Name: "\x00file", Type: arrow.PrimitiveTypes.Int64}, {Name: "\x00position", Type: arrow.PrimitiveTypes.Int64}}

// Positions returns, for each row, the index of its file among those that were
// scanned, and its position in that file. The rows of a scan's batch are of one
// file, and in order.
func Positions(rows arrow.RecordBatch) (files, positions []int64) {
	last := int(rows.NumCols()) - 1
	return rows.Column(last - 1).(*array.Int64).Int64Values(), rows.Column(last).(*array.Int64).Int64Values()
}

// Rows returns the rows of s, in the order of its files. Nothing is fetched until
// the stream is ranged over. As from any source, a string lasts only as long as its batch.
func Rows(ctx context.Context, s *log.Snapshot, opts Options) (batch.Stream, error) {
	return Files(ctx, s, s.Files(), opts)
}

// Files is [Rows] for chosen files, in the order given.
func Files(ctx context.Context, s *log.Snapshot, files []*log.Add, opts Options) (batch.Stream, error) {
	sc, err := newScan(s, files, opts)
	if err != nil {
		return batch.Stream{}, err
	}
	gradual := opts.Limit > 0
	opener := parallel.Ordered[int, rowGroup]{Width: max(filesAhead/(1+len(s.Fields)/narrowColumns), 1), Gradual: gradual, Depth: 1, Work: sc.openFile, Drop: rowGroup.release}
	fetcher := parallel.Ordered[rowGroup, *groupReader]{
		Width: localAhead, Weigh: sc.weighFetch, Gradual: gradual, Depth: 1,
		Work: sc.startGroup, Drop: (*groupReader).release,
	}
	decoder := parallel.Ordered[*groupReader, arrow.RecordBatch]{
		Width: smallGroupsAhead, Weigh: (*groupReader).weighDecoding, Depth: batchesAhead,
		Work: readGroup, Drop: arrow.RecordBatch.Release,
	}
	if sc.remote {
		fetcher.Width = remoteAhead
	}
	if gradual {
		decoder.Width = 1 // Each group that it took early would be fetched, perhaps for nothing.
	}
	if opts.LowMemory {
		fetcher.Width, decoder.Width = 1, 1
	}
	groups := untilEnough(opener.Run(ctx, parallel.Items(candidates(s, files, opts.Filter))), opts.Limit)
	owned := decoder.Run(ctx, fetcher.Run(ctx, groups))
	lent := batch.Map(owned, func(b arrow.RecordBatch) (arrow.RecordBatch, error) { return b, nil }) // releases each after use
	return batch.Stream{Schema: sc.output, Batches: batch.Limit(lent, opts.Limit)}, nil
}

// Count returns how many rows match filter, which may be nil. It reads only the
// files for which the log does not tell.
func Count(ctx context.Context, s *log.Snapshot, filter *expr.Filter) (count int64, err error) {
	var unsure []*log.Add
	bounds := NewBounds(s)
	for _, file := range Prune(s, s.Files(), filter) {
		if rows := file.Rows(); rows >= 0 && (filter == nil || filter.MustMatch(bounds.Of(file))) {
			count += rows
		} else {
			unsure = append(unsure, file)
		}
	}
	opts := Options{Filter: filter}
	if filter != nil {
		opts.Columns = filter.Columns()
	}
	if len(opts.Columns) == 0 && s.Schema().NumFields() > 0 {
		opts.Columns = []string{s.Schema().Field(0).Name}
	}
	rows, err := Files(ctx, s, unsure, opts)
	if err != nil {
		return 0, err
	}
	err = batch.Each(rows.Batches, func(b arrow.RecordBatch) error {
		count += b.NumRows()
		return nil
	})
	return count, err
}

// Prune returns those of files in which the log allows rows that match filter.
func Prune(s *log.Snapshot, files []*log.Add, filter *expr.Filter) (kept []*log.Add) {
	for i := range candidates(s, files, filter) {
		kept = append(kept, files[i])
	}
	return kept
}

// candidates yields the indexes of the files that [Prune] keeps.
func candidates(s *log.Snapshot, files []*log.Add, filter *expr.Filter) iter.Seq[int] {
	return func(yield func(int) bool) {
		bounds := NewBounds(s)
		for i, file := range files {
			if (filter == nil || filter.MayMatch(bounds.Of(file))) && !yield(i) {
				return
			}
		}
	}
}

// untilEnough stops once row groups are sure to give limit rows, unless it is 0,
// and cuts the last one short.
func untilEnough(groups iter.Seq2[rowGroup, error], limit int64) iter.Seq2[rowGroup, error] {
	return func(yield func(rowGroup, error) bool) {
		var sure int64
		for g, err := range groups {
			if g.allMatch {
				kept := g.keptRows()
				if limit > 0 {
					g.Rows -= max(kept-(limit-sure), 0)
				}
				sure += kept
			}
			if !yield(g, err) || limit > 0 && sure >= limit {
				return
			}
		}
	}
}

// scan is what the files of one scan have in common.
type scan struct {
	snapshot  *log.Snapshot
	files     []*log.Add
	only      []*roaring.Bitmap
	fields    schema.Fields // the table's, and then the extra ones
	filter    *expr.Filter
	remote    bool // the table is across a network
	lowMemory bool
	Choice
	output *arrow.Schema // the wanted columns, and any positions
}

// Choice is the columns that a read needs.
type Choice struct {
	// Columns holds the positions of the wanted columns, and then of those that only
	// the filter needs. All make up Input.
	Columns       []int
	Input, Wanted *arrow.Schema
}

// Choose finds the columns and those of the filter among all that s can give.
func Choose(s *log.Snapshot, all []arrow.Field, opts Options) (c Choice, _ error) {
	names := opts.Columns
	if len(names) == 0 {
		for _, f := range all {
			names = append(names, f.Name)
		}
	}
	wanted := len(names)
	if opts.Filter != nil {
		names = slices.Concat(names, opts.Filter.Columns())
	}
	var fields []arrow.Field
	find, taken := coltype.Finder(all), make([]bool, len(all))
	for n, name := range names {
		switch i := find(name); {
		case i < 0:
			return c, fmt.Errorf("%w: %s has no column %q", batch.ErrSchemaMismatch, s.Table.Dir, name)
		case !taken[i]:
			taken[i], c.Columns, fields = true, append(c.Columns, i), append(fields, all[i])
		case n < wanted:
			return c, fmt.Errorf("%w: column %q is asked for twice", batch.ErrSchemaMismatch, name)
		}
	}
	c.Input, c.Wanted = arrow.NewSchema(fields, nil), arrow.NewSchema(fields[:wanted], nil)
	return c, nil
}

func newScan(s *log.Snapshot, files []*log.Add, opts Options) (*scan, error) {
	if opts.Limit < 0 {
		return nil, fmt.Errorf("the limit is %d rows, and cannot be negative: %w", opts.Limit, fs.ErrInvalid)
	}
	sc := &scan{
		snapshot: s, files: files, fields: slices.Concat(s.Fields, opts.Extra), remote: parquetfile.IsRemote(s.Table.Store),
		only: opts.Only, filter: opts.Filter, lowMemory: opts.LowMemory,
	}
	var err error
	if sc.Choice, err = Choose(s, append(s.Schema().Fields(), opts.Extra.Logical().Fields()...), opts); err != nil {
		return nil, err
	}
	sc.output = sc.Wanted
	if opts.Positions {
		sc.output = arrow.NewSchema(slices.Concat(sc.Wanted.Fields(), positionFields), nil)
	}
	return sc, nil
}

// storedBytes guesses the size in its file of the columns of g that the scan reads.
func (sc *scan) storedBytes(g rowGroup) float64 {
	share := float64(len(sc.Columns)) / float64(max(len(sc.snapshot.Fields), 1))
	return share * float64(g.file.Size) * float64(g.Rows) / float64(g.file.rows)
}

// weighFetch guesses the MiB that g holds between being fetched and decoded.
func (sc *scan) weighFetch(g rowGroup) int {
	const readerBytes = 4 << 10 // for each column
	fetched := min(sc.storedBytes(g), float64(g.file.parquet.FetchLimit(len(sc.Columns))))
	return 1 + (int(fetched)+readerBytes*len(sc.Columns))>>20
}

// weighDecoding guesses the memory that decoding this row group takes, counted in
// small row groups. A large group leaves room to decode one more beside it, unless it
// is very wide, so that its pages take more than its batches, or is local and very
// long, so that the other would only wait.
func (r *groupReader) weighDecoding() int {
	const valueBytes, copies = 8, 3 // A page is held as fetched, decompressed and decoded.
	const long, wide = 64 << 20, 200
	bytes := float64(r.Rows)*float64(len(r.Columns))*valueBytes + copies*r.storedBytes(r.rowGroup)
	most := smallGroupsAhead / 2
	if bytes > long && !r.remote || len(r.Columns) > wide {
		most = smallGroupsAhead
	}
	return int(min(1+bytes/smallGroupBytes, float64(most)))
}
