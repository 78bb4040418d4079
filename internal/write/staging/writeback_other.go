//go:build !linux

package staging

import "os"

func startWriteback(*os.File, int64, int64) {}

func dropPages(*os.File, int64, int64) {}
