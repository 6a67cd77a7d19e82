package diskstore

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestABatchNamesNoFileUntilItsOthersAreDurable(t *testing.T) {
	for _, outcome := range []error{nil, syscall.EIO} {
		synctest.Test(t, func(t *testing.T) {
			store, err := New(t.TempDir())
			require.NoError(t, err)
			batch, settle := store.Batch()
			view := batch.(*Store)
			require.NoError(t, view.Put(t.Context(), "data", strings.NewReader("rows")))
			disk, created := make(chan error), make(chan error)
			require.NoError(t, view.sync(func() error { return <-disk }))
			go func() { created <- view.Create(t.Context(), "commit", []byte("data")) }()

			synctest.Wait()
			assert.NoFileExists(t, filepath.Join(store.dir, "commit"))
			disk <- outcome
			require.ErrorIs(t, <-created, outcome)
			require.ErrorIs(t, view.Replace(t.Context(), "pointer", nil), outcome)
			require.ErrorIs(t, settle(), outcome)
			left, err := os.ReadDir(store.dir)
			require.NoError(t, err)
			assert.Len(t, left, map[error]int{nil: 3, syscall.EIO: 1}[outcome])
		})
	}
}
