// Package feed reads what changed between versions of a table: from its change data
// files where a commit has them, and else from the files that it added and removed.
package feed

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/fabriclake/fabriclake/internal/delta"
	"github.com/fabriclake/fabriclake/internal/delta/alter"
	"github.com/fabriclake/fabriclake/internal/delta/log"
	"github.com/fabriclake/fabriclake/internal/delta/rowchange"
	"github.com/fabriclake/fabriclake/internal/delta/scan"
	"github.com/fabriclake/fabriclake/internal/delta/schema"
	"github.com/fabriclake/fabriclake/internal/expr"
	"github.com/fabriclake/fabriclake/internal/parallel"
	"github.com/fabriclake/fabriclake/internal/rows/batch"
	"github.com/fabriclake/fabriclake/internal/rows/cast"
	"github.com/fabriclake/fabriclake/internal/rows/coltype"
)

// maxPartsAtOnce bounds the deletion vectors that one scan holds.
const maxPartsAtOnce = 256

// changeFields follow the table's columns.
var changeFields = []arrow.Field{
	{Name: schema.ChangeFeedColumns[0], Type: coltype.String, Nullable: true},
	{Name: schema.ChangeFeedColumns[1], Type: coltype.Long, Nullable: true},
	{Name: schema.ChangeFeedColumns[2], Type: coltype.Timestamp, Nullable: true},
}

// Schema returns the columns of the changes up to s.
func Schema(s *log.Snapshot) (*arrow.Schema, error) {
	for _, name := range schema.ChangeFeedColumns {
		if coltype.Find(s.Schema(), name) >= 0 {
			return nil, fmt.Errorf("%w: the table has a column %q, which its changes need for themselves; rename it", batch.ErrSchemaMismatch, name)
		}
	}
	fields := s.Schema().Fields()
	for i := range fields {
		fields[i].Nullable = true // A column may be newer than a change.
	}
	return arrow.NewSchema(append(fields, changeFields...), nil), nil
}

// Options choose among the changes.
type Options struct {
	Columns []string     // of [Schema], matched without case; none means all
	Filter  *expr.Filter // bound to [Schema]; nil means all rows
	Limit   int64        // the most rows to return; 0 means no limit
}

// Rows returns the changes that the commits from a version up to s made, oldest
// first. Within a commit, deletes and preimages come before inserts and postimages. A
// commit that cannot be explained is refused here, before any row is read.
func Rows(ctx context.Context, s *log.Snapshot, from int64, opts Options) (batch.Stream, error) {
	all, err := Schema(s)
	if err != nil {
		return batch.Stream{}, err
	}
	r := &reader{end: s, filter: opts.Filter}
	if r.Choice, err = scan.Choose(s, all.Fields(), scan.Options{Columns: opts.Columns, Filter: opts.Filter}); err != nil {
		return batch.Stream{}, err
	}
	steps, files, err := s.Steps(ctx, from)
	if err != nil {
		return batch.Stream{}, err
	}
	parts, err := partsOf(steps, files)
	if err != nil {
		return batch.Stream{}, err
	}
	if r.origins, err = trace(steps, parts, r.tableColumns()); err != nil {
		return batch.Stream{}, err
	}
	return batch.Stream{Schema: r.Wanted, Changes: &batch.Versions{From: from, To: s.Version()}, Batches: batch.Limit(r.read(ctx, parts), opts.Limit)}, nil
}

// reader reads the parts of one range of versions.
type reader struct {
	end         *log.Snapshot
	filter      *expr.Filter
	scan.Choice // among the columns of [Schema]
	origins     map[*log.Snapshot]origins
}

// tableColumns returns the positions of the table's own columns that are read.
func (r *reader) tableColumns() []int {
	return slices.DeleteFunc(slices.Clone(r.Columns), func(at int) bool { return at >= len(r.end.Fields) })
}

// read makes one scan of each run of parts that share a definition, so that many
// small commits are fetched at once.
func (r *reader) read(ctx context.Context, parts []part) batch.Seq {
	return batch.Produce(func(emit batch.Use) error {
		for len(parts) > 0 {
			n := 1
			for n < min(len(parts), maxPartsAtOnce) && parts[n].table == parts[0].table {
				n++
			}
			rows, err := r.scan(ctx, parts[:n])
			if err == nil {
				err = batch.Each(rows, emit)
			}
			if err != nil {
				return explainMissing(err)
			}
			parts = parts[n:]
		}
		return nil
	})
}

