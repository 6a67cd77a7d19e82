// Package storedir lists the folders of a [files.Store].
package storedir

import (
	"context"
	"errors"
	"io/fs"
	"iter"

	"github.com/fabriclake/fabriclake/files"
)

// Entries lists a folder that need not exist. One that is missing, or goes
// while it is being listed, has no more entries.
func Entries(ctx context.Context, store files.Store, dir string, recursive bool) iter.Seq2[files.Info, error] {
	return func(yield func(files.Info, error) bool) {
		for info, err := range store.List(ctx, dir, recursive) {
			if errors.Is(err, fs.ErrNotExist) || !yield(info, err) {
				return
			}
		}
	}
}
