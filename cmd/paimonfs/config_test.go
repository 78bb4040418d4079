package main

import (
	"io"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/paimonfs/paimonfs/cache"
	"github.com/paimonfs/paimonfs/fs"
	"github.com/paimonfs/paimonfs/internal/app"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
)

// parse returns the flags of a command line, without running its command.
func parse(t *testing.T, line string) (parsed *cli.Context) {
	t.Helper()
	program, args := newProgram(), strings.Fields("paimonfs "+line)
	program.ErrWriter = io.Discard
	program.Command(args[1]).Action = func(c *cli.Context) error {
		parsed = c
		return nil
	}
	must.Succeed(t, program.Run(flagsFirst(program, args)))
	return parsed
}

func same[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

func TestFlagsBecomeTheAppsConfig(t *testing.T) {
	for line, change := range map[string]func(*app.Config){
		"ls":                func(*app.Config) {},
		"ls --table t":      func(c *app.Config) { c.Table = "t" },
		"mount --ttl 0":     func(c *app.Config) { c.TTL = -1 },
		"mount --ttl 1m":    func(c *app.Config) { c.TTL = time.Minute },
		"mount --writable":  func(c *app.Config) { c.AddsData, c.StartsWarehouse = true, true },
		"create":            func(c *app.Config) { c.AddsData, c.StartsWarehouse, c.Memory, c.CacheSize = true, true, 0, 0 },
		"drop --timeout 1s": func(c *app.Config) { c.Timeout, c.Memory, c.CacheSize = time.Second, 0, 0 },
		"put --allow-uri hdfs://h s3://b/k dir": func(c *app.Config) {
			c.AddsData, c.AllowURI, c.OtherLocations = true, []string{"hdfs://h"}, []string{"hdfs://h", "s3://b/k", "dir"}
		},
		"cat --memory 1g --cache-size 2m --cache-dir /c": func(c *app.Config) { c.Memory, c.CacheSize, c.CacheDir = 1<<30, 2<<20, "/c" },
	} {
		options := map[string]string{"warehouse": "/wh"}
		want := app.Config{Options: options, Timeout: 30 * time.Second, TTL: cache.DefaultTTL, Memory: 512 << 20, CacheSize: 10 << 30}
		change(&want)
		got, err := appConfig(parse(t, line), options)
		must.Succeed(t, err)
		got.Warn = nil
		same(t, line, got, want)
	}
}

func TestFlagsBecomeTheMountsOptions(t *testing.T) {
	options := func(line string) fs.Options {
		c := parse(t, line)
		return mountOptions(c, must.Get(treeConfig(c)))
	}
	self := &fs.Owner{UID: uint32(os.Geteuid()), GID: uint32(os.Getegid())}
	same(t, "the defaults", options("mount"), fs.Options{ListData: []string{}, Owner: self})
	same(t, "the raw layout", options("mount --layout raw --state-dir /unused"), fs.Options{RawLayout: true, ListData: []string{}, Owner: self})

	got := options(`mount --root db --list-data JSONL,csv,csv --allow-uri s3://b/p/ --allow-uri rel --writer-zone Asia/Shanghai
		--writable --allow-delete --hold-finder-files --state-dir state --staging-size 3m --allow-other --uid 7 --gid 8 --kernel-option noexec`)
	same(t, "the zone", got.WriterZone.String(), "Asia/Shanghai")
	got.WriterZone = nil
	same(t, "every flag", got, fs.Options{
		Root: "db", ListData: []string{"csv", "jsonl"}, AllowURI: []string{"s3://b/p", must.Get(filepath.Abs("rel"))},
		Writable: true, AllowDelete: true, HoldFinderFiles: true, StateDir: must.Get(filepath.Abs("state")), StagingSize: 3 << 20,
		AllowOther: true, Owner: &fs.Owner{UID: 7, GID: 8}, MountOptions: []string{"noexec"},
	})
}

func TestLaterSourcesOfOptionsWin(t *testing.T) {
	file := filepath.Join(t.TempDir(), "paimon.yaml")
	must.Succeed(t, os.WriteFile(file, []byte("warehouse: /file/\na: file\nb: file\n"), 0o600))
	for _, c := range []struct{ flags, argument, warehouse string }{
		{"", "", "/file"},
		{"-o warehouse=/option", "", "/option"},
		{"-w /flag -o warehouse=/option", "", "/flag"},
		{"-w /flag", "s3://b/argument/", "s3://b/argument"},
	} {
		got := must.Get(catalogOptions(parse(t, "mount -o b=x,y --config "+file+" "+c.flags), c.argument))
		same(t, c.flags, got, map[string]string{"warehouse": c.warehouse, "a": "file", "b": "x,y"})
	}
	got := must.Get(catalogOptions(parse(t, "ls -o metastore=REST -w lake"), ""))
	same(t, "a REST warehouse", got, map[string]string{"metastore": "rest", "warehouse": "lake"})
}
