package diskstore

import (
	"cmp"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/fabriclake/fabriclake/files"
)

// maxSyncs limits the files and folders that a batch keeps open.
const maxSyncs = 32

// Batch returns a view of s for some files and the one that will name them, such
// as a commit. Its Put returns while the file is still being made durable. Its
// Create and Replace give no file a name until all of those are, so the syncs
// overlap and a crash still cannot leave a commit without its files.
//
// Settle waits for those syncs. If it fails, the view has named no file since.
func (s *Store) Batch() (view files.Store, settle func() error) {
	b := &Store{dir: s.dir, batch: new(batch)}
	b.batch.syncs.SetLimit(maxSyncs)
	return b, b.settle
}

// batch is the syncs that are under way.
type batch struct {
	mu    sync.Mutex // keeps Go and Wait apart
	syncs errgroup.Group
}

// sync runs some syncs at once, and waits for them unless s is a batch.
func (s *Store) sync(syncs ...func() error) error {
	b := cmp.Or(s.batch, new(batch))
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, do := range syncs {
		b.syncs.Go(do)
	}
	if b == s.batch {
		return nil
	}
	return b.syncs.Wait()
}

// settle waits for the syncs of a batch. Once one has failed, it always fails.
func (s *Store) settle() error {
	if s.batch == nil {
		return nil
	}
	s.batch.mu.Lock()
	defer s.batch.mu.Unlock()
	return s.batch.syncs.Wait()
}
