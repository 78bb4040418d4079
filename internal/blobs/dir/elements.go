package blobdir

import "context"

// Elements returns the names of an ARRAY row's committed elements in order, NULL ones included.
func (d *dir) Elements(ctx context.Context) (names []string, err error) {
	if d.row == nil {
		return nil, nil
	}
	elements, err := d.row.Elements(ctx)
	for _, element := range elements {
		names = append(names, element.Name)
	}
	return names, err
}
