package csvfile

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/fabriclake/fabriclake/internal/format/parquetfile"
	"github.com/fabriclake/fabriclake/internal/format/textfile"
	"github.com/fabriclake/fabriclake/internal/rows/batch"
	"github.com/fabriclake/fabriclake/internal/rows/cast"
)

// WriterOptions say how to write CSV.
type WriterOptions struct {
	// Delimiter is a comma, semicolon, tab or pipe. Zero means a comma.
	Delimiter rune
	NoHeader  bool
	// Spreadsheet puts an apostrophe before text that a spreadsheet would run
	// as a formula. The apostrophe is part of the text when it is read back.
	// The header gets a byte-order mark, without which Excel does not take it for UTF-8.
	Spreadsheet bool
	// OnFormula is told of such text that gets no apostrophe. Its error ends the output.
	OnFormula func(text string) error
	// Staging refuses what Fabric's loader would not read as it was written.
	// Errors count rows from the first that this writer got.
	Staging bool
}

// Writer writes rows as UTF-8 with line feeds. Values are as from
// [cast.AppendText]; null is nothing, and empty text is a pair of quotes.
//
// A row of nothing but nulls would be passed over as blank, so one of its cells
// gets a pair of quotes. That reads back as null unless every column is text.
type Writer struct {
	*textfile.Output
	opts      WriterOptions
	delimiter byte
	filler    int // the column that marks a row of nulls
	guard     *stagingGuard
}

// NewWriter returns a writer of rows with Delta's types. The options may be nil.
func NewWriter(to io.Writer, schema *arrow.Schema, opts *WriterOptions) (*Writer, error) {
	w := &Writer{opts: *cmp.Or(opts, &WriterOptions{})}
	delimiter := cmp.Or(w.opts.Delimiter, ',')
	if !strings.ContainsRune(delimiters, delimiter) {
		return nil, fmt.Errorf("the delimiter cannot be %q: use a comma, semicolon, tab or pipe", delimiter)
	}
	if schema.NumFields() == 0 {
		return nil, fmt.Errorf("%w: there are no columns", batch.ErrSchemaMismatch)
	}
	w.delimiter = byte(delimiter)
	var header []byte
	names := speller{opts: &w.opts}
	if w.opts.Spreadsheet {
		header = []byte(byteOrderMark)
	}
	for i, f := range schema.Fields() {
		header = append(names.appendText(header, 0, []byte(f.Name)), w.delimiter)
		if f.Type.ID() != arrow.STRING && f.Type.ID() != arrow.BINARY {
			w.filler = i
		}
	}
	header[len(header)-1] = '\n'
	if w.opts.NoHeader {
		header = nil
	}
	w.Output = textfile.NewOutput(to, header)
	if !w.opts.Staging {
		return w, names.reportFormulas()
	}
	var err error
	if w.guard, err = newStagingGuard(schema); err != nil {
		return nil, err
	}
	return w, nil
}

// Write adds rows of the writer's schema.
func (w *Writer) Write(rows arrow.RecordBatch) error {
	if w.guard != nil {
		if err := w.Fail(w.guard.check(rows, w.Rows())); err != nil {
			return err
		}
	}
	return w.WriteRows(rows, w.spell)
}

func (w *Writer) spell(dst []byte, rows arrow.RecordBatch) ([]byte, func() error) {
	s, p := &speller{opts: &w.opts}, cast.NewPrinter()
	defer p.Release()
	cells, between := make([]cast.Cells, rows.NumCols()), slices.Repeat([]string{string(w.delimiter)}, int(rows.NumCols())+1)
	between[0], between[len(cells)] = "", "\n"
	for i, column := range rows.Columns() {
		cells[i] = p.Text(column)
		if cells[i].IsText() {
			p.Replace(&cells[i], markSpecial(&cells[i], column.Len()), s.appendText)
		}
	}
	if !slices.ContainsFunc(cells, func(c cast.Cells) bool { return !c.HasNulls() }) {
		cells = slices.Insert(cells, w.filler, p.Each(int(rows.NumRows()), func(dst []byte, row int) []byte {
			if slices.ContainsFunc(cells, func(c cast.Cells) bool { return !c.IsNull(row) }) {
				return dst
			}
			return append(dst, `""`...)
		}))
		between = slices.Insert(between, w.filler+1, "")
	}
	return p.Join(dst, int(rows.NumRows()), cells, between), s.reportFormulas
}

// Close writes what is left. It does not close the underlying writer.
func (w *Writer) Close() (parquetfile.Summary, error) {
	if w.guard != nil {
		_ = w.Fail(w.guard.finish())
	}
	return w.Output.Close()
}

// speller spells the text of some rows.
type speller struct {
	opts     *WriterOptions
	formulas []formula // for OnFormula
}

type formula struct {
	row  int
	text string
}

func (s *speller) reportFormulas() error {
	slices.SortStableFunc(s.formulas, func(a, b formula) int { return a.row - b.row })
	for _, f := range s.formulas {
		if err := s.opts.OnFormula(f.text); err != nil {
			return err
		}
	}
	return nil
}

// markSpecial marks the rows whose text may not be written as it is.
func markSpecial(cells *cast.Cells, rows int) []bool {
	marks := make([]bool, rows)
	for row := range marks {
		text := cells.Value(row)
		marks[row] = len(text) == 0 || specialStart[text[0]] || isSpecialEnd(text[len(text)-1])
	}
	for _, special := range []byte(quotable) {
		cells.Mark(marks, func(text []byte) int { return bytes.IndexByte(text, special) })
	}
	return marks
}

// Every delimiter needs quotes, so that a reader cannot take it for the one in use.
const quotable = delimiters + "\"\r\n"

// formulaStarts are the characters that make a spreadsheet run a text.
const formulaStarts = "=+-@\t\r\n＝＋－＠"

var (
	needsQuotes = byteSet(quotable)
	// specialStart has the first byte of all text that needs a closer look.
	specialStart = byteSet(" " + formulaStarts + byteOrderMark)
)

func byteSet(members string) (set [256]bool) {
	for i := range len(members) {
		set[members[i]] = true
	}
	return set
}

func containsAny(s string, set *[256]bool) bool {
	for i := range len(s) {
		if set[s[i]] {
			return true
		}
	}
	return false
}

func (s *speller) appendText(dst []byte, row int, text []byte) []byte {
	switch runs := len(text) > 0 && specialStart[text[0]] && isFormula(textfile.View(text)); {
	case runs && s.opts.Spreadsheet:
		text = append([]byte("'"), text...)
	case runs && s.opts.OnFormula != nil:
		s.formulas = append(s.formulas, formula{row, string(text)})
	}
	if len(text) > 0 && text[0] != ' ' && !isSpecialEnd(text[len(text)-1]) && !containsAny(textfile.View(text), &needsQuotes) && !bytes.HasPrefix(text, []byte(byteOrderMark)) {
		return append(dst, text...)
	}
	dst = append(dst, '"')
	for at := bytes.IndexByte(text, '"'); at >= 0; at = bytes.IndexByte(text, '"') {
		dst, text = append(append(dst, text[:at+1]...), '"'), text[at+1:]
	}
	return append(append(dst, text...), '"')
}

func isFormula(s string) bool {
	first, _ := utf8.DecodeRuneInString(strings.TrimLeft(s, " "))
	return strings.ContainsRune(formulaStarts, first)
}

// isSpecialEnd reports whether a reader may drop a last byte that is not in quotes:
// a space as padding, or Ctrl-Z as the end of the file.
func isSpecialEnd(b byte) bool { return b == ' ' || b == '\x1a' }