func explainMissing(err error) error {
	if gone, ok := errors.AsType[delta.MissingError](err); ok {
		return fmt.Errorf("%w: the changes need %s, which has been vacuumed or deleted; read the table, and go on from the version after it", delta.ErrVersionNotFound, gone.Name)
	}
	return err
}

func (r *reader) scan(ctx context.Context, parts []part) (batch.Seq, error) {
	table, files := parts[0].table, make([]*log.Add, len(parts))
	for i, p := range parts {
		files[i] = p.file
	}
	only, err := parallel.Map(ctx, log.MaxFetches, parts, func(ctx context.Context, p part) (*roaring.Bitmap, error) { return p.positions(ctx) })
	if err != nil {
		return nil, err
	}
	opts := scan.Options{Columns: []string{rowchange.ChangeTypeColumn}, Extra: schema.FieldsOf(changeFields[:1]), Positions: true, Only: only}
	places := make([]int, len(r.Columns)) // of the table's columns in the scan; 0 for none
	for i, column := range r.Columns {
		if at, ok := r.origins[table][column]; ok {
			places[i], opts.Columns = len(opts.Columns), append(opts.Columns, table.Fields[at].Name)
		}
	}
	if r.filter != nil && table.Schema().Equal(r.end.Schema()) && r.origins[table].isIdentity(r.tableColumns()) &&
		!slices.ContainsFunc(r.filter.Columns(), func(name string) bool { return coltype.Find(table.Schema(), name) < 0 }) {
		opts.Filter = r.filter // so that it skips files
	}
	rows, err := scan.Files(ctx, table, files, opts)
	return batch.Map(rows.Batches, func(b arrow.RecordBatch) (arrow.RecordBatch, error) {
		indexes, _ := scan.Positions(b)
		if len(indexes) == 0 {
			return nil, nil
		}
		p := parts[indexes[0]]
		changes, err := r.label(b, places, p)
		if err != nil {
			return nil, err
		}
		defer changes.Release()
		return r.choose(changes, b.Column(0).(*array.String), p)
	}), err
}

// label gives the rows of a scan the columns of the input. The caller releases them.
func (r *reader) label(rows arrow.RecordBatch, places []int, p part) (_ arrow.RecordBatch, err error) {
	if p.changeType == "" && rows.Column(0).NullN() > 0 {
		return nil, delta.Damaged("a row of the change data file %s has no %s", p.file.Path, rowchange.ChangeTypeColumn)
	}
	constants := []any{p.changeType, p.commit.Version, p.commit.Time.UnixMicro()} // of changeFields
	columns := make([]arrow.Array, len(r.Columns))
	defer batch.Release(columns...)
	for i, column := range r.Columns {
		field, extra := r.Input.Field(i), column-len(r.end.Fields)
		switch {
		case places[i] > 0, extra == 0 && p.changeType == "":
			if columns[i], err = cast.Array(rows.Column(places[i]), field.Type, nil); err != nil {
				return nil, fmt.Errorf("version %d changed a row whose column %q has had another type since; read up to that version first: %w", p.commit.Version, field.Name, err)
			}
		case extra >= 0:
			columns[i] = cast.Repeat(constants[extra], field.Type, int(rows.NumRows()))
		default:
			columns[i] = cast.Repeat(nil, field.Type, int(rows.NumRows()))
		}
	}
	return array.NewRecordBatch(r.Input, columns, rows.NumRows()), nil
}

// choose returns the wanted columns of those changes that belong to a part and pass
// the filter, or nil if none does.
func (r *reader) choose(changes arrow.RecordBatch, storedTypes *array.String, p part) (_ arrow.RecordBatch, err error) {
	wanted := array.NewRecordBatch(r.Wanted, changes.Columns()[:r.Wanted.NumFields()], changes.NumRows())
	if r.filter == nil && p.takes == nil {
		return wanted, nil
	}
	defer wanted.Release()
	var matches *array.Boolean
	if r.filter != nil {
		if matches, err = r.filter.Eval(changes); err != nil {
			return nil, err
		}
		defer matches.Release()
	}
	var chosen []int32
	for row := range int(changes.NumRows()) {
		if (matches == nil || matches.Value(row)) && (p.takes == nil || p.takes(storedTypes.Value(row))) {
			chosen = append(chosen, int32(row))
		}
	}
	return batch.Pick(wanted, chosen)
}

// origins maps the positions of columns in the last version of a range to those in
// an earlier one. A column that did not exist then has no entry.
type origins map[int]int

// isIdentity reports whether some columns are all where they were.
func (o origins) isIdentity(columns []int) bool {
	return !slices.ContainsFunc(columns, func(column int) bool {
		at, ok := o[column]
		return !ok || at != column
	})
}

