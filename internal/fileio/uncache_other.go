//go:build !linux

package fileio

import "os"

func uncache(*os.File, int64, int64) {}
