package delta

import (
	"context"
	"fmt"
	"io"
	"sync/atomic"

	"github.com/fabriclake/fabriclake/fabric"
	"github.com/fabriclake/fabriclake/files"
)

const (
	// maxFetches is how many small files are read at once.
	maxFetches = 32
	// headSize is how much of a commit is enough to tell it from any other:
	// its start holds the time and the unique names of its files.
	headSize = 4096
)

// Table is a Delta table in a store. It is safe for concurrent use.
type Table struct {
	store   files.Store
	dir     string
	rt      fabric.Runtime
	standIn bool                     // see [Table.StandIn]
	last    atomic.Pointer[Snapshot] // the latest that was seen, if any
}

// Open returns the table in a folder, which need not exist yet. It does no I/O.
func Open(store files.Store, dir string, rt fabric.Runtime) *Table {
	return &Table{store: store, dir: dir, rt: rt.WithDefaults()}
}

// Latest returns the table as it is now. After the first call it reads only
// the commits that are new.
func (t *Table) Latest(ctx context.Context) (*Snapshot, error) {
	_, s, err := t.refresh(ctx, t.skim)
	return s, err
}

// lister is [Table.list] or [Table.skim].
type lister func(context.Context) (*listing, error)

func (t *Table) refresh(ctx context.Context, list lister) (*listing, *Snapshot, error) {
	l, known, err := t.survey(ctx, list)
	if err != nil {
		return nil, nil, err
	}
	s, err := t.load(ctx, l, known, l.latest)
	if err == nil {
		t.last.Store(s)
	}
	return l, s, err
}

// At returns the table as it was at a version.
func (t *Table) At(ctx context.Context, version int64) (*Snapshot, error) {
	l, known, err := t.survey(ctx, t.list)
	if err != nil {
		return nil, err
	}
	return t.loadPast(ctx, l, known, version)
}

func (t *Table) loadPast(ctx context.Context, l *listing, known *Snapshot, version int64) (*Snapshot, error) {
	if version < 0 || version > l.latest {
		return nil, fmt.Errorf("%w: %s has no version %d; its latest is %d", ErrVersionNotFound, t.dir, version, l.latest)
	}
	if version < l.latest && !l.reaches(version) {
		return nil, fmt.Errorf("%w: version %d of %s has been cleaned out of its log", ErrVersionNotFound, version, t.dir)
	}
	s, err := t.load(ctx, l, known, version)
	if err == nil && version < l.latest {
		s = new(*s) // It may be the one that t remembers.
		s.past = true
	}
	return s, err
}

// survey lists the log. In the same round trip it checks the remembered
// snapshot, and returns that too if it is a version of the table now there.
func (t *Table) survey(ctx context.Context, list lister) (*listing, *Snapshot, error) {
	known := t.last.Load()
	if known == nil {
		l, err := list(ctx)
		return l, nil, err
	}
	current := make(chan bool, 1)
	go func() { current <- t.isCurrent(ctx, known) }()
	l, err := list(ctx)
	if !<-current {
		known = nil
	}
	return l, known, err
}

// isCurrent reports whether the commit that made s is surely still in the log.
// It is not once the table has been dropped and made again.
func (t *Table) isCurrent(ctx context.Context, s *Snapshot) bool {
	head, err := t.readHead(ctx, s.version)
	return err == nil && head != "" && head == s.head
}

func headOf(commit []byte) string { return string(commit[:min(len(commit), headSize)]) }

func (t *Table) readHead(ctx context.Context, version int64) (string, error) {
	head, err := readRange(ctx, t.store, t.commitName(version), 0, headSize)
	return string(head), err
}

func readRange(ctx context.Context, store files.Store, name string, offset, length int64) ([]byte, error) {
	body, err := store.Open(ctx, name, offset, length)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	return io.ReadAll(body)
}
