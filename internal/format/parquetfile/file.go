package parquetfile

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/parquet/metadata"

	"github.com/fabriclake/fabriclake/files"
	"github.com/fabriclake/fabriclake/internal/format/parquetfile/arrowpage"
	"github.com/fabriclake/fabriclake/internal/parallel"
	"github.com/fabriclake/fabriclake/internal/rows/batch"
)

const (
	// smallFileBytes is the most that is fetched whole to save a second request.
	smallFileBytes = 1 << 20
	// tailBytes is fetched from a larger file, in the hope that it holds the footer.
	tailBytes = 64 << 10
)

// Opener is the part of a [files.Store] that reading needs.
type Opener interface {
	Open(ctx context.Context, name string, offset, length int64) (io.ReadCloser, error)
	Stat(ctx context.Context, name string) (files.Info, error)
}

// File is an open Parquet file. It is safe for concurrent use.
type File struct {
	store Opener
	name  string
	size  int64
	tail  []byte // the last bytes of the file, or all of a small one

	meta   *metadata.FileMetaData
	summed bool // the footer has our checksum, so its checksums of page headers hold
	root   *node
	schema *arrow.Schema
	groups []RowGroup

	fetchesLittle bool // see [File.FetchLittle]
	pooledText    bool // see [File.PoolText]
}

// RowGroup places a row group among the rows of its file, counted from 0.
type RowGroup struct{ FirstRow, Rows int64 }

// Open reads the footer of a file of the given size, which is negative if
// unknown. A small file is fetched whole, by that one request.
//
// Here and in [File.Read], a file that is damaged or not Parquet gives an
// error that matches [batch.ErrInvalidData].
func Open(ctx context.Context, store Opener, name string, size int64) (*File, error) {
	if err := arrowpage.Check(); err != nil {
		return nil, err
	}
	f := &File{store: store, name: name, size: size}
	err := arrowpage.CatchPanic(func() error { return f.open(ctx) })
	if errors.Is(err, errNoTrailer) && size >= 0 {
		// Some writers record a wrong size in the Delta log.
		if info, statErr := store.Stat(ctx, name); statErr == nil && info.Size != size {
			return Open(ctx, store, name, info.Size)
		}
	}
	if err != nil {
		return nil, f.explain(err)
	}
	return f, nil
}

// Schema returns the columns as stored, which need not have Delta's types.
// INT96 is a timestamp in microseconds, and every form of list is a list.
func (f *File) Schema() *arrow.Schema { return f.schema }

// Omit leaves a field of a struct column out of the schema and of all reads,
// unless it is the only one. It must come before any other use of the file.
func (f *File) Omit(column, field string) {
	for _, n := range f.root.children {
		i := slices.IndexFunc(n.children, func(child *node) bool { return child.field.Name == field })
		if n.field.Name == column && i >= 0 && len(n.children) > 1 {
			n.children = slices.Delete(n.children, i, i+1)
			n.field.Type = arrow.StructOf(fieldsOf(n.children)...)
		}
	}
	f.schema = arrow.NewSchema(fieldsOf(f.root.children), nil)
}

// PoolText has the text of a batch reused once it is released, so no string may be
// kept from it. That saves a copy, and garbage that would double the heap. It must
// come before any read.
func (f *File) PoolText() { f.pooledText = true }

// RowGroups returns the row groups in order. The caller must not change them.
func (f *File) RowGroups() []RowGroup { return f.groups }

// Close ends the use of the file. Batches that were retained stay valid.
func (f *File) Close() error {
	f.tail = nil
	return nil
}

func (f *File) open(ctx context.Context) error {
	if err := f.fetchTail(ctx); err != nil {
		return err
	}
	if err := f.readFooter(ctx); err != nil {
		return err
	}
	if err := f.resolveSchema(nil); err != nil {
		return err
	}
	return f.listGroups()
}

func (f *File) fetchTail(ctx context.Context) error {
	if f.size < 0 {
		head, err := f.fetchUpTo(ctx, smallFileBytes+1)
		f.size = int64(len(head))
		if err != nil || f.size <= smallFileBytes {
			f.tail = head
			return err
		}
		info, err := f.store.Stat(ctx, f.name)
		if err != nil {
			return storeError{err}
		}
		f.size = info.Size
	}
	length := f.size
	if length > smallFileBytes {
		length = tailBytes
	}
	tail := make([]byte, length)
	err := f.fetch(ctx, tail, f.size-length)
	if errors.Is(err, errShort) {
		return errNoTrailer
	}
	f.tail = tail
	return err
}

func (f *File) listGroups() error {
	var rows int64
	for _, group := range f.meta.RowGroups {
		if group.NumRows < 0 || rows+group.NumRows < 0 || len(group.Columns) != f.meta.NumColumns() {
			return errors.New("a row group does not fit the schema")
		}
		f.groups = append(f.groups, RowGroup{rows, group.NumRows})
		rows += group.NumRows
	}
	// A few old writers left the total at zero.
	if total := f.meta.GetNumRows(); total != rows && total != 0 {
		return fmt.Errorf("it claims %d rows, and its row groups hold %d", total, rows)
	}
	return nil
}

// storeError marks a failure to get bytes, as against a fault in them.
type storeError struct{ error }

// explain names the file in an error, and blames its content unless the store failed.
func (f *File) explain(err error) error {
	if failure, ok := errors.AsType[storeError](err); ok {
		return failure.error
	}
	if errors.Is(err, errors.ErrUnsupported) {
		return fmt.Errorf("%s: %w", f.name, err)
	}
	// The cause is not wrapped: an io.EOF from a decoder must not pass for the end of the rows.
	return fmt.Errorf("%w: cannot read %s as Parquet: %s", batch.ErrInvalidData, f.name, err.Error())
}

// worthSharing is the number of values from which more cores make work faster.
const worthSharing = 1 << 15

// forEach calls f for each item, on every core if that pays for so many values.
// A panic comes back as an error.
func forEach[T any](items []T, values int64, f func(T) error) error {
	each := func(some []T) (err error) {
		for i := 0; i < len(some) && err == nil; i++ {
			err = arrowpage.CatchPanic(func() error { return f(some[i]) })
		}
		return err
	}
	if values < worthSharing {
		return each(items)
	}
	const mostTasks = 128 // A column of a very wide table is too little work for a goroutine.
	tasks := slices.Collect(slices.Chunk(items, 1+len(items)/mostTasks))
	return parallel.Each(context.Background(), runtime.GOMAXPROCS(0), tasks, func(_ context.Context, some []T) error {
		return each(some)
	})
}
