package cast

import (
	"math"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/fabriclake/fabriclake/internal/rows/coltype"
)

// Printer spells rows a column at a time, so that what depends on a type is decided
// once. It makes [Cells] of each column, and then joins them into lines.
type Printer struct {
	// text and spans hold what cells refer to, and only grow until the release.
	text  []byte
	spans []span
	block block
}

var printers = sync.Pool{New: func() any { return new(Printer) }}

// NewPrinter returns a printer, for use by one goroutine.
func NewPrinter() *Printer { return printers.Get().(*Printer) }

// Release ends the use of the printer and its cells.
func (p *Printer) Release() {
	p.text, p.spans = p.text[:0], p.spans[:0]
	printers.Put(p)
}

// span is the place of one value in a text.
type span struct{ from, to int }

// Cells is a column that is ready to be joined into lines.
type Cells struct {
	column arrow.Array
	// null stands for a null, and any other value stands between prefix and suffix.
	null, prefix, suffix string
	// If fixed is set, the values are spelled as they are joined. Otherwise they are
	// spans of text.
	fixed bool
	text  []byte
	spans []span
}

// IsText reports whether the values may hold any characters. Otherwise they are
// numbers, times or booleans, and neither [Cells.Value] nor [Cells.Mark] applies.
func (c *Cells) IsText() bool { return !c.fixed }

// HasNulls reports whether any row is null.
func (c *Cells) HasNulls() bool { return c.column != nil && c.column.NullN() > 0 }

// IsNull reports whether a row is null.
func (c *Cells) IsNull(row int) bool { return c.column != nil && c.column.IsNull(row) }

// Value returns the text in a row, which means nothing if that is null.
func (c *Cells) Value(row int) []byte { return c.text[c.spans[row].from:c.spans[row].to] }

// Mark sets the mark of each row in which index finds something. That is given the
// text of many rows at once, and returns an offset or -1.
func (c *Cells) Mark(marks []bool, index func([]byte) int) {
	for row := 0; row < len(c.spans); row++ {
		from := c.spans[row].from
		found := index(c.text[from:])
		if found < 0 {
			return
		}
		for c.spans[row].to <= from+found {
			row++
		}
		marks[row] = true
	}
}

// Replace gives each marked row that is not null the text that spell appends for its
// present one. The cells cannot be marked again.
func (p *Printer) Replace(c *Cells, marks []bool, spell func(dst []byte, row int, text []byte) []byte) {
	if !slices.Contains(marks, true) {
		return
	}
	start := len(p.text)
	p.text = append(p.text, c.text...)
	for row, marked := range marks {
		if marked && !c.IsNull(row) {
			from := len(p.text) - start
			p.text = spell(p.text, row, c.Value(row))
			c.spans[row] = span{from, len(p.text) - start}
		}
	}
	c.text = p.text[start:]
}

// newSpans returns n spans, all of which the caller must set.
func (p *Printer) newSpans(n int) []span {
	start := len(p.spans)
	p.spans = slices.Grow(p.spans, n)[:start+n]
	return p.spans[start:]
}

// Each returns cells with what spell appends for each of so many rows.
func (p *Printer) Each(rows int, spell func(dst []byte, row int) []byte) Cells {
	start, spans := len(p.text), p.newSpans(rows)
	for row := range spans {
		from := len(p.text) - start
		p.text = spell(p.text, row)
		spans[row] = span{from, len(p.text) - start}
	}
	return Cells{text: p.text[start:], spans: spans}
}

// Text returns the cells of a column, as from [AppendText].
func (p *Printer) Text(column arrow.Array) Cells {
	c, ok := fixedCells(column)
	if ok {
		return c
	}
	switch a := column.(type) {
	case *array.String:
		return p.strings(a)
	case *array.Struct, *array.List, *array.Map:
		c = p.json(column)
		c.null = ""
		c = p.joined(column.Len(), []Cells{c}, []string{"", ""})
	default:
		c = p.Each(column.Len(), func(dst []byte, row int) []byte { return AppendText(dst, column, row) })
	}
	c.column = withNullBitmap(column)
	return c
}

// withNullBitmap returns a column or, if its type keeps nulls elsewhere than in a
// bitmap, one with the same nulls. That needs no release.
func withNullBitmap(column arrow.Array) arrow.Array {
	switch column.(type) {
	case *array.Null, *array.Dictionary, *array.RunEndEncoded:
		valid := make([]bool, column.Len())
		for row := range valid {
			valid[row] = ScalarAt(column, row).kind != KindNull
		}
		b := array.NewBooleanBuilder(memory.DefaultAllocator)
		b.AppendValues(valid, valid)
		return b.NewArray()
	}
	return column
}

// fixedCells is [Printer.Text] for the types whose values fit a room.
func fixedCells(column arrow.Array) (c Cells, ok bool) {
	c = Cells{column: column, fixed: true}
	if KindOf(column.DataType()) == KindInstant {
		c.suffix = "Z"
	}
	return c, fitsRoom(column.DataType())
}

