package manifest

import (
	"context"
	"slices"

	"github.com/paimonfs/paimonfs/spec"
)

// Merge returns a list with the same live files as list, in which neighbouring
// small manifests are rewritten together once there are minCount of them or they
// reach targetSize. Manifests that are not rewritable stay as they are. It
// removes no file; those of the result that list lacks are new.
func (d Dir) Merge(ctx context.Context, partition []spec.Field, list []ListEntry, targetSize int64, minCount int) ([]ListEntry, error) {
	var merged []ListEntry
	for len(list) > 0 {
		n, size := 0, int64(0)
		for ; n < len(list) && size < targetSize && list[n].Size < targetSize; n++ {
			size += list[n].Size
		}
		run := list[:max(n, 1)]
		list = list[len(run):]
		if n > 1 && (n >= minCount || size >= targetSize) {
			var err error
			if run, err = d.rewrite(ctx, partition, run, targetSize); err != nil {
				return nil, err
			}
		}
		merged = append(merged, run...)
	}
	return merged, nil
}

func (d Dir) rewrite(ctx context.Context, partition []spec.Field, run []ListEntry, targetSize int64) ([]ListEntry, error) {
	manifests, err := d.ReadAll(ctx, run)
	if err != nil {
		return nil, err
	}
	var out []ListEntry
	for from := 0; from < len(run); {
		to := from
		for to < len(run) && (len(manifests[to]) == 0 || !manifests[to][0].foreign) {
			to++
		}
		if to-from < 2 {
			out = append(out, run[from])
			from++
			continue
		}
		written, err := d.Write(ctx, partition, cancelPairs(slices.Concat(manifests[from:to]...)), targetSize)
		if err != nil {
			return nil, err
		}
		out, from = append(out, written...), to
	}
	return out, nil
}

// cancelPairs drops the Adds that Live would, and the Deletes that follow one.
// Another Delete stays, since its Add lies in an earlier manifest.
func cancelPairs(entries []*Entry) []*Entry {
	live := map[*Entry]bool{}
	for _, e := range Live(entries) {
		live[e] = true
	}
	added := map[identity]bool{}
	var kept []*Entry
	for _, e := range entries {
		switch {
		case live[e]:
			kept = append(kept, e)
		case e.Kind == Add:
			added[e.identity()] = true
		case !added[e.identity()]:
			kept = append(kept, e)
		}
	}
	return kept
}
