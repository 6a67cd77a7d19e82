package parquetfile

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"golang.org/x/sync/errgroup"

	"github.com/fabriclake/fabriclake/internal/format/parquetfile/arrowpage"
	"github.com/fabriclake/fabriclake/internal/rows/batch"
)

const (
	maxBatchRows = 1 << 15
	batchBytes   = 2 << 20
	// Wide rows get larger batches, or the cost of each array would outweigh its values.
	wideBatchBytes = 8 << 20
	// worstBatchBytes is the most that the dictionaries of a batch may grow to.
	worstBatchBytes = 32 << 20
	// These are where Spark and delta-rs end a page.
	usualPageRows, usualPageBytes = 20_000, 1 << 20
)

// Read yields some top-level columns of a row group, given by their places in
// [File.Schema]. With no columns, the batches only count the rows.
func (f *File) Read(ctx context.Context, rowGroup int, columns []int) batch.Seq {
	return func(yield func(arrow.RecordBatch, error) bool) {
		g, err := f.Start(ctx, rowGroup, columns, f.groups[rowGroup].Rows)
		if err != nil {
			yield(nil, err)
			return
		}
		defer g.Close()
		g.Batches(ctx)(yield)
	}
}

// Start begins a [File.Read] of at most the first rows of a row group. It fetches
// little more than the pages that hold them, and no more than [File.FetchLimit]
// before they are read. The caller closes the result.
func (f *File) Start(ctx context.Context, rowGroup int, columns []int, rows int64) (*GroupReader, error) {
	g := &GroupReader{file: f, left: min(rows, f.groups[rowGroup].Rows)}
	g.unwanted = f.groups[rowGroup].Rows - g.left
	// Requests go on between calls, and end with the context of the call under way.
	requests, cancel := context.WithCancel(context.WithoutCancel(ctx))
	g.cancel = cancel
	if g.left == 0 {
		return g, nil
	}
	defer context.AfterFunc(ctx, g.cancel)()
	if err := g.attempt(ctx, func() error { return g.open(requests, rowGroup, columns) }); err != nil {
		g.Close()
		return nil, err
	}
	return g, nil
}

// Batches yields the rows that have not been read yet.
func (g *GroupReader) Batches(ctx context.Context) batch.Seq { return g.Range(ctx, 0, g.left) }

// Range passes over some of the rows that have not been read yet, and yields so many
// of those that follow. Pages that hold only the former are not decompressed. It must
// be read to its end before another is asked for.
func (g *GroupReader) Range(ctx context.Context, skip, rows int64) batch.Seq {
	return func(yield func(arrow.RecordBatch, error) bool) {
		defer context.AfterFunc(ctx, g.cancel)()
		for after := max(g.left-skip-rows, 0); g.left-skip > after; skip = 0 {
			var rec arrow.RecordBatch
			if err := g.attempt(ctx, func() (err error) { rec, err = g.next(skip, g.left-skip-after); return err }); err != nil {
				yield(nil, err)
				return
			}
			if !batch.Lend(yield, rec) {
				return
			}
		}
	}
}

// attempt runs a step unless ctx has ended, and explains its failure.
func (g *GroupReader) attempt(ctx context.Context, step func() error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := arrowpage.CatchPanic(step); err != nil {
		return cmp.Or(ctx.Err(), g.file.explain(err))
	}
	return nil
}

// GroupReader reads one row group.
type GroupReader struct {
	file     *File
	cancel   context.CancelFunc // ends its requests
	schema   *arrow.Schema
	columns  []*columnReader
	left     int64
	unwanted int64 // the rows after those
	planned  int64 // of the rows left, those that some column has decoded or is to decode next
	perRow   int64 // values, on average
	maxRows  int64 // of a batch; 0 until the dictionaries have been read
	rowBytes int64 // as far as is known
	average  int64 // by the footer, which guards against long rows after short ones
}

// columnReader reads one top-level column.
type columnReader struct {
	node   *node
	leaves []*leafReader
	places []int       // of the leaves in the file
	result arrow.Array // rows that are decoded and in no batch yet
}

func (g *GroupReader) open(ctx context.Context, rowGroup int, columns []int) error {
	f := g.file
	fields := make([]arrow.Field, len(columns))
	var chunks []*chunkBytes
	for i, index := range columns {
		c := &columnReader{node: f.root.children[index]}
		g.columns, fields[i] = append(g.columns, c), c.node.field
		for leaf := range c.node.eachLeaf {
			r, err := f.openLeaf(rowGroup, leaf)
			if err != nil {
				return fmt.Errorf("column %q: %w", c.node.field.Name, err)
			}
			c.leaves, c.places = append(c.leaves, r), append(c.places, leaf.leaf)
			chunks = append(chunks, r.chunk.pages.source)
			g.rowBytes += max(r.perRow*int64(r.values.width), r.average)
			g.average += r.average
			g.perRow += r.perRow
		}
	}
	g.schema = arrow.NewSchema(fields, nil)
	share := float64(max(g.left, usualPageRows)) / float64(g.left+g.unwanted)
	if err := f.prefetch(ctx, chunks, share); err != nil || g.unwanted == 0 {
		return err
	}
	return g.awaitFirstPages()
}

