package jdbc

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/paimonfs/paimonfs/catalog/internal/metastore"
	"github.com/paimonfs/paimonfs/internal/base/health"
)

// dialect is what differs between PostgreSQL and MySQL.
type dialect struct {
	port     string
	uriWins  bool // over a jdbc.* option, as in its JDBC driver
	numbered bool // parameters are $1 and $2, not ?
	zoneless bool // a TIMESTAMP is in the zone of the session that wrote it

	connector func(a *address, timeout time.Duration, zone *time.Location) (driver.Connector, error)
	// kind classifies an error that the server sent. It returns false for any other.
	kind func(err error) (kind error, fromServer bool)
}

// Kinds of error that are about SQL, and say nothing of a Paimon table.
var (
	errNoTable    = errors.New("an SQL table is missing")
	errNoDatabase = errors.New("the SQL database is missing, or closed to this user")
	errDeadlock   = errors.New("the transaction deadlocked")
	errKeyTooLong = errors.New("a primary key is too long")
)

// statement is SQL whose values are all parameters. The type keeps any string but a constant from becoming one.
type statement string

// database runs statements.
type database struct {
	pool    *sql.DB
	dialect *dialect
	monitor *metastore.Monitor
}

func (d *database) text(s statement) string {
	text := string(s)
	for n := 1; d.dialect.numbered && strings.Contains(text, "?"); n++ {
		text = strings.Replace(text, "?", "$"+strconv.Itoa(n), 1)
	}
	return text
}

func (d *database) explain(err error) error {
	if err == nil {
		return nil
	}
	if errors.Is(err, mysql.ErrInvalidConn) { // its driver says no more than "invalid connection"
		err = errors.New("the connection broke or timed out")
	}
	switch kind, fromServer := d.dialect.kind(err); {
	case !fromServer || errors.Is(kind, health.ErrUnavailable):
		return d.monitor.Unavailable(err)
	case errors.Is(kind, health.ErrCredentials):
		return d.monitor.Refused(err, "check jdbc.user and jdbc.password")
	case errors.Is(kind, errNoDatabase):
		return d.monitor.Refused(err, "check the database in the option uri, and that jdbc.user may use it")
	default:
		return d.monitor.Answered(kind, err.Error())
	}
}

// query returns one column of text.
func (d *database) query(ctx context.Context, s statement, args ...any) (values []string, err error) {
	err = d.monitor.Do(ctx, func() error {
		values, err = d.column(ctx, s, args)
		return err
	})
	return values, err
}

// queryOptional is query for an SQL table that older Paimon releases do not make.
func (d *database) queryOptional(ctx context.Context, s statement, args ...any) (values []string, hasTable bool, err error) {
	err = d.monitor.Do(ctx, func() error {
		if values, err = d.column(ctx, s, args); errors.Is(err, errNoTable) {
			return nil
		}
		hasTable = err == nil
		return err
	})
	return values, hasTable, err
}

func (d *database) column(ctx context.Context, s statement, args []any) ([]string, error) {
	rows, err := d.pool.QueryContext(ctx, d.text(s), args...)
	if err != nil {
		return nil, d.explain(err)
	}
	defer rows.Close()
	var values []string
	for rows.Next() {
		var value sql.NullString
		if err := rows.Scan(&value); err != nil {
			return nil, d.explain(err)
		}
		values = append(values, value.String)
	}
	return values, d.explain(rows.Err())
}

// transaction holds every change: outside one, database/sql repeats a statement whose outcome is unknown.
type transaction struct {
	db  *database
	tx  *sql.Tx
	ctx context.Context
}

// transact commits if change returns nil.
func (d *database) transact(ctx context.Context, change func(*transaction) error) error {
	return d.monitor.Do(ctx, func() error {
		tx, err := d.pool.BeginTx(ctx, nil)
		if err != nil {
			return d.explain(err)
		}
		defer func() { _ = tx.Rollback() }()
		if err := change(&transaction{d, tx, ctx}); err != nil {
			return err
		}
		return d.explain(tx.Commit())
	})
}

// exec is a transaction of one statement.
func (d *database) exec(ctx context.Context, s statement, args ...any) error {
	return d.transact(ctx, func(t *transaction) error { return t.exec(s, args...) })
}

func (t *transaction) exec(s statement, args ...any) error {
	_, err := t.count(s, args...)
	return err
}

// count returns how many rows a statement changed.
func (t *transaction) count(s statement, args ...any) (int64, error) {
	result, err := t.tx.ExecContext(t.ctx, t.db.text(s), args...)
	if err != nil {
		return 0, t.db.explain(err)
	}
	return result.RowsAffected()
}

// scan reads one row, if there is one.
func (t *transaction) scan(into []any, s statement, args ...any) (found bool, _ error) {
	err := t.tx.QueryRowContext(t.ctx, t.db.text(s), args...).Scan(into...)
	if errors.Is(err, sql.ErrNoRows) {
		return false, nil
	}
	return err == nil, t.db.explain(err)
}
