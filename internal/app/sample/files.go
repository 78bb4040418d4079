package sample

import (
	"context"
	"fmt"
	"mime"
	"path"
	"time"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/write/datafile"
	"github.com/paimonfs/paimonfs/internal/write/rowedit"
)

// File is a row of a file table.
type File struct {
	Name string
	Data []byte
}

// AppendFiles commits new rows to a table of rowedit.FileTableSchema(false), as one snapshot.
func AppendFiles(ctx context.Context, table catalog.Table, files ...File) error {
	fields := rowedit.FileTableSchema(false).Fields[:4]
	now := time.Now().UTC().Format("2006-01-02T15:04:05.000000Z")
	rows := make([]rowedit.Row, len(files))
	for i, file := range files {
		contentType := mime.TypeByExtension(path.Ext(file.Name))
		if contentType == "" {
			contentType = Null
		}
		batch, err := Batch(fields, []string{file.Name, fmt.Sprint(len(file.Data)), contentType, now})
		if err != nil {
			return err
		}
		rows[i] = rowedit.Row{Values: map[string]*column.Vector{}, Blobs: map[string]*datafile.Blob{"data": {Source: datafile.Bytes(file.Data)}}}
		for c, field := range fields {
			rows[i].Values[field.Name] = batch.Columns[c]
		}
	}
	return Change(ctx, table, rowedit.Changes{Appends: rows})
}

// Change commits changes to a blob table, as a batch job would.
func Change(ctx context.Context, table catalog.Table, changes rowedit.Changes) error {
	return commitBatch(ctx, table, rowedit.Fixed(changes))
}
