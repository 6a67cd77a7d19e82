package delta

import (
	"errors"
	"fmt"
)

var (
	// ErrNotFound reports a folder that holds no Delta table.
	ErrNotFound = errors.New("table not found")
	// ErrDamaged reports a table whose log is malformed or incomplete, or
	// names a file that is missing or cannot be decoded.
	ErrDamaged = errors.New("table is damaged")
	// ErrVersionNotFound reports a version that the table has not reached,
	// a version or time from before what its log holds, or one whose files are gone.
	ErrVersionNotFound = errors.New("version not found")
)

// damaged returns an error that matches [ErrDamaged]. It keeps only the text of
// a cause, so that a missing file is not taken for a missing table.
func damaged(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrDamaged, fmt.Sprintf(format, args...))
}

// missingError is the damage of a file that is not there.
type missingError struct {
	error
	name string
}

func (e missingError) Unwrap() error { return e.error }

func missing(name string) error { return missingError{damaged("%s is missing", name), name} }

// errGone is the error for an earlier version that has lost a file, which is no damage.
func (s *Snapshot) errGone(name string) error {
	return fmt.Errorf("%w: version %d needs %s, which has been vacuumed or deleted, or was not pulled into a mirror", ErrVersionNotFound, s.version, name)
}
