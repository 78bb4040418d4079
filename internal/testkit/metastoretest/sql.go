package metastoretest

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
)

// Timestamp is the form of a TIMESTAMP in Postgres.Run.
const Timestamp = "2006-01-02 15:04:05.999999"

type sqlError struct{ code, message string }

func (e *sqlError) Error() string { return e.message }

type (
	sqlTables map[string]sqlTable
	sqlTable  struct {
		key     []string
		lengths map[string]int
		rows    []sqlRow
	}
	sqlRow map[string]string // never changed
)

func (t sqlTables) clone() sqlTables { return maps.Clone(t) }

const (
	assignments = `((?:\w+ = \$\d+(?:, | AND )?)+)`
	where       = `(?: WHERE ` + assignments + `)?$`
	joinedName  = "CONCAT(database_name, '/', table_name)"
)

var (
	createPattern = regexp.MustCompile(`^CREATE TABLE IF NOT EXISTS (\w+) \((.*), PRIMARY KEY \((.*)\)\)$`)
	lengthPattern = regexp.MustCompile(`(\w+) VARCHAR\((\d+)\)`)
	selectPattern = regexp.MustCompile(`^SELECT (?:DISTINCT )?([\w, ]+?|` + regexp.QuoteMeta(joinedName) + `)(?: FROM (\w+))?` + where)
	insertPattern = regexp.MustCompile(`^INSERT INTO (\w+) \(([\w, ]+)\) VALUES \([$\d, ]+\)$`)
	updatePattern = regexp.MustCompile(`^UPDATE (\w+) SET ` + assignments + where)
	deletePattern = regexp.MustCompile(`^DELETE FROM (\w+)` + where)
	dropPattern   = regexp.MustCompile(`^DROP TABLE (\w+)$`)
	pairPattern   = regexp.MustCompile(`(\w+) = \$(\d+)`)
	tablePattern  = regexp.MustCompile(`(?:FROM|INTO|UPDATE) (\w+)`)
)

// selected returns the columns of a SELECT.
func selected(sql string) []string {
	m := selectPattern.FindStringSubmatch(sql)
	switch {
	case m == nil:
		return nil
	case m[1] == joinedName:
		return m[1:2]
	}
	return strings.Split(m[1], ", ")
}

func bind(pairs string, args []string) sqlRow {
	row := sqlRow{}
	for _, m := range pairPattern.FindAllStringSubmatch(pairs, -1) {
		n, _ := strconv.Atoi(m[2])
		row.set(m[1], args[n-1])
	}
	return row
}

func (r sqlRow) set(column, value string) {
	if column == "acquired_at" {
		value = strings.TrimSuffix(value, "Z")
	}
	r[column] = value
}

func (r sqlRow) matches(values sqlRow) bool {
	for column, value := range values {
		if r[column] != value {
			return false
		}
	}
	return true
}

func (r sqlRow) project(columns []string) (values []string) {
	for _, column := range columns {
		if column == joinedName {
			values = append(values, r["database_name"]+"/"+r["table_name"])
		} else {
			values = append(values, r[column])
		}
	}
	return values
}

func (t sqlTables) run(sql string, args []string) (rows [][]string, tag string, err error) {
	if m := createPattern.FindStringSubmatch(sql); m != nil {
		t.create(m[1], m[2], strings.Split(m[3], ", "))
		return nil, "CREATE TABLE", nil
	}
	if m := dropPattern.FindStringSubmatch(sql); m != nil {
		delete(t, m[1])
		return nil, "DROP TABLE", nil
	}
	if sql == "SELECT LOCALTIMESTAMP" {
		return [][]string{{time.Now().UTC().Format(Timestamp)}}, "SELECT 1", nil
	}
	var name string
	if m := tablePattern.FindStringSubmatch(sql); m != nil {
		name = m[1]
	}
	table, exists := t[name]
	if !exists {
		return nil, "", &sqlError{"42P01", fmt.Sprintf("relation %q does not exist", name)}
	}
	if m := selectPattern.FindStringSubmatch(sql); m != nil {
		filter, columns := bind(m[3], args), selected(sql)
		for _, row := range table.rows {
			if row.matches(filter) {
				rows = append(rows, row.project(columns))
			}
		}
		slices.SortFunc(rows, slices.Compare)
		return rows, fmt.Sprint("SELECT ", len(rows)), nil
	}
	if tag, err = table.change(sql, args); err == nil {
		t[name] = table
	}
	return nil, tag, err
}

func (t sqlTables) create(name, columns string, key []string) {
	if _, exists := t[name]; exists {
		return
	}
	t[name] = sqlTable{key: key, lengths: map[string]int{}}
	for _, m := range lengthPattern.FindAllStringSubmatch(columns, -1) {
		t[name].lengths[m[1]], _ = strconv.Atoi(m[2])
	}
}

func (t *sqlTable) change(sql string, args []string) (tag string, err error) {
	t.rows = slices.Clone(t.rows)
	if m := insertPattern.FindStringSubmatch(sql); m != nil {
		row := sqlRow{}
		for i, column := range strings.Split(m[2], ", ") {
			row.set(column, args[i])
		}
		return "INSERT 0 1", t.insert(row)
	}
	if m := deletePattern.FindStringSubmatch(sql); m != nil {
		return fmt.Sprint("DELETE ", len(t.remove(bind(m[2], args)))), nil
	}
	m := updatePattern.FindStringSubmatch(sql)
	if m == nil {
		return "", &sqlError{"42601", "the fake does not know the statement " + sql}
	}
	removed := t.remove(bind(m[3], args))
	for _, row := range removed {
		row = maps.Clone(row)
		maps.Copy(row, bind(m[2], args))
		if err := t.insert(row); err != nil {
			return "", err
		}
	}
	return fmt.Sprint("UPDATE ", len(removed)), nil
}

func (t *sqlTable) insert(row sqlRow) error {
	for column, length := range t.lengths {
		if utf8.RuneCountInString(row[column]) > length {
			return &sqlError{"22001", fmt.Sprintf("value too long for type character varying(%d)", length)}
		}
	}
	if key := row.project(t.key); slices.ContainsFunc(t.rows, func(other sqlRow) bool { return slices.Equal(other.project(t.key), key) }) {
		return &sqlError{"23505", "duplicate key value violates unique constraint"}
	}
	t.rows = append(t.rows, row)
	return nil
}

func (t *sqlTable) remove(filter sqlRow) (removed []sqlRow) {
	t.rows = slices.DeleteFunc(t.rows, func(row sqlRow) bool {
		if row.matches(filter) {
			removed = append(removed, row)
		}
		return row.matches(filter)
	})
	return removed
}
