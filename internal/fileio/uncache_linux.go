package fileio

import (
	"os"

	"golang.org/x/sys/unix"
)

// uncache tells the system that it need not keep a part of a file in memory.
func uncache(file *os.File, offset, length int64) {
	_ = unix.Fadvise(int(file.Fd()), offset, length, unix.FADV_DONTNEED) // It is only advice.
}
