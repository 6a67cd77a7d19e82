package csvfile

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/fabriclake/fabriclake/internal/format/jsonfile"
	"github.com/fabriclake/fabriclake/internal/format/textfile"
	"github.com/fabriclake/fabriclake/internal/rows/batch"
	"github.com/fabriclake/fabriclake/internal/rows/cast"
	"github.com/fabriclake/fabriclake/internal/rows/coltype"
	"github.com/fabriclake/fabriclake/internal/rows/infer"
)

// decoder turns chunks into batches.
type decoder struct {
	*plan
	rows     rows
	builders []*cast.Builder // for each column of the schema
	file     *layout
	readers  []reader     // for each column of the file
	numbers  []cast.Place // see placeNumbers

	unescaped []byte // the latest text that needed it
}

func (p *plan) newWorker() textfile.Worker[arrow.RecordBatch] {
	d := &decoder{plan: p}
	for i, f := range textfile.BuilderFields(p.schema, p.hints) {
		d.builders = append(d.builders, cast.NewBuilder(f, p.rulesOf(p.columns[i])))
	}
	return d.decode
}

func (d *decoder) decode(chunk textfile.Chunk) (arrow.RecordBatch, error) {
	d.rows.reset(chunk, d.hints.Unused)
	if err := d.bind(d.rows.layout); err != nil {
		return nil, err
	}
	if err := d.rows.each(d.readBlock); err != nil || d.rows.count == 0 {
		return nil, err
	}
	columns := make([]arrow.Array, len(d.builders))
	for i, b := range d.builders {
		if b.Len() > 0 {
			columns[i] = b.NewArray()
		} else {
			columns[i] = cast.Repeat(nil, b.Type(), d.rows.count)
		}
		defer columns[i].Release()
	}
	return array.NewRecordBatch(d.schema, columns, int64(d.rows.count)), nil
}

// bind matches the columns of a file to those of the schema.
func (d *decoder) bind(l *layout) error {
	if l == d.file {
		return nil
	}
	d.file, d.readers = l, d.readers[:0]
	rules := d.rules[l.delimiter]
	for _, c := range l.columns {
		at, known := d.places[coltype.Fold(c.name)]
		if !known || rules == nil || c.isUnlike(d.columns[at]) {
			return batch.ErrRetyped
		}
		r := reader{decoder: d, rule: rules[at], out: d.builders[at], id: d.builders[at].Type().ID()}
		r.conversion, r.speller = d.rulesOf(d.columns[at]), d.newSpeller(d.columns[at])
		r.quick = r.shortCut()
		if coltype.Children(r.out.Type()) != nil {
			r.nested = jsonfile.NewValueReader(r.out)
		}
		d.readers = append(d.readers, r)
	}
	return nil
}

func (d *decoder) readBlock() error {
	for i := range d.readers {
		if c, err := d.readers[i].readColumn(d.rows.cells[i:], len(d.readers)); err != nil {
			if errors.Is(err, batch.ErrRetyped) {
				return err
			}
			return d.rows.badRow(int(c.start), d.file.columns[i].name, err)
		}
	}
	return nil
}

// reader reads one column of one file.
type reader struct {
	*decoder
	rule
	out        *cast.Builder
	id         arrow.Type
	conversion cast.Rules
	speller    *infer.Speller
	quick      arrow.Type // see shortCut
	nested     *jsonfile.ValueReader
}

// readColumn appends every cell that is a multiple of stride, and returns the
// one that fails.
func (r *reader) readColumn(cells []cell, stride int) (cell, error) {
	if arrow.IsInteger(r.quick) || r.quick == arrow.FLOAT64 || r.quick == arrow.DECIMAL128 {
		r.placeNumbers(cells, stride)
	}
	for i := 0; i < len(cells); i += stride {
		if !cells[i].null() {
			if i = r.readPlain(cells, i, stride); i >= len(cells) {
				break
			}
		}
		if err := r.readCell(cells[i]); err != nil {
			return cells[i], err
		}
	}
	return cell{}, nil
}

// readPlain appends cells from the one at i for as long as they have the plain
// spelling of the column's type, and returns the place of the next.
func (r *reader) readPlain(cells []cell, i, stride int) int {
	text, out := r.rows.text, r.out
	switch r.quick {
	case arrow.STRING:
		for ; i < len(cells) && !r.guessed; i += stride {
			c := &cells[i]
			from, start, end := text, int(c.start), int(c.end)
			if c.needsUnescape() {
				r.unescaped = c.unescape(text, r.unescaped)
				from, start, end = r.unescaped, 0, len(r.unescaped)
			}
			// The chunk is UTF-8, and was cut only at ASCII.
			if c.empty() || out.AppendPart(from, start, end) != nil {
				break
			}
		}
	case arrow.INT8, arrow.INT16, arrow.INT32, arrow.INT64, arrow.FLOAT64, arrow.DECIMAL128:
		i += stride * out.AppendPlains(text, r.numbers[uint32(i)/uint32(stride):])
	case arrow.DATE32, arrow.TIMESTAMP, arrow.BOOL:
		for lastForm := r.lastPlainForm(); i < len(cells) && cells[i].form <= lastForm; i += stride {
			if !out.AppendISO(cells[i].raw(text)) {
				break
			}
		}
	}
	return i
}

