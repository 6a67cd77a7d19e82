package parquetfile

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/fabriclake/fabriclake/internal/rows/batch"
	"github.com/fabriclake/fabriclake/internal/rows/cast"
	"github.com/fabriclake/fabriclake/internal/rows/coltype"
)

// Source reads files in turn, converted to Delta's types. Columns match by
// name, and are null in a file that lacks them. Where types differ, one that
// holds both wins, and otherwise the first, which all values must fit.
// Text in one file is never made to fit the numbers or times of another.
func Source(store Opener, names ...string) batch.Source {
	return func(ctx context.Context, hints batch.Hints, use func(batch.Stream) error) error {
		if len(names) == 0 {
			return fmt.Errorf("%w: there are no Parquet files to read", batch.ErrInvalidData)
		}
		s := source{store: store, names: names, hints: hints, rules: cast.NewColumnRules(hints, false)}
		if err := s.findSchema(ctx); err != nil {
			return err
		}
		return use(batch.Stream{Schema: s.schema, Batches: batch.Produce(func(emit batch.Use) error {
			for i, name := range names {
				if hints.OnFile != nil {
					hints.OnFile(name)
				}
				if err := s.read(ctx, i, emit); err != nil {
					return inFile(name, err)
				}
			}
			return nil
		})})
	}
}

type source struct {
	store Opener
	names []string
	hints batch.Hints
	rules *cast.ColumnRules

	schema *arrow.Schema
	sizes  []int64
	first  *File // The others are opened again, so that memory does not grow with their number.
}

func inFile(name string, err error) error {
	if strings.Contains(err.Error(), name) {
		return err
	}
	return fmt.Errorf("%s: %w", name, err)
}

func (s *source) open(ctx context.Context, name string, size int64) (*File, error) {
	f, err := Open(ctx, s.store, name, size)
	if err != nil {
		return nil, err
	}
	f.PoolText() // as every source does
	return f, f.useDurations()
}

// findSchema finds the columns of all the files.
func (s *source) findSchema(ctx context.Context) error {
	var columns []arrow.Field
	for _, name := range s.names {
		f, err := s.open(ctx, name, -1)
		if err != nil {
			return err
		}
		if _, err := cast.Normalize(batch.Of(f.schema), s.hints); err != nil {
			return inFile(name, err)
		}
		s.first, s.sizes = cmp.Or(s.first, f), append(s.sizes, f.size)
		if columns, err = union(columns, f.schema.Fields()); err != nil {
			return inFile(name, err)
		}
	}
	rows, err := cast.Normalize(batch.Of(arrow.NewSchema(columns, nil)), s.hints)
	s.schema = rows.Schema
	return err
}

// union adds the fields of another file, and widens those that it has in common.
func union(fields, others []arrow.Field) (_ []arrow.Field, err error) {
	find := coltype.Finder(fields)
	for _, other := range others {
		at := find(other.Name)
		if at < 0 {
			fields = append(fields, other)
		} else if fields[at].Type, err = wider(fields[at].Type, other.Type); err != nil {
			return nil, fmt.Errorf("column %q: %w", other.Name, err)
		}
	}
	return fields, nil
}

// wider returns the type that holds both, where that is evident, and otherwise the first.
func wider(a, b arrow.DataType) (arrow.DataType, error) {
	isNumber := func(id arrow.Type) bool { return arrow.IsInteger(id) || arrow.IsFloating(id) }
	switch x, y := a.ID(), b.ID(); {
	case x == arrow.NULL:
		return b, nil
	case y == arrow.NULL, arrow.TypeEqual(a, b):
		return a, nil
	case (x == arrow.DURATION) != (y == arrow.DURATION):
		return nil, fmt.Errorf("%w: it is a duration in one file and not in another, so its unit is unknown; write the files separately", batch.ErrSchemaMismatch)
	case x == arrow.DURATION, y == arrow.STRING && x == arrow.BINARY:
		return a, nil
	case y == arrow.STRING: // As a number, 007 would become 7.
		return b, nil
	case x == y && coltype.Children(a) != nil:
		return widerParts(a, b)
	case isNumber(x) && isNumber(y) && arrow.IsFloating(x) != arrow.IsFloating(y):
		return arrow.PrimitiveTypes.Float64, nil // An integer that this would change is refused when it comes.
	}
	deltaA, errA := coltype.Of(a)
	deltaB, errB := coltype.Of(b)
	if err := cmp.Or(errA, errB); err != nil {
		return nil, err
	}
	if both, ok := cast.Wider(deltaA, deltaB); ok {
		return both, nil
	}
	return a, nil
}

// widerParts is wider for two structs, lists or maps.
func widerParts(a, b arrow.DataType) (arrow.DataType, error) {
	parts, err := union(coltype.Children(a), coltype.Children(b)) // All lists and maps give their parts the same names.
	if err != nil {
		return nil, err
	}
	return coltype.WithChildren(a, parts), nil
}

// read emits the rows of one file.
func (s *source) read(ctx context.Context, index int, emit batch.Use) (err error) {
	f := s.first
	if index > 0 {
		if f, err = s.open(ctx, s.names[index], s.sizes[index]); err != nil {
			return err
		}
	}
	defer f.Close()
	hints := s.hints
	hints.Types = make(map[string]arrow.DataType)
	for _, field := range s.schema.Fields() {
		hints.Types[field.Name] = field.Type
	}
	rows, err := cast.NormalizeWith(f.All(ctx), hints, s.rules)
	if err == nil {
		rows, err = cast.ConformWith(rows, s.schema, s.hints)
	}
	if err != nil {
		return err
	}
	return batch.Each(rows.Batches, emit)
}

// All returns every row and column of the file, as stored.
func (f *File) All(ctx context.Context) batch.Stream {
	return batch.Stream{Schema: f.schema, Batches: batch.Produce(func(emit batch.Use) error {
		for group := range f.groups {
			if err := f.readAll(ctx, group, emit); err != nil {
				return err
			}
		}
		return nil
	})}
}
