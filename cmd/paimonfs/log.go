package main

import (
	"fmt"
	"io"
	"log/slog"
	"os"

	"github.com/urfave/cli/v2"
)

func logFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{Name: "log-level", Value: "info", Usage: "debug, info, warn or error"},
		&cli.StringFlag{Name: "log-format", Value: "text", Usage: "text or json"},
		&cli.StringFlag{Name: "log-file", Usage: "append the log to `FILE` instead of standard error"},
	}
}

// startLog sets the default logger.
func startLog(c *cli.Context, scrub func(string) string) error {
	var level slog.Level
	if err := level.UnmarshalText([]byte(c.String("log-level"))); err != nil {
		return usagef("--log-level is debug, info, warn or error, not %q", c.String("log-level"))
	}
	out := c.App.ErrWriter
	if path := c.String("log-file"); path != "" {
		file, err := openLog(path)
		if err != nil {
			return err
		}
		out = file
	}
	out = scrubbedWriter{out, scrub}
	switch c.String("log-format") {
	case "text":
		slog.SetDefault(slog.New(slog.NewTextHandler(out, &slog.HandlerOptions{Level: level})))
	case "json":
		slog.SetDefault(slog.New(slog.NewJSONHandler(out, &slog.HandlerOptions{Level: level})))
	default:
		return usagef("--log-format is text or json, not %q", c.String("log-format"))
	}
	return nil
}

func openLog(path string) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, fmt.Errorf("open the log: %w", err)
	}
	return file, nil
}

// scrubbedWriter relies on slog writing each record whole.
type scrubbedWriter struct {
	out   io.Writer
	scrub func(string) string
}

func (w scrubbedWriter) Write(record []byte) (int, error) {
	_, err := io.WriteString(w.out, w.scrub(string(record)))
	return len(record), err
}
