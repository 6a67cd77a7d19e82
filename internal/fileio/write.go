// Package fileio holds the file operations that several packages share.
package fileio

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
)

// WriteWhole gives path what fill writes, unless fill fails. It makes the folders
// that it needs, and a file that it replaces keeps its permissions.
func WriteWhole(path string, fill func(io.Writer) error) error {
	mode := os.FileMode(0o666)
	if old, err := os.Stat(path); err == nil {
		if !old.Mode().IsRegular() {
			return fmt.Errorf("something other than a file has that name: %w", os.ErrExist)
		}
		mode = old.Mode().Perm()
	}
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	file, err := os.OpenFile(filepath.Join(dir, ".fabriclake-"+rand.Text()+".tmp"), os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	w := &syncingWriter{ctx: context.Background(), file: file, uncache: true}
	if err = w.fill(fill); err == nil {
		err = file.Sync()
	}
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}

// Temp is a file in the system's temporary folder that lasts until it is closed.
type Temp struct {
	*os.File
	named bool // it still has to be removed
}

// CreateTemp makes a file whose name follows a pattern, as in [os.CreateTemp].
func CreateTemp(pattern string) (*Temp, error) {
	file, err := os.CreateTemp("", pattern)
	if err != nil {
		return nil, err
	}
	// Where an open file can lose its name, not even a kill leaves its content behind.
	return &Temp{File: file, named: os.Remove(file.Name()) != nil}, nil
}

// Discard closes and removes the file, if there is one. Its content is no
// longer wanted, so no error matters.
func (t *Temp) Discard() {
	if t == nil {
		return
	}
	_ = t.Close()
	if t.named {
		_ = os.Remove(t.Name())
	}
}
