package fileio

import (
	"cmp"
	"context"
	"io"
	"os"

	"golang.org/x/sync/errgroup"
)

const (
	// syncEvery is how many bytes make it worth starting a sync.
	syncEvery = 4 << 20
	// cachedBytes is how much of a file for another program stays in the system's cache.
	cachedBytes = 32 << 20
)

// Fill lets fill write to a file until ctx ends. It syncs a large file in the
// background as it grows, which leaves the caller's own sync little to wait for.
func Fill(ctx context.Context, file *os.File, fill func(io.Writer) error) error {
	return (&syncingWriter{ctx: ctx, file: file}).fill(fill)
}

type syncingWriter struct {
	ctx  context.Context
	file *os.File
	// uncache gives the memory of what is synced back to the system. The rest of the
	// file then reuses it, which is faster than taking more, and evicts nothing else.
	uncache bool

	written, synced int64
	syncs           errgroup.Group
}

func (w *syncingWriter) fill(fill func(io.Writer) error) error {
	w.syncs.SetLimit(1)
	return cmp.Or(fill(w), w.syncs.Wait()) // A later sync need not repeat the failure of one of these.
}

func (w *syncingWriter) Write(p []byte) (int, error) {
	if err := w.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := w.file.Write(p)
	w.written += int64(n)
	if end := w.written; end-w.synced >= syncEvery && w.syncs.TryGo(func() error { return w.sync(end) }) {
		w.synced = end
	}
	return n, err
}

func (w *syncingWriter) sync(end int64) error {
	err := w.file.Sync()
	if w.uncache && end > cachedBytes {
		uncache(w.file, cachedBytes, end-cachedBytes)
	}
	return err
}
