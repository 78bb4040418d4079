package column

// Map returns a reader that changes each batch of r, and skips those that become empty.
func Map(r Reader, change func(*Batch) (*Batch, error)) Reader { return &mapReader{r, change} }

type mapReader struct {
	Reader
	change func(*Batch) (*Batch, error)
}

func (r *mapReader) Next() (*Batch, error) {
	for {
		batch, err := r.Reader.Next()
		if err == nil {
			batch, err = r.change(batch)
		}
		if err != nil {
			return nil, err
		}
		if batch.Len > 0 {
			return batch, nil
		}
	}
}
