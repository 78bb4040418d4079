package inbox

import (
	"context"
	"io"

	"github.com/paimonfs/paimonfs/internal/write/staging"
)

// bytesOf reads the first size bytes of some data.
func bytesOf(data *staging.Data, size int64) *io.SectionReader {
	return io.NewSectionReader(dataReader{data}, 0, size)
}

type dataReader struct{ data *staging.Data }

func (r dataReader) ReadAt(p []byte, offset int64) (int, error) {
	if err := r.data.ReadAt(p, offset); err != nil {
		return 0, err
	}
	return len(p), nil
}

type dataWriter struct {
	ctx  context.Context
	data *staging.Data
}

func (w dataWriter) WriteAt(p []byte, offset int64) (int, error) {
	if err := w.data.WriteAt(w.ctx, p, offset); err != nil {
		return 0, err
	}
	return len(p), nil
}

// readAt requires that the caller has the load open.
func (l *load) readAt(p []byte, offset int64) (int, error) {
	var data *staging.Data
	var size int64
	l.box.locked(func() {
		if data = l.data; data != nil {
			data.Hold()
			size = min(l.size, data.Size())
		}
	})
	if data == nil {
		return copy(p, l.note[min(offset, int64(len(l.note))):]), nil
	}
	defer data.Release()
	return dataReader{data}.ReadAt(p[:max(min(int64(len(p)), size-offset), 0)], offset)
}