// awaitFirstPages has all columns wait for the store at once. A first page may
// need several small windows, and decoding visits only a few columns at a time.
func (g *GroupReader) awaitFirstPages() error {
	var columns errgroup.Group
	columns.SetLimit(parallelRequests)
	for _, c := range g.columns {
		for _, leaf := range c.leaves {
			columns.Go(func() error { return c.try(leaf.chunk.ready) })
		}
	}
	return columns.Wait()
}

// try runs a step, and names the column in its failure.
func (c *columnReader) try(step func() error) error {
	if err := arrowpage.CatchPanic(step); err != nil {
		return fmt.Errorf("column %q: %w", c.node.field.Name, err)
	}
	return nil
}

// readDictionaries reads the dictionaries of text, whose lengths the footer hides. A batch is
// to stay safe even if each of its rows has the longest entry of them all.
func (g *GroupReader) readDictionaries() error {
	texts := slices.DeleteFunc(slices.Clone(g.columns), func(c *columnReader) bool {
		return !slices.ContainsFunc(c.leaves, func(leaf *leafReader) bool { return leaf.chunk.text != nil })
	})
	var usual, worst atomic.Int64
	err := forEach(texts, g.left*g.perRow, func(c *columnReader) error {
		for _, leaf := range c.leaves {
			if err := c.try(leaf.chunk.ready); err != nil {
				return err
			}
			if text := leaf.chunk.text; text != nil {
				usual.Add(min(leaf.perRow*int64(text.average), worstBatchBytes))
				worst.Add(min(leaf.perRow*int64(text.longest), worstBatchBytes))
			}
		}
		return nil
	})
	g.rowBytes += usual.Load()
	g.maxRows = min(maxBatchRows, 1+worstBatchBytes/(1+worst.Load()))
	return err
}

func (n *node) eachLeaf(yield func(*node) bool) {
	var walk func(*node) bool
	walk = func(n *node) bool {
		for _, child := range n.children {
			if !walk(child) {
				return false
			}
		}
		return len(n.children) > 0 || yield(n)
	}
	walk(n)
}

// next skips some rows, and returns a batch of at most so many.
func (g *GroupReader) next(skip, most int64) (arrow.RecordBatch, error) {
	if g.maxRows == 0 {
		if err := g.readDictionaries(); err != nil {
			return nil, err
		}
	}
	limit := max(batchBytes, min(int64(len(g.columns))<<14, wideBatchBytes))
	step := min(g.maxRows, max(limit/max(g.rowBytes, 1), 1))
	const cheaper = 2 // than encoding, for each value
	if skip > 0 {
		if err := forEach(g.columns, skip*g.perRow/cheaper, func(c *columnReader) error {
			return c.try(func() error { return c.skip(skip, g.left+g.unwanted, step) })
		}); err != nil {
			return nil, err
		}
		g.left -= skip
	}
	if g.planned == 0 {
		g.planned = min(most, step)
	}
	if err := forEach(g.columns, g.planned*g.perRow/cheaper, func(c *columnReader) error {
		if c.result != nil {
			return nil
		}
		return c.try(func() error { return c.read(int(g.planned), g.left+g.unwanted) })
	}); err != nil {
		return nil, err
	}
	rows := g.planned
	for _, c := range g.columns {
		rows = min(rows, int64(c.result.Len()))
	}
	arrays := make([]arrow.Array, len(g.columns))
	for i, c := range g.columns {
		arrays[i] = c.take(rows)
	}
	defer batch.Release(arrays...)
	rec := array.NewRecordBatch(g.schema, arrays, rows)
	g.left -= rows
	g.planned -= rows
	g.rowBytes = max(batch.Size(rec)/rows, g.average)
	return rec, nil
}

// take removes the first rows from the result, which has more only if another
// column stopped early. The caller releases them.
func (c *columnReader) take(rows int64) arrow.Array {
	all := c.result
	if int64(all.Len()) == rows {
		c.result = nil
		return all
	}
	defer all.Release()
	c.result = array.NewSlice(all, rows, int64(all.Len()))
	return array.NewSlice(all, 0, rows)
}

// Close ends the requests under way, and frees what was not read.
func (g *GroupReader) Close() {
	g.cancel()
	for _, c := range g.columns {
		batch.Release(c.result)
		for _, leaf := range c.leaves {
			leaf.release()
		}
	}
}
