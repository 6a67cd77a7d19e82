package batch

import "github.com/apache/arrow-go/v18/arrow"

// Weight returns about how much memory a batch holds: its [Size], and its arrays' own.
func Weight(rec arrow.RecordBatch) int64 {
	const arrayBytes = 512
	return Size(rec) + rec.NumCols()*arrayBytes
}

// List holds consecutive batches of one schema. The zero List is empty.
type List struct {
	Batches []arrow.RecordBatch
	Rows    int64
	Bytes   int64 // the sum of their weights
}

// Add keeps rec, which the caller goes on owning.
func (l *List) Add(rec arrow.RecordBatch) {
	rec.Retain()
	l.Batches = append(l.Batches, rec)
	l.Rows += rec.NumRows()
	l.Bytes += Weight(rec)
}

// Release empties the list.
func (l *List) Release() {
	Release(l.Batches...)
	*l = List{}
}

// Join makes one batch of several.
func (l *List) Join() error {
	if len(l.Batches) < 2 {
		return nil
	}
	joined, err := Concat(l.Batches...)
	if err != nil {
		return err
	}
	defer joined.Release()
	l.Release()
	l.Add(joined)
	return nil
}

// Flush emits all that is held as one batch, and empties the list.
func (l *List) Flush(emit Use) error {
	defer l.Release()
	if err := l.Join(); err != nil || len(l.Batches) == 0 {
		return err
	}
	return emit(l.Batches[0])
}

// Gather adds rec, and flushes the list once it holds so many bytes.
func (l *List) Gather(rec arrow.RecordBatch, bytes int64, emit Use) error {
	l.Add(rec)
	if l.Bytes < bytes {
		return nil
	}
	return l.Flush(emit)
}
