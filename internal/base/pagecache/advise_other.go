//go:build !linux

package pagecache

import "os"

func startWriteback(*os.File, int64, int64) {}

func drop(*os.File, int64, int64) {}
