package metastoretest

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/paimonfs/paimonfs/internal/testkit/must"
)

// Postgres speaks PostgreSQL's protocol, and as much SQL as a JDBC catalog needs. It
// refuses any value that is not a parameter. Its transactions run one at a time.
type Postgres struct {
	server
	password atomic.Pointer[string]

	running sync.Mutex // held by a statement or transaction; it guards tables
	tables  sqlTables
}

// NewPostgres starts an empty database, for the user paimon.
func NewPostgres(t testing.TB, password string) *Postgres {
	p := &Postgres{tables: sqlTables{}}
	p.SetPassword(password)
	p.start(t, p.serve)
	return p
}

// SetPassword changes what a login needs. As in PostgreSQL, open connections stay.
func (p *Postgres) SetPassword(password string) { p.password.Store(&password) }

// Options returns those of a JDBC catalog in this database.
func (p *Postgres) Options(warehouse string) map[string]string {
	return map[string]string{
		"metastore": "jdbc", "uri": "jdbc:postgresql://" + p.Address + "/lake", "warehouse": warehouse,
		"jdbc.user": "paimon", "jdbc.password": *p.password.Load(),
	}
}

// Run runs a statement, and returns its rows with '|' between the values.
func (p *Postgres) Run(t testing.TB, sql string, args ...string) (lines []string) {
	t.Helper()
	p.running.Lock()
	defer p.running.Unlock()
	rows, _, err := p.tables.run(sql, args)
	must.Succeed(t, err)
	for _, row := range rows {
		lines = append(lines, strings.Join(row, "|"))
	}
	return lines
}

// session is one connection.
type session struct {
	*Postgres
	in     *bufio.Reader
	out    *bufio.Writer
	before sqlTables // nil outside a transaction
	sql    string
	args   []string
}

func (p *Postgres) serve(conn net.Conn) {
	s := &session{Postgres: p, in: bufio.NewReader(conn), out: bufio.NewWriter(conn)}
	defer s.end(false)
	for alive := s.logIn(); alive; {
		kind, _ := s.in.ReadByte()
		body := s.read()
		alive = body != nil && s.handle(kind, body)
	}
}

// read returns nil at the end of the connection.
func (s *session) read() []byte {
	var length uint32
	if binary.Read(s.in, binary.BigEndian, &length) != nil || length < 4 || length > 1<<20 {
		return nil
	}
	body := make([]byte, length-4)
	if _, err := io.ReadFull(s.in, body); err != nil {
		return nil
	}
	return body
}

func (s *session) send(kind byte, parts ...any) {
	var body []byte
	for _, part := range parts {
		if text, isText := part.(string); isText {
			part = []byte(text + "\x00")
		}
		body = must.Get(binary.Append(body, binary.BigEndian, part))
	}
	_, _ = s.out.Write(append(binary.BigEndian.AppendUint32([]byte{kind}, uint32(len(body)+4)), body...))
}

func (s *session) ready() bool {
	s.send('Z', map[bool]byte{true: 'I', false: 'T'}[s.before == nil])
	return s.out.Flush() == nil
}

func (s *session) fail(err error) {
	failure, _ := errors.AsType[*sqlError](err)
	s.send('E', "SERROR", "C"+failure.code, "M"+failure.message, "")
}

func (s *session) logIn() bool {
	const requestTLS = "\x04\xd2\x16\x2f"
	if startup := s.read(); string(startup) == requestTLS {
		_ = s.out.WriteByte('N')
		return s.out.Flush() == nil && s.logIn()
	}
	s.send('R', int32(3)) // a password in the clear
	_ = s.out.Flush()
	_, _ = s.in.ReadByte()
	if given := strings.TrimSuffix(string(s.read()), "\x00"); given != *s.password.Load() {
		s.fail(&sqlError{"28P01", fmt.Sprintf("password authentication failed, with %s", given)})
		_ = s.out.Flush()
		return false
	}
	s.send('R', int32(0))
	return s.ready()
}

func (s *session) handle(kind byte, body []byte) (alive bool) {
	switch kind {
	case 'Q':
		s.sql, s.args = string(body[:len(body)-1]), nil
		if strings.HasPrefix(s.sql, "SELECT") {
			s.describe()
		}
		return s.execute() && s.ready()
	case 'P':
		s.sql = string(bytes.Split(body, []byte{0})[1])
		s.send('1')
	case 'D':
		count := strings.Count(s.sql, "$")
		s.send('t', int16(count), make([]int32, count))
		s.describe()
	case 'B': // with no names, and all values as text
		s.args, body = nil, body[6:]
		for range strings.Count(s.sql, "$") {
			end := 4 + binary.BigEndian.Uint32(body)
			s.args, body = append(s.args, string(body[4:end])), body[end:]
		}
		s.send('2')
	case 'E':
		return s.execute()
	case 'S':
		return s.ready()
	default:
		return false
	}
	return true
}

func (s *session) describe() {
	const text, timestamp = 25, 1114
	columns := selected(s.sql)
	if len(columns) == 0 {
		s.send('n')
		return
	}
	parts := []any{int16(len(columns))}
	for _, column := range columns {
		oid := int32(text)
		if column == "acquired_at" || column == "LOCALTIMESTAMP" {
			oid = timestamp
		}
		parts = append(parts, column, int32(0), int16(0), oid, int16(-1), int32(-1), int16(0))
	}
	s.send('T', parts...)
}

func (s *session) execute() (alive bool) {
	switch verb, _, _ := strings.Cut(s.sql, " "); verb {
	case "BEGIN":
		s.running.Lock()
		s.before = s.tables.clone()
		s.send('C', verb)
	case "COMMIT", "ROLLBACK":
		s.end(verb == "COMMIT")
		s.send('C', verb)
	default:
		s.statement()
	}
	return s.replies(s.sql)
}

func (s *session) statement() {
	if s.before == nil {
		s.running.Lock()
		defer s.running.Unlock()
	}
	rows, tag, err := s.tables.run(s.sql, s.args)
	if err != nil {
		s.fail(err)
		return
	}
	for _, row := range rows {
		parts := []any{int16(len(row))}
		for _, value := range row {
			parts = append(parts, int32(len(value)), []byte(value))
		}
		s.send('D', parts...)
	}
	s.send('C', tag)
}

func (s *session) end(commit bool) {
	if s.before == nil {
		return
	}
	if !commit {
		s.tables = s.before
	}
	s.before = nil
	s.running.Unlock()
}
