package parts

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/fabriclake/fabriclake/internal/format/parquetfile"
	"github.com/fabriclake/fabriclake/internal/rows/batch"
)

// expansion is how many times larger than in memory rows are assumed to be, at
// worst, once encoded.
const expansion = 3

// output cuts the rows of one partition into files.
type output struct {
	*writer
	partition []any
	small     bool // all of its rows are known to be few bytes

	file    *file // nil between files
	total   int64 // rows sent
	rows    int64 // rows sent to file
	atWorst int64 // how large file may have become
}

func (o *output) add(rec arrow.RecordBatch) error {
	rec = o.project(rec)
	defer rec.Release()
	for slice := range batch.Split(rec, rec.NumRows(), min(sliceBytes, o.MaxBytes/4)) {
		for from := int64(0); from < slice.NumRows(); {
			n := min(slice.NumRows()-from, o.MaxRows-o.rows, parquetfile.GroupRows-o.rows%parquetfile.GroupRows)
			if err := o.send(section(slice, from, from+n)); err != nil {
				return err
			}
			from += n
		}
	}
	return nil
}

// project returns the columns that files hold. The caller releases the result.
func (o *output) project(rec arrow.RecordBatch) arrow.RecordBatch {
	if o.kept == nil {
		return section(rec, 0, rec.NumRows())
	}
	return batch.Project(rec, o.schema, o.kept)
}

// section is NewSlice, but free for a whole batch.
func section(rec arrow.RecordBatch, from, to int64) arrow.RecordBatch {
	if to-from < rec.NumRows() {
		return rec.NewSlice(from, to)
	}
	rec.Retain()
	return rec
}

// send takes over rows that fit the current file, and ends the file if it is full.
func (o *output) send(rec arrow.RecordBatch) (err error) {
	if o.file == nil {
		if o.file, err = o.start(o.partition, o.total, o.small); err != nil {
			rec.Release()
			return err
		}
	}
	o.total += rec.NumRows()
	o.rows += rec.NumRows()
	o.atWorst += expansion * batch.Size(rec)
	if err := o.file.enqueue(rec); err != nil {
		return err
	}
	full := o.MaxBytes
	if o.wholeGroups && o.rows%parquetfile.GroupRows != 0 {
		full = max(full, parquetfile.MaxGroupBytes)
	}
	// Waiting for the encoder only when the file might be full keeps it busy,
	// and unlike a glance at its progress gives the same cut every time.
	if o.rows < o.MaxRows && o.atWorst >= full {
		o.atWorst = o.file.measure()
	}
	if o.rows == o.MaxRows || o.atWorst >= full {
		o.end(true)
	}
	return nil
}

// end tells the current file, if any, that no more rows will come, and whether it is to be kept.
func (o *output) end(keep bool) {
	if o.file != nil {
		o.file.keep = keep
		close(o.file.jobs)
		o.file, o.rows, o.atWorst = nil, 0, 0
	}
}

// file is a part on its way to the store.
type file struct {
	Part
	w          *writer
	rowsBefore int64 // in its partition
	jobs       chan job
	keep       bool // set before jobs is closed
	touched    bool // the store was asked to write it
}

// job is rows to encode, or else a request for the size so far.
type job struct {
	rows   arrow.RecordBatch
	weight int64
	size   chan<- int64
}

// start begins the next file once there is room for it.
func (w *writer) start(partition []any, rowsBefore int64, small bool) (*file, error) {
	need := int64(w.slotsFor(small))
	if err := w.slots.Acquire(w.ctx, need); err != nil {
		return nil, err
	}
	f := &file{Part: Part{Name: w.Name(len(w.files), partition), Partition: partition}, w: w, rowsBefore: rowsBefore}
	f.jobs = make(chan job, 16*need)
	w.files = append(w.files, f)
	w.running.Go(func() {
		defer w.slots.Release(need)
		f.run()
	})
	return f, nil
}

// enqueue takes over rows.
func (f *file) enqueue(rows arrow.RecordBatch) error {
	j := job{rows: rows, weight: min(batch.Weight(rows), sliceBytes)}
	if err := f.w.queued.Acquire(f.w.ctx, j.weight); err != nil {
		rows.Release()
		return err
	}
	f.jobs <- j
	return nil
}

// measure returns the size of the file once the rows that wait are encoded.
func (f *file) measure() int64 {
	size := make(chan int64)
	f.jobs <- job{size: size}
	return <-size
}

func (f *file) run() {
	body := newPipe(f.w.ctx, f.w.piped)
	stored := make(chan struct{})
	go func() {
		defer close(stored)
		defer body.drain()
		f.fail(f.upload(body))
	}()
	err := f.encode(body)
	f.fail(err)
	body.close(err)
	for j := range f.jobs {
		f.done(j)
	}
	<-stored
	if f.w.Progress != nil && err == nil && f.w.ctx.Err() == nil {
		f.w.reporting.Lock()
		defer f.w.reporting.Unlock()
		f.w.Progress(f.Part)
	}
}

func (f *file) fail(err error) {
	if err != nil && !errors.Is(err, errDropped) {
		f.w.stop(err)
	}
}

// errDropped ends a file whose rows were cut short by a failure that is reported elsewhere.
var errDropped = errors.New("the file was dropped")

func (f *file) encode(out io.Writer) error {
	encoder, err := f.w.NewEncoder(out, f.w.schema)
	if err != nil {
		return err
	}
	for j := range f.jobs {
		if j.size != nil {
			j.size <- encoder.Size()
			continue
		}
		if err = f.w.ctx.Err(); err == nil {
			err = encoder.Write(j.rows)
		}
		f.done(j)
		if err != nil {
			break
		}
	}
	if err == nil && !f.keep {
		err = errDropped
	}
	if err != nil {
		encoder.Abort()
		return f.locate(err)
	}
	f.Summary, err = encoder.Close()
	return f.locate(err)
}

// done frees a job, whether or not it was carried out.
func (f *file) done(j job) {
	if j.size != nil {
		close(j.size)
		return
	}
	j.rows.Release()
	f.w.queued.Release(j.weight)
}

// locate turns a row of the file, in an encoder's error, into a row of the input.
func (f *file) locate(err error) error {
	bad, ok := errors.AsType[*batch.ValueError](err)
	if !ok || bad.Row == 0 {
		return err
	}
	placed := *bad
	placed.Row += f.rowsBefore
	if f.Partition != nil {
		placed.Row = 0
	}
	return &placed
}

func (f *file) upload(body *pipe) error {
	if err := body.await(); err != nil && err != io.EOF { //nolint:errorlint // The pipe ends with io.EOF itself.
		return err
	}
	f.touched = true
	ctx, cancel := context.WithCancel(f.w.caller)
	defer cancel()
	defer context.AfterFunc(f.w.ctx, func() { time.AfterFunc(answerTime, cancel) })()
	if err := f.w.store.Put(ctx, f.Name, body); err != nil {
		return err
	}
	if body.await() != io.EOF { //nolint:errorlint // As above.
		return fmt.Errorf("put %s: the store did not take the whole file", f.Name)
	}
	return nil
}
