package parquetfile

import (
	"context"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"golang.org/x/sync/errgroup"

	"github.com/fabriclake/fabriclake/internal/batch"
)

const (
	maxBatchRows = 1 << 15
	batchBytes   = 4 << 20
	// usualPageRows is where Spark and delta-rs end a page.
	usualPageRows = 20_000
	// assumedBytes stands for the size of a string until a batch has shown it,
	// since a dictionary hides that from the footer.
	assumedBytes = 256
)

// Read yields some top-level columns of a row group, given by their places in
// [File.Schema]. With no columns, the batches only count the rows.
func (f *File) Read(ctx context.Context, rowGroup int, columns []int) batch.Seq {
	return f.ReadFirst(ctx, rowGroup, columns, f.groups[rowGroup].Rows)
}

// ReadFirst is [File.Read] for at most the first rows of a row group. It fetches
// little more than the pages that hold them.
func (f *File) ReadFirst(ctx context.Context, rowGroup int, columns []int, rows int64) batch.Seq {
	return func(yield func(arrow.RecordBatch, error) bool) {
		g := groupReader{left: min(rows, f.groups[rowGroup].Rows)}
		g.unwanted = f.groups[rowGroup].Rows - g.left
		if g.left == 0 {
			return
		}
		defer g.release()
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		err := guard(func() error { return g.open(ctx, f, rowGroup, columns) })
		for err == nil && g.left > 0 {
			var rec arrow.RecordBatch
			if err = ctx.Err(); err != nil {
				err = storeError{err}
			} else if rec, err = g.next(); err == nil && !batch.Lend(yield, rec) {
				return
			}
		}
		if err != nil {
			yield(nil, f.explain(err))
		}
	}
}

// groupReader reads one row group.
type groupReader struct {
	schema   *arrow.Schema
	columns  []*columnReader
	left     int64
	unwanted int64 // the rows after those
	rowBytes int64 // as far as is known
	average  int64 // by the footer, which guards against long rows after short ones
}

// columnReader reads one top-level column.
type columnReader struct {
	node   *node
	leaves []*leafReader
	places []int       // of the leaves in the file
	result arrow.Array // of the latest read
}

func (g *groupReader) open(ctx context.Context, f *File, rowGroup int, columns []int) error {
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
			chunks = append(chunks, r.source)
			g.rowBytes += max(r.assumed, r.average)
			g.average += r.average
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
func (g *groupReader) awaitFirstPages() error {
	var columns errgroup.Group
	columns.SetLimit(2 * parallelRequests)
	for _, c := range g.columns {
		for _, leaf := range c.leaves {
			columns.Go(func() error {
				return guard(func() error {
					if err := leaf.pages.ready(); err != nil {
						return fmt.Errorf("column %q: %w", c.node.field.Name, err)
					}
					return nil
				})
			})
		}
	}
	return columns.Wait()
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

func (g *groupReader) next() (arrow.RecordBatch, error) {
	// Wide rows get larger batches, or the cost of each array would outweigh its values.
	limit := max(batchBytes, min(int64(len(g.columns))<<14, 2*batchBytes))
	rows := min(g.left, maxBatchRows, max(limit/max(g.rowBytes, 1), 1))
	const cheaper = 4 // than encoding, for each value
	err := forEach(g.columns, rows*int64(len(g.columns))/cheaper, func(c *columnReader) error {
		if err := guard(func() error { return c.read(int(rows), rows == g.left+g.unwanted) }); err != nil {
			return fmt.Errorf("column %q: %w", c.node.field.Name, err)
		}
		return nil
	})
	arrays := make([]arrow.Array, len(g.columns))
	for i, c := range g.columns {
		if arrays[i], c.result = c.result, nil; arrays[i] != nil {
			defer arrays[i].Release()
		}
	}
	if err != nil {
		return nil, err
	}
	rec := array.NewRecordBatch(g.schema, arrays, rows)
	g.left -= rows
	g.rowBytes = max(batch.Size(rec)/rows, g.average)
	return rec, nil
}

func (g *groupReader) release() {
	for _, c := range g.columns {
		for _, leaf := range c.leaves {
			leaf.release()
		}
	}
}
