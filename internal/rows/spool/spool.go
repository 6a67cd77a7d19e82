// Package spool keeps rows for later: in memory while they are few, and in a
// temporary file after that.
package spool

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"math"
	"os"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"

	"github.com/fabriclake/fabriclake/internal/fileio"
	"github.com/fabriclake/fabriclake/internal/rows/batch"
)

// bufferBytes is small, since a caller may have hundreds of spools open.
const bufferBytes = 32 << 10

// Spool holds batches of one schema, in order. All are added before any is read.
// The zero Spool is empty, and keeps nothing in memory.
type Spool struct {
	// MemoryBytes is how much stays in memory. Past it, all rows move to the file.
	MemoryBytes int64

	rows, bytes int64
	held        []arrow.RecordBatch

	file   *fileio.Temp
	buffer *bufio.Writer
	writer *ipc.Writer // nil once reading has begun
}

// Len returns the number of rows.
func (s *Spool) Len() int64 { return s.rows }

// Size returns about how many bytes the rows take in memory.
func (s *Spool) Size() int64 { return s.bytes }

// Add keeps the rows of b, which the caller goes on owning.
func (s *Spool) Add(b arrow.RecordBatch) error {
	if b.NumRows() == 0 {
		return nil
	}
	b.Retain()
	s.held = append(s.held, b)
	s.rows, s.bytes = s.rows+b.NumRows(), s.bytes+batch.Size(b)
	if s.bytes <= s.MemoryBytes {
		return nil
	}
	return explain(s.moveToFile())
}

func (s *Spool) moveToFile() (err error) {
	if s.file == nil {
		if s.file, err = fileio.CreateTemp("fabriclake-*.arrows"); err != nil {
			return err
		}
		s.buffer = bufio.NewWriterSize(s.file, bufferBytes)
		s.writer = ipc.NewWriter(s.buffer, ipc.WithSchema(s.held[0].Schema()), ipc.WithAllocator(batch.Allocator))
	}
	for _, b := range s.held {
		if err := s.writer.Write(b); err != nil {
			return err
		}
	}
	batch.Release(s.held...)
	s.held = nil
	return nil
}

// Batches is a [batch.Seq] of the rows, and can be ranged over many times.
func (s *Spool) Batches(yield func(arrow.RecordBatch, error) bool) {
	if s.file == nil {
		batch.Of(nil, s.held...).Batches(yield)
	} else if err := s.readFile(yield); err != nil {
		yield(nil, explain(err))
	}
}

func (s *Spool) readFile(yield func(arrow.RecordBatch, error) bool) error {
	if s.writer != nil {
		if err := errors.Join(s.writer.Close(), s.buffer.Flush()); err != nil {
			return err
		}
		s.writer, s.buffer = nil, nil
	}
	content := bufio.NewReaderSize(io.NewSectionReader(s.file, 0, math.MaxInt64), bufferBytes)
	reader, err := ipc.NewReader(content, ipc.WithAllocator(batch.Scratch))
	if err != nil {
		return err
	}
	defer reader.Release()
	for reader.Next() {
		if !yield(reader.RecordBatch(), nil) {
			return nil
		}
	}
	return reader.Err()
}

// Reset discards the rows, and leaves the spool empty and ready for others.
func (s *Spool) Reset() {
	batch.Release(s.held...)
	s.file.Discard()
	*s = Spool{MemoryBytes: s.MemoryBytes}
}

func explain(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("keep rows in %s (free some space there, or point TMPDIR elsewhere): %w", os.TempDir(), err)
}
