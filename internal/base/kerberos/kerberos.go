// Package kerberos is the login that HDFS and the Hive metastore share.
package kerberos

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/jcmturner/gokrb5/v8/client"
	"github.com/jcmturner/gokrb5/v8/config"
	"github.com/jcmturner/gokrb5/v8/credentials"
	"github.com/jcmturner/gokrb5/v8/keytab"

	"github.com/paimonfs/paimonfs/internal/base/health"
)

// Login keeps itself alive. With a keytab the library renews the ticket and
// logs in again by itself; a ticket cache is renewed by kinit. Either file is
// read again when it changes.
type Login struct {
	config    *config.Config
	principal string // empty for a ticket cache
	file      string

	mu      sync.Mutex
	current *session
	closed  bool
}

type session struct {
	done     chan struct{} // closed once client or err is set
	client   *client.Client
	err      error
	modified time.Time // of the file
	users    int       // guarded by Login.mu; being current counts as one
}

// New returns nil if the options name no keytab and the server does not require Kerberos.
func New(options map[string]string, required bool) (*Login, error) {
	const prefix = "security.kerberos.login."
	k := &Login{
		file:      cmp.Or(options[prefix+"keytab"], options["security.keytab"]),
		principal: cmp.Or(options[prefix+"principal"], options["security.principal"]),
	}
	switch {
	case (k.file == "") != (k.principal == ""):
		return nil, fmt.Errorf("%w: %skeytab and %sprincipal must be set together", fs.ErrInvalid, prefix, prefix)
	case k.file != "":
	case !required:
		return nil, nil
	case strings.EqualFold(options[prefix+"use-ticket-cache"], "false"):
		return nil, fmt.Errorf("%w: the cluster uses Kerberos; set %skeytab and %sprincipal", fs.ErrInvalid, prefix, prefix)
	default:
		name := cmp.Or(os.Getenv("KRB5CCNAME"), fmt.Sprintf("/tmp/krb5cc_%d", os.Getuid()))
		if k.file = strings.TrimPrefix(name, "FILE:"); k.file == name && strings.Contains(name, ":") && name[0] != '/' {
			return nil, fmt.Errorf("%w: KRB5CCNAME is %q; only a FILE: ticket cache can be read", fs.ErrInvalid, name)
		}
	}
	file := cmp.Or(options["security.kerberos.krb5-conf.path"], os.Getenv("KRB5_CONFIG"), "/etc/krb5.conf")
	var err error
	if k.config, err = config.Load(file); err != nil && !errors.As(err, new(config.UnsupportedDirective)) {
		return nil, fmt.Errorf("the Kerberos configuration (KRB5_CONFIG): %w", err)
	}
	return k, nil
}

// Acquire returns a logged-in client, valid until release is called.
func (k *Login) Acquire(ctx context.Context) (_ *client.Client, release func(), _ error) {
	info, err := os.Stat(k.file)
	if err != nil {
		return nil, nil, k.Explain(err)
	}
	k.mu.Lock()
	l := k.current
	if l == nil || !l.modified.Equal(info.ModTime()) {
		k.retire()
		l = &session{done: make(chan struct{}), modified: info.ModTime(), users: 2}
		k.current = l
		go k.logIn(l) // the library takes no context, and bounds its own waits
	}
	l.users++
	if k.closed {
		k.retire()
	}
	k.mu.Unlock()
	release = func() {
		k.mu.Lock()
		defer k.mu.Unlock()
		l.release()
	}
	select {
	case <-l.done:
		err = l.err
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err != nil {
		release()
		return nil, nil, err
	}
	return l.client, release, nil
}

func (k *Login) logIn(l *session) {
	var err error
	if l.client, err = k.newClient(); err != nil {
		l.err = k.Explain(err)
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if err != nil && k.current == l {
		k.retire()
	}
	l.release()
	close(l.done)
}

func (k *Login) newClient() (_ *client.Client, err error) {
	defer func() {
		if recover() != nil { // the library indexes past the end of a truncated file
			err = errors.New("the file is damaged")
		}
	}()
	noFAST := client.DisablePAFXFAST(true) // Active Directory does not offer it
	if k.principal == "" {
		cache, err := credentials.LoadCCache(k.file)
		if err != nil {
			return nil, err
		}
		return client.NewFromCCache(cache, k.config, noFAST)
	}
	data, err := os.ReadFile(k.file)
	if err != nil {
		return nil, err
	}
	keys := keytab.New()
	if keys.Unmarshal(data) != nil {
		return nil, errors.New("the file is not a keytab") // the library's error quotes the keys
	}
	name, realm, _ := strings.Cut(k.principal, "@")
	if service, found := strings.CutSuffix(name, "/_HOST"); found {
		host, err := os.Hostname()
		if err != nil {
			return nil, err
		}
		name = service + "/" + strings.ToLower(host)
	}
	loggedIn := client.NewWithKeytab(name, cmp.Or(realm, k.config.LibDefaults.DefaultRealm), keys, k.config, noFAST)
	return loggedIn, loggedIn.Login()
}

// Explain gives a failure to authenticate its kind and a remedy.
func (k *Login) Explain(err error) error {
	// The library flattens its causes into text. So does this: a missing keytab is no missing table.
	text := err.Error()
	if strings.Contains(text, "Networking_Error") || strings.Contains(text, "error sending to a KDC") {
		return fmt.Errorf("%w: could not reach the Kerberos server: %s; check KRB5_CONFIG", health.ErrUnavailable, text)
	}
	if k.principal == "" {
		return fmt.Errorf("%w: Kerberos with the ticket cache %s: %s; run kinit, or set security.kerberos.login.keytab", health.ErrCredentials, k.file, text)
	}
	return fmt.Errorf("%w: Kerberos as %s with the keytab %s: %s", health.ErrCredentials, k.principal, k.file, text)
}

// retire ends the current login once its users have gone. It needs k.mu.
func (k *Login) retire() {
	if k.current != nil {
		k.current.release()
		k.current = nil
	}
}

func (l *session) release() {
	if l.users--; l.users == 0 && l.client != nil {
		l.client.Destroy()
	}
}

// Close stops the renewals. It accepts a nil receiver.
func (k *Login) Close() {
	if k == nil {
		return
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.closed = true
	k.retire()
}
