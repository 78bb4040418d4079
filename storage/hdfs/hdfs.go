// Package hdfs is the store for HDFS over its own protocol.
package hdfs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"

	gohdfs "github.com/colinmarc/hdfs/v2"
	"github.com/colinmarc/hdfs/v2/hadoopconf"

	"github.com/paimonfs/paimonfs/internal/base/storeconf"
	"github.com/paimonfs/paimonfs/storage"
	"github.com/paimonfs/paimonfs/storage/internal/hadoop"
	"github.com/paimonfs/paimonfs/storage/internal/remote"
	"github.com/paimonfs/paimonfs/storage/internal/watch"
)

// Open is the storage.Opener for the scheme hdfs. The authority is HOST[:PORT],
// a nameservice of the Hadoop configuration, or empty for fs.defaultFS.
func Open(options map[string]string, _, authority string) (storage.Store, error) {
	if err := storeconf.CheckEncryption(options, "hdfs"); err != nil {
		return nil, err
	}
	conf, err := hadoop.LoadConf(options)
	if err != nil {
		return nil, err
	}
	c := &cluster{options: gohdfs.ClientOptionsFromConf(hadoopconf.HadoopConf(conf))}
	c.options.KerberosClient = nil // a placeholder; each session gets a real one
	if c.options.Addresses, err = conf.NameNodes(authority, "rpc", 8020); err != nil {
		return nil, err
	}
	if c.umask, err = conf.Umask(); err != nil {
		return nil, err
	}
	if c.kerberos, err = hadoop.NewKerberos(options, conf); err != nil {
		return nil, err
	}
	if c.kerberos == nil {
		c.options.User, err = conf.User()
	} else if c.options.KerberosServicePrincipleName == "" {
		err = fmt.Errorf("%w: Kerberos needs dfs.namenode.kerberos.principal; set it, or hadoop-conf-dir", fs.ErrInvalid)
	}
	if err != nil {
		return nil, err
	}
	return hadoop.NewStore(c), nil
}

func statusOf(info os.FileInfo) *gohdfs.FileStatus { return info.Sys().(*gohdfs.FileStatus) }

func describe(info os.FileInfo) storage.Info {
	return hadoop.Describe(info.Name(), info.IsDir(), info.Size(), info.ModTime().UnixMilli(), statusOf(info).GetFileId())
}

func (c *cluster) Stat(ctx context.Context, target string) (described storage.Info, err error) {
	err = c.do(ctx, func(client *gohdfs.Client) error {
		info, err := stat(client, target)
		if err == nil {
			described = describe(info)
		}
		return err
	})
	return described, err
}

// stat asks again after a refusal, for the reason that the library drops.
func stat(client *gohdfs.Client, target string) (os.FileInfo, error) {
	info, err := client.Stat(target)
	return info, withReason(client, target, err)
}

func withReason(client *gohdfs.Client, target string, err error) error {
	if errors.Is(err, fs.ErrPermission) {
		if reason := call(client, "getFileInfo", "GetFileInfo", fields{"src": target}); reason != nil {
			return reason
		}
	}
	return err
}

// listBatch is the NameNode's default dfs.ls.limit.
const listBatch = 1000

func (c *cluster) List(ctx context.Context, dir string) (children []storage.Info, err error) {
	err = c.do(ctx, func(client *gohdfs.Client) error {
		file, err := client.Open(dir)
		if err != nil {
			return withReason(client, dir, err)
		}
		if !file.Stat().IsDir() {
			return fs.ErrNotExist
		}
		for {
			batch, err := file.Readdir(listBatch)
			if err != nil && err != io.EOF { //nolint:errorlint // a wrapped EOF is a broken connection
				return err
			}
			for _, info := range batch {
				children = append(children, describe(info))
			}
			if len(batch) < listBatch {
				return nil
			}
			watch.Progress(ctx)
		}
	})
	return children, err
}

func (c *cluster) Mkdir(ctx context.Context, dir string) error {
	return c.do(ctx, func(client *gohdfs.Client) error {
		switch info, err := stat(client, dir); {
		case errors.Is(err, fs.ErrNotExist):
			return c.mkdirs(client, dir)
		case err == nil && !info.IsDir():
			return fs.ErrExist
		default:
			return err
		}
	})
}

// mkdirs sends the mode with and without the umask, as Hadoop's client does. Below
// a default ACL the NameNode takes the latter; the former would mask the ACL's entries.
func (c *cluster) mkdirs(client *gohdfs.Client, dir string) error {
	return call(client, "mkdirs", "Mkdirs", fields{
		"src": dir, "createParent": true, "masked": fields{"perm": uint32(0o777 &^ c.umask)}, "unmasked": fields{"perm": uint32(0o777)},
	})
}

// fileMode makes that choice for a new file in dir, since the library's create sends one mode only.
func (c *cluster) fileMode(client *gohdfs.Client, dir string, info os.FileInfo) (fs.FileMode, error) {
	if info.(*gohdfs.FileInfo).HasAcl() {
		acl, err := client.GetAclStatus(dir)
		if err != nil {
			return 0, err
		}
		if slices.ContainsFunc(acl.Entries, func(entry gohdfs.AclEntry) bool { return entry.Scope == gohdfs.AclDefaultScope }) {
			return 0o666, nil
		}
	}
	return 0o666 &^ c.umask, nil
}

func (c *cluster) Delete(ctx context.Context, target string) error {
	return c.do(ctx, func(client *gohdfs.Client) error { return client.RemoveAll(target) })
}

func (c *cluster) Rename(ctx context.Context, from, to string, replace bool) error {
	return c.do(ctx, func(client *gohdfs.Client) error {
		return call(client, "rename2", "Rename2", fields{"src": from, "dst": to, "overwriteDest": replace})
	})
}

// replicationPolicy is the id of the erasure coding policy that turns it off again below a directory.
const replicationPolicy = 0

// refuseStriped stops the library from taking a stripe for a whole block.
func refuseStriped(info os.FileInfo) error {
	if policy := statusOf(info).GetEcPolicy(); policy != nil && policy.GetId() != replicationPolicy {
		return remote.Errorf(errors.ErrUnsupported, nil, "%s is erasure-coded; use webhdfs://", path.Base(info.Name()))
	}
	return nil
}
