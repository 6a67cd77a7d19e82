package scan

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sync/atomic"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"golang.org/x/sync/errgroup"

	"github.com/fabriclake/fabriclake/internal/delta"
	"github.com/fabriclake/fabriclake/internal/delta/dv"
	"github.com/fabriclake/fabriclake/internal/delta/log"
	"github.com/fabriclake/fabriclake/internal/delta/schema"
	"github.com/fabriclake/fabriclake/internal/format/parquetfile"
	"github.com/fabriclake/fabriclake/internal/rows/batch"
	"github.com/fabriclake/fabriclake/internal/rows/cast"
	"github.com/fabriclake/fabriclake/internal/rows/coltype"
)

// dataFile is a data file that a scan has open. The last user closes it.
type dataFile struct {
	log.StoredFile
	index   int // among the files of the scan
	parquet *parquetfile.File
	users   atomic.Int64
	rows    int64
	kept    []byte   // a bit for each row, set unless it is deleted; nil if none is
	sources []source // for each column of the scan's input
}

// source is where a file's values of one column come from: a column that it
// stores, or else one value for all rows.
type source struct {
	stored int // the position in the file, or -1
	column storedColumn
	value  any
}

func (f *dataFile) release() {
	if f.users.Add(-1) == 0 {
		f.parquet.Close()
	}
}

// keepOnly passes over all rows but those at some positions, which are not deleted.
func (f *dataFile) keepOnly(positions *roaring.Bitmap) {
	f.kept = make([]byte, bitutil.BytesForBits(f.rows))
	for position := range roaring.Values(positions) {
		bitutil.SetBit(f.kept, int(position))
	}
}

// rowGroup is one use of an open file.
type rowGroup struct {
	parquetfile.RowGroup
	file     *dataFile
	index    int
	allMatch bool // there is no need to run the filter
}

func (g rowGroup) release() { g.file.release() }

// keptRows returns how many rows of g are not deleted.
func (g rowGroup) keptRows() int64 {
	if g.file.kept == nil {
		return g.Rows
	}
	return int64(bitutil.CountSetBits(g.file.kept, int(g.FirstRow), int(g.Rows)))
}

// openFile emits the row groups of a file that may hold rows for the scan.
func (sc *scan) openFile(ctx context.Context, index int, emit func(rowGroup) bool) (err error) {
	defer delta.Recover(&err)
	add := sc.files[index]
	f, err := openData(ctx, sc.snapshot.Table, add)
	if gone, ok := errors.AsType[delta.MissingError](err); ok && sc.snapshot.IsPast() {
		return sc.snapshot.ErrGone(gone.Name)
	}
	if err != nil {
		return err
	}
	defer f.release()
	f.index = index
	f.parquet.PoolText()
	if sc.lowMemory {
		f.parquet.FetchLittle()
	}
	if sc.only != nil && sc.only[index] != nil {
		f.keepOnly(sc.only[index])
	}
	if f.sources, err = sc.sources(add, f.parquet.Schema()); err != nil {
		return f.AsDamage(err)
	}
	for i, group := range f.parquet.RowGroups() {
		bounds := func(path []string) batch.Bounds { return sc.groupBounds(f, i, path) }
		if group.Rows == 0 || sc.filter != nil && !sc.filter.MayMatch(bounds) {
			continue
		}
		g := rowGroup{group, f, i, sc.filter == nil || sc.filter.MustMatch(bounds)}
		if g.keptRows() == 0 {
			continue
		}
		f.users.Add(1)
		if !emit(g) {
			break
		}
	}
	return nil
}

// openData fetches a file's footer and its deletion vector at the same time.
func openData(ctx context.Context, t *log.Table, add *log.Add) (*dataFile, error) {
	store, name, err := t.Locate(ctx, add.Path)
	if err != nil {
		return nil, err
	}
	f := &dataFile{StoredFile: log.StoredFile{Store: store, Name: name, Size: log.KnownSize(add.Size)}}
	var vector []byte
	var fetch errgroup.Group
	if add.DeletionVector != nil {
		fetch.Go(func() (err error) {
			vector, err = readVector(ctx, t, add)
			return err
		})
	}
	f.parquet, err = parquetfile.Open(ctx, store, name, f.Size)
	vectorErr := fetch.Wait()
	if err != nil {
		return nil, f.AsDamage(err)
	}
	for _, group := range f.parquet.RowGroups() {
		f.rows += group.Rows
	}
	err = vectorErr
	if add.StoredRows() >= 0 && add.StoredRows() != f.rows {
		err = delta.Damaged("%s holds %d rows, and the log says %d", name, f.rows, add.StoredRows())
	}
	if err == nil && add.DeletionVector != nil {
		f.kept, err = dv.Decode(vector, f.rows, add.DeletionVector.Cardinality)
		err = badVector(t, add, err)
	}
	if err != nil {
		f.parquet.Close()
		return nil, err
	}
	f.users.Store(1)
	return f, nil
}

