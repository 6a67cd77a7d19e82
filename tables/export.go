package tables

import (
	"cmp"
	"context"
	"errors"
	"io"
	"time"

	"github.com/fabriclake/fabriclake/files"
	"github.com/fabriclake/fabriclake/internal/fileio"
	"github.com/fabriclake/fabriclake/internal/format"
	"github.com/fabriclake/fabriclake/internal/format/csvfile"
	"github.com/fabriclake/fabriclake/internal/rows/batch"
	"github.com/fabriclake/fabriclake/internal/rows/cast"
)

// ExportOptions say how rows become a file. Values are written exactly; in CSV,
// null is an empty field and empty text a pair of quotes.
type ExportOptions struct {
	// Format is Parquet by default or, for a named file, what its extension says.
	Format Format
	// Delimiter separates CSV fields: a comma by default.
	Delimiter rune
	// Spreadsheet starts CSV with a byte-order mark, which Excel needs to read
	// UTF-8, and puts an apostrophe before text that it would run as a formula.
	Spreadsheet bool
	// OnFormula is called with each such text that is written as it is. An error
	// ends the export.
	OnFormula func(text string) error
}

func (o ExportOptions) internal() format.ExportOptions {
	return format.ExportOptions{
		Format:        format.Name(o.Format),
		WriterOptions: csvfile.WriterOptions{Delimiter: o.Delimiter, Spreadsheet: o.Spreadsheet, OnFormula: o.OnFormula},
	}
}

// Export writes the rows to w as one file, and returns how many there were.
func (s *Scan) Export(w io.Writer, opts *ExportOptions) (rows int64, err error) {
	return format.Encode(w, s.stream(), valueOf(opts).internal())
}

// ExportFile is [Scan.Export] to a local file, which is written whole or not at all.
func (s *Scan) ExportFile(path string, opts *ExportOptions) (rows int64, err error) {
	defer annotate(&err, "export to", path)
	o, err := valueOf(opts).internal().ForName(path)
	if err != nil {
		return 0, err
	}
	err = fileio.WriteWhole(path, func(w io.Writer) (err error) {
		rows, err = format.Encode(w, s.stream(), o)
		return err
	})
	return rows, err
}

// SaveOptions adjust [Client.Save].
type SaveOptions struct {
	ExportOptions
	// Types, TimeFormats, Round and Zone are as in [WriteOptions].
	Types       map[string]string
	TimeFormats map[string]string
	Round       bool
	Zone        *time.Location
}

// SaveResult describes a saved file.
type SaveResult struct {
	files.Info
	Rows int64 `json:"rows"`
}

// Save writes the rows of src as one file under Files, whole or not at all,
// replacing any file of that name.
func (c *Client) Save(ctx context.Context, name string, src Source, opts *SaveOptions) (result SaveResult, err error) {
	defer annotate(&err, "save", name)
	if src == nil {
		return result, errNilSource
	}
	defer src.close()
	o := valueOf(opts)
	export, err := o.internal().ForName(name)
	if err != nil {
		return result, err
	}
	plan, err := WriteOptions{Types: o.Types, TimeFormats: o.TimeFormats, Round: o.Round, Zone: o.Zone}.plan()
	if err != nil {
		return result, err
	}
	err = src.read(ctx, plan.Hints(nil), func(rows batch.Stream) error {
		schema, err := plan.Given(nil).Apply(rows)
		if err != nil {
			return err
		}
		if rows, err = cast.ConformWith(rows, schema, plan.Hints(schema)); err != nil {
			return err
		}
		result, err = c.saveStream(ctx, name, rows, export)
		return err
	})
	return result, err
}

// errCutShort ends the upload of a file whose source has failed. The source's own
// error could be [io.EOF], which the upload would take for the end of a whole file.
var errCutShort = errors.New("the rows were cut short")

// saveStream encodes in the caller's goroutine, which runs the source, while
// another uploads.
func (c *Client) saveStream(ctx context.Context, name string, rows batch.Stream, opts format.ExportOptions) (result SaveResult, err error) {
	body, sink := io.Pipe()
	stored := make(chan error, 1)
	go func() {
		var err error
		result.Info, err = c.lake().Files().Write(ctx, name, body)
		body.CloseWithError(err)
		stored <- err
	}()
	defer sink.CloseWithError(errCutShort) // if the source panics
	count, err := format.Encode(sink, rows, opts)
	if err != nil {
		sink.CloseWithError(errCutShort)
	} else {
		sink.Close()
	}
	if err := cmp.Or(err, <-stored); err != nil {
		return SaveResult{}, err
	}
	result.Rows = count
	return result, nil
}