// placeNumbers lists where the cells of a column lie. One that cannot be plain counts as empty.
func (r *reader) placeNumbers(cells []cell, stride int) {
	rows := (len(cells) + stride - 1) / stride
	places, lastForm := slices.Grow(r.numbers[:0], rows)[:rows], r.lastPlainForm()
	for row := range places {
		c := &cells[row*stride]
		places[row] = cast.Place{Start: c.start, End: c.end}
		if c.form > lastForm {
			places[row].End = c.start
		}
	}
	r.numbers = places
}

// lastPlainForm allows for quotes, unless those mark text and so may change the type.
func (r *reader) lastPlainForm() form {
	if r.quotesRetype() {
		return bare
	}
	return quoted
}

// quotesRetype reports whether a value in quotes shows that the inferred type is wrong.
func (r *reader) quotesRetype() bool { return r.opts.QuotedIsText && !r.hinted && r.id != arrow.STRING }

// shortCut returns the type of the column if its plain spelling can be read
// without asking the conventions.
func (r *reader) shortCut() arrow.Type {
	if r.conversion.TimeFormat != "" || (r.id == arrow.FLOAT64 || r.id == arrow.DECIMAL128) && !r.readsPoint() {
		return arrow.NULL
	}
	return r.id
}

// readsPoint reports whether a point in a number without commas is the decimal mark.
func (r *reader) readsPoint() bool {
	return r.want[0] != 0 && r.opts.Decimal != ',' && (r.want[1] == 0 || r.file.delimiter != ';')
}

func (r *reader) readCell(c cell) error {
	if c.null() {
		return r.out.AppendNull()
	}
	value := c.value(r.rows.text)
	switch r.id {
	case arrow.STRING:
		// The first value of a column that the sample left empty shows whether it is text.
		if r.guessed && len(bytes.TrimSpace(value)) > 0 {
			if _, fits := r.speller.Read(bytes.TrimSpace(value), [2]infer.Types{infer.Any, infer.Any}); fits[0]|fits[1] != infer.Text {
				return batch.ErrRetyped
			}
			r.guessed = false
		}
		return r.out.AppendUTF8(value) // The chunk is UTF-8, and was cut only at ASCII.
	case arrow.BINARY:
		return textfile.AppendBase64(r.out, value)
	}
	value = bytes.TrimSpace(value)
	switch {
	case len(value) == 0:
		return r.out.AppendNull()
	case c.form != bare && r.quotesRetype(), r.nested == nil && r.isInDoubt(value):
		return batch.ErrRetyped
	case r.nested != nil:
		return r.nested.Append(value)
	case r.quick == arrow.FLOAT64 && infer.AppendDouble(r.out, c.raw(r.rows.text)):
		return nil
	case r.want[0]|r.want[1] != 0:
		return r.appendSpelled(value)
	}
	return r.out.Append(cast.String(textfile.View(value)))
}

// isInDoubt reports whether a value is such as 12E34, in a column whose sample does
// not show whether that is a number or a code.
func (r *reader) isInDoubt(value []byte) bool {
	return r.mayBeCodes && bytes.ContainsAny(value, "eE") && !bytes.ContainsAny(value[1:], ".+-") && cast.IsNumeral(value)
}

// appendSpelled adds a number, time or boolean in the column's convention.
func (r *reader) appendSpelled(value []byte) error {
	plain, err := r.plainSpelling(value)
	switch family := r.want[0] | r.want[1]; {
	case errors.Is(err, batch.ErrRetyped):
		return err
	case err != nil:
		return r.out.Refuse(err)
	case family&infer.Times != 0 && r.opts.DateOrder != "":
		err = cast.CheckCentury(value, plain)
	case family&infer.Numbers != 0 && (r.conversion.Given || bytes.ContainsAny(plain, "eE") && !cast.LooksLikeCode(plain)):
		if err = r.out.CheckCurrency(value); err == nil {
			// As a string, it would be judged again, without the column's other values.
			return r.out.Append(cast.Numeral(textfile.View(plain)))
		}
	}
	if err != nil {
		return err
	}
	return r.out.Append(cast.String(textfile.View(plain)))
}

// plainSpelling returns a value in plain or ISO form.
func (r *reader) plainSpelling(value []byte) ([]byte, error) {
	plain, fits := r.speller.Read(value, r.want)
	switch {
	case fits[0] != 0 && (r.want[1] == 0 || r.complete || bytes.Equal(plain[0], plain[1])),
		fits[0]&infer.Numbers != 0 && r.readsPoint() && bytes.IndexByte(value, ',') < 0 && !cast.HasCurrency(value):
		return plain[0], nil
	case fits[1] != 0 && r.want[0] == 0:
		return plain[1], nil
	case !r.hinted:
		return nil, batch.ErrRetyped
	}
	family := r.speller.Family(value) & (r.want[0] | r.want[1])
	if family != 0 && !r.complete {
		return nil, batch.ErrRetyped
	}
	advice := "correct it, give the column another type, or set the null option if it stands for no value"
	switch {
	case family == infer.Numbers:
		advice = "its decimal mark is not that of the other values or of the decimal option"
	case family == infer.Times:
		advice = "its day and month are not in the order of the other values or of the date order option"
	case !r.conversion.Given && cast.HasCurrency(value):
		advice = "to read it as an amount, " + cast.GiveType
	case r.id == arrow.DATE32 || r.id == arrow.TIMESTAMP:
		advice = "write it as in 2026-03-11 or 2026-03-11 07:15:00, set the date order option if its year has two digits, " +
			cast.GiveTimeFormat + ", or set the null option if it stands for no value"
	}
	return nil, fmt.Errorf("%s does not fit type %s: %s", cast.Brief(value), coltype.Name(r.out.Type()), advice)
}
