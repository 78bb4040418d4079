package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/urfave/cli/v2"

	"github.com/paimonfs/paimonfs/internal/app"
	"github.com/paimonfs/paimonfs/internal/app/metrics"
	"github.com/paimonfs/paimonfs/internal/tree"
)

// operate sets up what a daemon has beside its front end: metrics, reloading and signals. The tree
// must be opened under the context, which ends when the daemon should. The caller must call end.
func operate(c *cli.Context, a *app.App) (_ context.Context, end func(), _ error) {
	operator, opened := tree.Operator{Reload: a.Reload, Scrub: a.Scrub}, make(chan *tree.Tree, 1)
	var monitor *metrics.Server
	if address := c.String("metrics"); address != "" {
		var err error
		if monitor, err = metrics.Listen(metrics.Config{Address: address, Servers: a.Servers, CheckHealth: a.CheckHealth}); err != nil {
			return nil, nil, fmt.Errorf("--metrics needs a free HOST:PORT, such as 127.0.0.1:9464: %w", err)
		}
		slog.Info("serving /metrics and /healthz", "address", monitor.Address())
		operator.Observe = monitor.Observe
	}
	operator.Opened = func(t *tree.Tree) {
		if opened <- t; monitor != nil {
			monitor.Watch(t)
		}
	}
	// A log that nobody reads any more must not end the mount.
	signal.Ignore(syscall.SIGPIPE)
	ctx, stop := context.WithCancel(tree.WithOperator(c.Context, operator))
	hangups := make(chan os.Signal, 1)
	if isDaemon() || !signal.Ignored(syscall.SIGHUP) { // as under nohup
		signal.Notify(hangups, syscall.SIGHUP)
	}
	go func() {
		defer stop()
		answerHangups(ctx, hangups, opened)
	}()
	return ctx, func() {
		if stop(); monitor != nil {
			_ = monitor.Close()
		}
	}, nil
}

// answerHangups reloads a daemon, which has no terminal to lose. In the foreground it returns at the first one.
func answerHangups(ctx context.Context, hangups <-chan os.Signal, opened <-chan *tree.Tree) {
	var t *tree.Tree
	for {
		select {
		case <-ctx.Done():
			return
		case t = <-opened:
		case <-hangups:
			if !isDaemon() {
				return
			} else if t != nil {
				_, _ = t.Reload() // which logs the outcome
			}
		}
	}
}

func reloadCommand() *cli.Command {
	return &cli.Command{
		Name: "reload", Usage: "read the config's credentials again, without closing a file", ArgsUsage: "MOUNTPOINT",
		Description: `The daemon also does so on SIGHUP, if it was started with --daemon, and whenever a server refuses a request.
The exit status is 1 if the config cannot be read, or has other changes, which take a new mount.

Example:
   paimonfs reload ~/lake`,
		Action: withControl(func(c *cli.Context, m control) error {
			report, err := m.command(tree.ReloadCommand)
			if err == nil {
				fmt.Fprintln(c.App.Writer, report)
			}
			return err
		}),
	}
}

func refreshCommand() *cli.Command {
	return &cli.Command{
		Name: "refresh", Usage: "show others' commits now, without waiting for --ttl", ArgsUsage: "MOUNTPOINT",
		Description: `Example:
   paimonfs refresh ~/lake && cat ~/lake/shop/orders/data.csv`,
		Action: withControl(func(_ *cli.Context, m control) error {
			_, err := m.command(tree.RefreshCommand)
			return err
		}),
	}
}

// command has the daemon run one of the tree's commands, and returns its report.
func (m control) command(name string) (string, error) {
	answer, err := m.read(filepath.Join(name, rand.Text()))
	if errors.Is(err, os.ErrNotExist) {
		return "", fmt.Errorf("the daemon of %s is of a release that has no %s; mount it again", m.dir, name)
	} else if err != nil {
		return "", err
	}
	text := strings.TrimSpace(string(answer))
	if report, done := strings.CutPrefix(text, tree.CommandDone); done {
		return report, nil
	}
	return "", errors.New(strings.TrimPrefix(text, tree.CommandFailed))
}