// trace follows columns of the last step back to each definition that a part has.
func trace(steps []log.Step, parts []part, columns []int) (map[*log.Snapshot]origins, error) {
	if len(parts) == 0 {
		return nil, nil
	}
	t := tracer{now: origins{}, restored: map[int]columnAt{}}
	for _, column := range columns {
		t.now[column] = column
	}
	found := map[*log.Snapshot]origins{steps[len(steps)-1].After: t.now}
	for _, step := range slices.Backward(steps) {
		if step.After == parts[0].table {
			break
		}
		if step.Before == step.After {
			continue
		}
		earlier, err := t.back(step)
		if err != nil {
			return nil, fmt.Errorf("version %d (%s) %w, so earlier rows cannot be read with the later columns; read the changes on either side of it apart, or leave the column out: %w",
				step.Version, step.Operation, err, errors.ErrUnsupported)
		}
		found[step.Before] = earlier
	}
	return found, nil
}

// tracer follows columns back through the log.
type tracer struct {
	now origins
	// restored has the columns that are dropped for now, as a later restore brings them
	// back. Under column mapping their values stay in the files meanwhile.
	restored map[int]columnAt
}

// columnAt is a column of one definition of the table.
type columnAt struct {
	table *log.Snapshot
	at    int
}

// back moves to the definition before a step, and returns where the columns are in it.
func (t *tracer) back(step log.Step) (origins, error) {
	earlier := origins{}
	for column, later := range t.restored {
		if was := findStored(step.Before, later.table.Fields[later.at].PhysicalName(later.table.Mapping)); was >= 0 {
			if err := checkWidened(columnAt{step.Before, was}, later); err != nil {
				return nil, err
			}
			earlier[column] = was
			delete(t.restored, column)
		}
	}
	for column, at := range t.now {
		was, err := originOf(step, at)
		switch {
		case err != nil:
			return nil, err
		case was >= 0:
			earlier[column] = was
		case step.Operation == "RESTORE" && step.Before.Mapping != schema.MappingNone:
			t.restored[column] = columnAt{step.After, at}
		}
	}
	t.now = earlier
	return earlier, nil
}

// originOf returns where a column was before a step, or -1 if the step added it.
func originOf(step log.Step, column int) (int, error) {
	before, after := step.Before, step.After
	field := after.Fields[column]
	var was int
	var previous []string
	if step.Engine == log.Engine && json.Unmarshal([]byte(step.Parameters[alter.PreviousNamesParameter]), &previous) == nil && len(previous) == len(after.Fields) {
		was = coltype.Find(before.Schema(), previous[column])
	} else if was = findStored(before, field.PhysicalName(after.Mapping)); was < 0 {
		for _, old := range before.Fields {
			sameName := coltype.Fold(old.Name) == coltype.Fold(field.Name)
			if (sameName || before.Mapping == schema.MappingNone) && findStored(after, old.PhysicalName(before.Mapping)) < 0 {
				return 0, fmt.Errorf("removed column %q and added %q, which may be the same", old.Name, field.Name)
			}
		}
	}
	if was < 0 {
		return was, nil
	}
	return was, checkWidened(columnAt{before, was}, columnAt{after, column})
}

// checkWidened refuses a column whose earlier values cannot be read in its later type.
func checkWidened(before, after columnAt) error {
	from, to := before.table.Fields[before.at].Type, after.table.Fields[after.at].Type
	logicalFrom, logicalTo := from.Arrow(schema.MappingNone), to.Arrow(schema.MappingNone)
	if !widens(logicalFrom, logicalTo) || !widens(from.Arrow(before.table.Mapping), to.Arrow(after.table.Mapping)) {
		return fmt.Errorf("changed column %q from %s to %s", after.table.Fields[after.at].Name, coltype.Name(logicalFrom), coltype.Name(logicalTo))
	}
	return nil
}

// findStored returns the position of the column that data files know by a name, or -1.
func findStored(s *log.Snapshot, name string) int {
	return slices.IndexFunc(s.Fields, func(f schema.Field) bool { return coltype.Fold(f.PhysicalName(s.Mapping)) == coltype.Fold(name) })
}

// widens reports whether values of one type mean the same in another. Between two
// kinds of number that is checked for each value.
func widens(from, to arrow.DataType) bool {
	both, ok := cast.Wider(to, from)
	return ok && coltype.Name(both) == coltype.Name(to) || cast.KindOf(from).IsNumber() && cast.KindOf(to).IsNumber()
}
