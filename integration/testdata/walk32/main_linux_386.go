// Command walk32 makes the calls of a 32-bit program that was built without large file support, and prints those that fail.
package main

import (
	"os"
	"syscall"
	"unsafe"
)

func report(call string, errno syscall.Errno) {
	if errno != 0 && errno != syscall.ENOTDIR {
		_, _ = os.Stdout.WriteString(call + ": " + errno.Error() + "\n")
	}
}

func main() {
	var out [1 << 16]byte
	for _, path := range os.Args[1:] {
		name := append([]byte(path), 0)
		_, _, errno := syscall.Syscall(syscall.SYS_STATFS, uintptr(unsafe.Pointer(&name[0])), uintptr(unsafe.Pointer(&out)), 0)
		report("statfs", errno)
		_, _, errno = syscall.Syscall(syscall.SYS_STAT, uintptr(unsafe.Pointer(&name[0])), uintptr(unsafe.Pointer(&out)), 0)
		report("stat", errno)
		file, err := os.Open(path)
		if err != nil {
			panic(err)
		}
		for read := uintptr(1); read > 0; {
			if read, _, errno = syscall.Syscall(syscall.SYS_GETDENTS, file.Fd(), uintptr(unsafe.Pointer(&out)), uintptr(len(out))); errno != 0 {
				report("readdir", errno)
				break
			}
		}
		file.Close()
	}
}