// sources finds the scan's columns for a file with the given schema.
func (sc *scan) sources(add *log.Add, stored *arrow.Schema) ([]source, error) {
	s, fields := sc.snapshot, stored.Fields()
	if s.Mapping == schema.MappingID && !slices.ContainsFunc(fields, func(f arrow.Field) bool { return parquetfile.IDOf(f) >= 0 }) {
		return nil, cast.Invalid("it has no field ids, by which this table finds its columns")
	}
	find := storedFinder(fields, s.Mapping)
	sources := make([]source, len(sc.Columns))
	for i, column := range sc.Columns {
		var err error
		src, field := source{stored: -1}, sc.fields[column]
		if slices.Contains(s.Partitions, column) {
			src.value, err = s.PartitionValue(add, field)
		} else if at := find(field); at >= 0 {
			src.stored = at
			src.column, err = newStoredColumn(fields[src.stored], field, sc.Input.Field(i).Type, s.Mapping)
		}
		if err != nil {
			return nil, err
		}
		sources[i] = src
	}
	return sources, nil
}

// groupBounds returns what is known of a column of the scan in one row group.
func (sc *scan) groupBounds(f *dataFile, group int, path []string) batch.Bounds {
	i := coltype.Find(sc.Input, path[0])
	if i < 0 {
		return batch.Bounds{}
	}
	if f.sources[i].stored < 0 {
		return exactly(f.sources[i].value)
	}
	if stored := f.sources[i].column.storedPath(path[1:]); stored != nil {
		return f.parquet.Bounds(group, stored)
	}
	return batch.Bounds{}
}

// DeletedRows returns the positions that a file's deletion vector, if any, deletes.
func DeletedRows(ctx context.Context, t *log.Table, file *log.Add) (*roaring.Bitmap, error) {
	deleted := roaring.New()
	if file.DeletionVector == nil {
		return deleted, nil
	}
	vector, err := readVector(ctx, t, file)
	if err != nil {
		return nil, err
	}
	rows := file.StoredRows()
	if rows < 0 { // The log should count them, but only the file does.
		f, err := openData(ctx, t, file)
		if err != nil {
			return nil, err
		}
		defer f.release()
		rows = f.rows
	}
	kept, err := dv.Decode(vector, rows, file.DeletionVector.Cardinality)
	if err != nil {
		return nil, badVector(t, file, err)
	}
	for position := range int(rows) {
		if !bitutil.BitIsSet(kept, position) {
			deleted.AddInt(position)
		}
	}
	return deleted, nil
}

// readVector returns the encoded deletion vector of a file that has one.
func readVector(ctx context.Context, t *log.Table, file *log.Add) ([]byte, error) {
	v := file.DeletionVector
	uri, err := v.URI()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", t.Dir, err)
	}
	if uri == "" {
		data, err := dv.Inline(v.PathOrInlineDV, int(v.SizeInBytes))
		return data, badVector(t, file, err)
	}
	store, name, err := t.Locate(ctx, uri)
	if err != nil {
		return nil, err
	}
	offset := int64(1) // the first vector follows the file's version
	if v.Offset != nil {
		offset = int64(*v.Offset)
	}
	if offset < 0 || v.SizeInBytes < 0 {
		return nil, badVector(t, file, errors.New("its offset or size is negative"))
	}
	frame, err := log.ReadRange(ctx, store, name, offset, int64(v.SizeInBytes)+dv.FrameSize)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, delta.Missing("deletion vector file " + name)
	}
	if err != nil {
		return nil, err
	}
	data, err := dv.Unframe(frame, int(v.SizeInBytes))
	if err != nil {
		return nil, badVector(t, file, fmt.Errorf("in %s: %w", name, err))
	}
	return data, nil
}

// badVector says whose vector a decoding error, which may be nil, is about.
func badVector(t *log.Table, file *log.Add, err error) error {
	if err == nil {
		return nil
	}
	return delta.Damaged("the deletion vector of %s in %s: %v", file.Path, t.Dir, err)
}
