package resttest

import (
	"cmp"
	"encoding/json"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/spec"
)

const partitionedTable = "metastore.partitioned-table"

// partitions are those registered for one branch, in the order of their arrival.
type partitions struct {
	all    []catalog.Partition
	bySpec map[string]int
}

func (b branch) registered() *partitions {
	if b.partitions[b.branchName] == nil {
		b.partitions[b.branchName] = &partitions{bySpec: map[string]int{}}
	}
	return b.partitions[b.branchName]
}

func specKey(values map[string]string) string {
	var key strings.Builder
	for _, name := range slices.Sorted(maps.Keys(values)) {
		key.WriteString(name + "\x00" + values[name] + "\x00")
	}
	return key.String()
}

func (p *partitions) add(delta catalog.Partition) {
	key := specKey(delta.Spec)
	i, known := p.bySpec[key]
	if !known {
		p.bySpec[key], p.all = len(p.all), append(p.all, delta)
		return
	}
	total := &p.all[i]
	total.RecordCount += delta.RecordCount
	total.FileSizeInBytes += delta.FileSizeInBytes
	total.FileCount += delta.FileCount
	total.LastFileCreationTime = max(total.LastFileCreationTime, delta.LastFileCreationTime)
}

// AddPartitions registers partitions, which need no files, and sets the table's
// metastore.partitioned-table. Commits through the server register theirs too.
func (s *Server) AddPartitions(database, table string, added ...catalog.Partition) {
	s.t.Helper()
	s.change(database, table, partitionedTable, func(b branch) {
		for _, p := range added {
			b.registered().add(p)
		}
	})
}

// selection is the parameters of a listing, in the body or in the query.
type selection struct {
	Filter               *string
	PartitionNamePattern string
	MaxResults           int
	PageToken            string
}

func (s *Server) listPartitions(c *call, b branch) (any, error) {
	maxResults, _ := strconv.Atoi(c.query.Get("maxResults"))
	return s.selectPartitions(c, b, selection{nil, c.query.Get("partitionNamePattern"), maxResults, c.query.Get("pageToken")})
}

func (s *Server) partitionsByFilter(c *call, b branch) (any, error) {
	var request selection
	if err := c.decode(&request); err != nil {
		return nil, err
	}
	if request.Filter == nil {
		return nil, refuse(http.StatusBadRequest, "", "filter is required")
	}
	return s.selectPartitions(c, b, request)
}

func (s *Server) partitionedSchema(c *call, b branch) (schemaJSON, error) {
	schema, _, err := s.schema(c.ctx, b)
	if err == nil && schema.Options[partitionedTable] != "true" {
		err = refuse(http.StatusNotImplemented, "TABLE", "the partitions of this table are not registered")
	}
	return schema, err
}

func (s *Server) selectPartitions(c *call, b branch, request selection) (any, error) {
	schema, err := s.partitionedSchema(c, b)
	if err != nil {
		return nil, err
	}
	if strings.Contains(strings.TrimSuffix(request.PartitionNamePattern, "%"), "%") {
		return nil, refuse(http.StatusBadRequest, "", "a pattern can only be a prefix")
	}
	selected := b.registered().all
	if s.behavior.IgnoreFilters {
		return page(s, "partitions", selected, request.MaxResults, request.PageToken)
	}
	if request.PartitionNamePattern != "" {
		pattern := likeRegexp(request.PartitionNamePattern)
		selected = slices.DeleteFunc(slices.Clone(selected), func(p catalog.Partition) bool {
			pairs := make([]string, len(schema.PartitionKeys))
			for i, key := range schema.PartitionKeys {
				pairs[i] = key + "=" + p.Spec[key]
			}
			return !pattern.MatchString(strings.Join(pairs, "/"))
		})
	}
	// A filter that is not understood counts as true.
	if filter := new(spec.Predicate); request.Filter != nil && json.Unmarshal([]byte(*request.Filter), filter) == nil {
		null := cmp.Or(schema.Options["partition.default-name"], "__DEFAULT_PARTITION__")
		selected = slices.DeleteFunc(slices.Clone(selected), func(p catalog.Partition) bool { return !holds(filter, p.Spec, null) })
	}
	return page(s, "partitions", selected, request.MaxResults, request.PageToken)
}

func (s *Server) partitionsByNames(c *call, b branch) (any, error) {
	var request struct{ Specs []map[string]string }
	if err := c.decode(&request); err != nil {
		return nil, err
	}
	if len(request.Specs) > 1000 {
		return nil, refuse(http.StatusBadRequest, "", "at most 1000 names")
	}
	found := []catalog.Partition{}
	for _, values := range request.Specs {
		if i, known := b.registered().bySpec[specKey(values)]; known {
			found = append(found, b.registered().all[i])
		}
	}
	_, err := s.partitionedSchema(c, b)
	return object{"partitions": found}, err
}

func likeRegexp(pattern string) *regexp.Regexp {
	return regexp.MustCompile("^" + strings.NewReplacer("%", ".*", "_", ".").Replace(regexp.QuoteMeta(pattern)) + "$")
}

// holds evaluates a predicate as Java does, on the values of a partition spec.
func holds(p *spec.Predicate, values map[string]string, null string) bool {
	value := values[p.Name]
	switch p.Function {
	case spec.And:
		return !slices.ContainsFunc(p.Children, func(child *spec.Predicate) bool { return !holds(child, values, null) })
	case spec.Or:
		return slices.ContainsFunc(p.Children, func(child *spec.Predicate) bool { return holds(child, values, null) })
	case spec.AlwaysTrue, spec.AlwaysFalse:
		return p.Function == spec.AlwaysTrue
	case spec.IsNull, spec.IsNotNull:
		return (value == null) == (p.Function == spec.IsNull)
	}
	if value == null {
		return false
	}
	order := func(i int) int { return compareLiteral(value, p.Literals[i], p.Type) }
	text, _ := p.Literals[0].(string)
	switch p.Function {
	case spec.Equal, spec.In, spec.NotEqual, spec.NotIn:
		found := slices.ContainsFunc(p.Literals, func(literal any) bool { return compareLiteral(value, literal, p.Type) == 0 })
		return found == (p.Function == spec.Equal || p.Function == spec.In)
	case spec.LessThan, spec.GreaterOrEqual:
		return (order(0) < 0) == (p.Function == spec.LessThan)
	case spec.GreaterThan, spec.LessOrEqual:
		return (order(0) > 0) == (p.Function == spec.GreaterThan)
	case spec.Between, spec.NotBetween:
		return (order(0) >= 0 && order(1) <= 0) == (p.Function == spec.Between)
	case spec.StartsWith:
		return strings.HasPrefix(value, text)
	case spec.EndsWith:
		return strings.HasSuffix(value, text)
	case spec.Contains:
		return strings.Contains(value, text)
	}
	return likeRegexp(text).MatchString(value)
}

func compareLiteral(value string, literal any, t *spec.DataType) int {
	switch literal := literal.(type) {
	case int64:
		n, _ := strconv.ParseInt(value, 10, 64)
		return cmp.Compare(n, literal)
	case float64:
		f, _ := strconv.ParseFloat(value, 64)
		if t.Kind == spec.Float {
			f = float64(float32(f))
		}
		if value == "NaN" {
			return 1
		}
		return cmp.Compare(f, literal)
	case bool:
		return strings.Compare(value, strconv.FormatBool(literal))
	}
	return strings.Compare(value, literal.(string))
}