func (p *Printer) strings(a *array.String) Cells {
	c := Cells{column: a, spans: p.newSpans(a.Len())}
	if a.Len() > 0 {
		offsets := a.ValueOffsets()
		for i := range c.spans {
			c.spans[i] = span{int(offsets[i] - offsets[0]), int(offsets[i+1] - offsets[0])}
		}
		c.text = a.ValueBytes()
	}
	return c
}

// json returns the cells of a column, as from [AppendJSON].
func (p *Printer) json(column arrow.Array) Cells {
	c, ok := fixedCells(column)
	switch a := column.(type) {
	case *array.Date32, *array.Timestamp:
		c.prefix, c.suffix = `"`, c.suffix+`"`
	case *array.Float32:
		ok = allFinite(a.Float32Values())
	case *array.Float64:
		ok = allFinite(a.Float64Values())
	case *array.String:
		if ok = isStorable(a); ok {
			c = p.jsonStrings(a)
		}
	case *array.Struct:
		columns := make([]arrow.Array, a.NumField())
		for i := range columns {
			columns[i] = a.Field(i)
		}
		cells, between := p.members(coltype.Children(a.DataType()), columns)
		c, ok = p.joined(a.Len(), cells, between), true
	case *array.Map:
		if ok = a.Keys().DataType().ID() == arrow.STRING; ok {
			c = p.lists(a, "{}", []string{"", ":", ","}, a.Keys(), a.Items())
		}
	case *array.List:
		c, ok = p.lists(a, "[]", []string{"", ","}, a.ListValues()), true
	}
	if !ok {
		return p.Each(column.Len(), func(dst []byte, row int) []byte { return AppendJSON(dst, column, row) })
	}
	c.column, c.null = column, "null"
	return c
}

func allFinite[T float32 | float64](values []T) bool {
	return !slices.ContainsFunc(values, func(f T) bool { return !(math.Abs(float64(f)) <= math.MaxFloat64) })
}

// jsonStrings takes strings that are all UTF-8.
func (p *Printer) jsonStrings(a *array.String) Cells {
	c, marks := p.strings(a), make([]bool, a.Len())
	c.prefix, c.suffix = `"`, `"`
	c.Mark(marks, func(text []byte) int { return indexEscaped(Bytes(text).text) })
	p.Replace(&c, marks, func(dst []byte, _ int, text []byte) []byte { return appendEscaped(dst, Bytes(text).text) })
	return c
}

// lists returns the cells of arrays or maps. Each entry is made of the parts, with
// the texts between them, of which the last is a comma.
func (p *Printer) lists(a array.ListLike, brackets string, between []string, parts ...arrow.Array) Cells {
	var first, last int64
	if a.Len() > 0 {
		first, _ = a.ValueOffsets(0)
		_, last = a.ValueOffsets(a.Len() - 1)
	}
	cells := make([]Cells, len(parts))
	for i, part := range parts {
		used := array.NewSlice(part, first, last)
		defer used.Release()
		cells[i] = p.json(used)
	}
	entries := p.joined(int(last-first), cells, between)
	c := Cells{prefix: brackets[:1], suffix: brackets[1:], text: entries.text, spans: p.newSpans(a.Len())}
	for row := range c.spans {
		c.spans[row] = span{}
		if start, end := a.ValueOffsets(row); start < end {
			c.spans[row] = span{entries.spans[start-first].from, entries.spans[end-1-first].to - len(",")}
		}
	}
	return c
}

// members returns the cells of JSON objects, and the texts around them.
func (p *Printer) members(fields []arrow.Field, columns []arrow.Array) (cells []Cells, between []string) {
	cells, between = make([]Cells, len(columns)), make([]string, len(columns)+1)
	between[0] = "{"
	for i, column := range columns {
		if i > 0 {
			between[i] = ","
		}
		between[i] = string(append(AppendJSONString([]byte(between[i]), fields[i].Name), ':'))
		cells[i] = p.json(column)
	}
	between[len(columns)] += "}"
	return cells, between
}

// AppendJSONLines appends each row as a JSON object and a line feed.
func (p *Printer) AppendJSONLines(dst []byte, fields []arrow.Field, rows arrow.RecordBatch) []byte {
	cells, between := p.members(fields, rows.Columns())
	between[len(cells)] += "\n"
	return p.Join(dst, int(rows.NumRows()), cells, between)
}

// Join appends a line for each of so many rows. Between has the text before each
// cell, and then that after the last.
func (p *Printer) Join(dst []byte, rows int, cells []Cells, between []string) []byte {
	return p.block.join(dst, rows, cells, between, nil)
}

// joined returns the lines of [Printer.Join] as cells.
func (p *Printer) joined(rows int, cells []Cells, between []string) Cells {
	start, spans := len(p.text), p.newSpans(rows)
	p.text = p.block.join(p.text, rows, cells, between, spans)
	return Cells{text: p.text[start:], spans: spans}
}
