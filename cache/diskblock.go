package cache

import (
	"bytes"
	"hash/crc32"
	"os"
	"slices"

	"github.com/paimonfs/paimonfs/internal/base/scratch"
)

// pieceSize is the bytes under one checksum, and so the least that is read of a block on disk.
const pieceSize = 16 << 10

// blockName differs from that of a release whose blocks have one checksum, and which may share the directory.
func blockName(key string) string { return fileName(blockDir, "pieces\x00"+key) }

// pieceSums returns the checksums of a block's bytes from the start of some piece on.
func pieceSums(key string, data []byte) (sums []byte) {
	start := seed(key)
	for piece := range slices.Chunk(data, pieceSize) {
		sums = append(sums, encodeSum(crc32.Update(start, castagnoli, piece))...)
	}
	return sums
}

func blockFileSize(length int64) int64 { return length + sumSize*((length+pieceSize-1)/pieceSize) }

// writeBlock keeps a block if it can.
func (d *disk) writeBlock(key string, data []byte) {
	name, size := blockName(key), blockFileSize(int64(len(data)))
	if !d.reserve(size) {
		return
	}
	defer d.release(size)
	if err := d.writeFile(name, data, pieceSums(key, data)); err != nil {
		if d.report(err); scratch.IsFull(err) {
			d.evictHalf()
		}
		return
	}
	d.use(name, size, nil)
}

// hasBlock answers from memory, so it may be wrong about what other processes have done.
func (d *disk) hasBlock(key string) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.files.Use(blockName(key)) != nil
}

// readBlock returns size bytes at an offset of a block that has some length, or nil.
func (d *disk) readBlock(key string, length, off, size int64) []byte {
	name := blockName(key)
	file, err := os.Open(d.path(name))
	if err != nil {
		return nil
	}
	defer file.Close()
	first, last := off/pieceSize, (off+size-1)/pieceSize
	from := first * pieceSize
	data, sums := make([]byte, min((last+1)*pieceSize, length)-from), make([]byte, (last+1-first)*sumSize)
	if _, err = file.ReadAt(data, from); err == nil {
		_, err = file.ReadAt(sums, length+first*sumSize)
	}
	if err != nil || !bytes.Equal(sums, pieceSums(key, data)) {
		d.discard(name)
		return nil
	}
	touch(file.Name())
	d.use(name, blockFileSize(length), nil)
	d.hits.Add(1)
	return data[off-from:][:size]
}
