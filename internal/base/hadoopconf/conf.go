// Package hadoopconf reads the XML files that configure Hadoop and Hive.
package hadoopconf

import (
	"bytes"
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/user"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/html/charset"
)

// Conf is a Hadoop configuration with its variables expanded.
type Conf map[string]string

// Load merges what Paimon's HadoopUtils merges, weakest first: the
// directories that the environment names, the one that options name, and the
// options themselves, in Java's and pypaimon's spellings. Further files, such as
// hive-site.xml, come just before the options.
func Load(options map[string]string, files ...string) (Conf, error) {
	s, err := readSite(options)
	if err != nil {
		return nil, err
	}
	for _, file := range files {
		if err := s.readFile(localPath(file), 0); err != nil {
			return nil, err
		}
	}
	s.conf.setOptions(options)
	return s.conf.expanded(), nil
}

// LoadSite is Load with the files alone.
func LoadSite(options map[string]string) (Conf, error) {
	s, err := readSite(options)
	if err != nil {
		return nil, err
	}
	return s.conf.expanded(), nil
}

// site is what the files read so far have set.
type site struct {
	conf  Conf
	final map[string]bool // keys that no later property may change; an option still does
}

func readSite(options map[string]string) (*site, error) {
	s := &site{conf: Conf{}, final: map[string]bool{}}
	var dirs []string
	if home := os.Getenv("HADOOP_HOME"); home != "" {
		dirs = append(dirs, filepath.Join(home, "conf"), filepath.Join(home, "etc", "hadoop"))
	}
	if dir := os.Getenv("HADOOP_CONF_DIR"); dir != "" {
		dirs = append(dirs, dir)
	}
	for _, key := range []string{"hdfs.conf-dir", "hadoop-conf-dir"} {
		if options[key] == "" {
			continue
		}
		dir := localPath(options[key])
		if info, err := os.Stat(dir); err != nil || !info.IsDir() {
			return nil, fmt.Errorf("%w: %s is %q, which is not a local directory", fs.ErrInvalid, key, options[key])
		}
		dirs = append(dirs, dir)
	}
	for _, dir := range dirs {
		for _, name := range []string{"core-site.xml", "hdfs-site.xml"} {
			file := filepath.Join(dir, name)
			if _, err := os.Stat(file); errors.Is(err, fs.ErrNotExist) {
				continue
			}
			if err := s.readFile(file, 0); err != nil {
				return nil, err
			}
		}
	}
	return s, nil
}

func (c Conf) setOptions(options map[string]string) {
	for key, value := range options {
		if group, _, _ := strings.Cut(key, "."); slices.Contains([]string{"dfs", "fs", "hadoop", "ipc", "io"}, group) {
			c[key] = value
		}
	}
	for _, prefix := range []string{"hdfs.config.", "hadoop."} {
		for key, value := range options {
			if inner, found := strings.CutPrefix(key, prefix); found {
				c[inner] = value
			}
		}
	}
}

func (c Conf) expanded() Conf {
	expanded := maps.Clone(c)
	for key, value := range c {
		expanded[key] = c.expand(value)
	}
	return expanded
}

// element is a <configuration>, a <property> or an <xi:include>.
type element struct {
	XMLName  xml.Name
	Href     string    `xml:"href,attr"`
	Name     string    `xml:"name"`
	Value    string    `xml:"value"`
	Final    string    `xml:"final"`
	Children []element `xml:",any"`

	// A property's short form has attributes in place of children.
	NameAttr  string `xml:"name,attr"`
	ValueAttr string `xml:"value,attr"`
	FinalAttr string `xml:"final,attr"`
}

// maxDepth bounds includes, and variables that name other variables.
const maxDepth = 20

func (s *site) readFile(file string, depth int) error {
	if depth > maxDepth {
		return fmt.Errorf("%s: includes are nested too deeply", file)
	}
	data, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	var root element
	decoder := xml.NewDecoder(bytes.NewReader(data))
	decoder.CharsetReader = charset.NewReaderLabel
	if err := decoder.Decode(&root); err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	return s.readElement(root, file, depth)
}

func (s *site) readElement(e element, file string, depth int) error {
	switch e.XMLName.Local {
	case "property":
		s.set(strings.TrimSpace(cmp.Or(e.Name, e.NameAttr)), cmp.Or(e.Value, e.ValueAttr), cmp.Or(e.Final, e.FinalAttr) == "true")
		return nil
	case "include":
		target := localPath(e.Href)
		if !filepath.IsAbs(target) {
			target = filepath.Join(filepath.Dir(file), target)
		}
		// Its only child can be an <xi:fallback>.
		if err := s.readFile(target, depth+1); !errors.Is(err, fs.ErrNotExist) || len(e.Children) == 0 {
			return err
		}
	}
	for _, child := range e.Children {
		if err := s.readElement(child, file, depth); err != nil {
			return err
		}
	}
	return nil
}

// set follows Hadoop's Configuration.loadProperty, for which a value of white space clears a key, and none at all leaves it.
func (s *site) set(key, value string, final bool) {
	if value != "" && !s.final[key] {
		s.conf[key] = strings.TrimSpace(value)
	}
	s.final[key] = s.final[key] || final
}

var variable = regexp.MustCompile(`\$\{[^${} ]+\}`)

// expand replaces ${key}, ${env.NAME} and ${env.NAME:-default}. As in Hadoop, an
// unknown variable stays as it is.
func (c Conf) expand(value string) string {
	for range maxDepth {
		next := variable.ReplaceAllStringFunc(value, func(reference string) string {
			name := reference[2 : len(reference)-1]
			if name, isEnv := strings.CutPrefix(name, "env."); isEnv {
				name, fallback, _ := strings.Cut(name, ":-")
				return cmp.Or(os.Getenv(name), fallback, reference)
			}
			return cmp.Or(c[name], reference)
		})
		if next == value || len(next) > 1<<16 {
			break
		}
		value = next
	}
	return value
}

// User is who we say we are to a cluster without Kerberos.
func (c Conf) User() (string, error) {
	if name := cmp.Or(c["hadoop.user.name"], os.Getenv("HADOOP_USER_NAME")); name != "" {
		return name, nil
	}
	current, err := user.Current()
	if err != nil {
		return "", fmt.Errorf("the current user has no name; set HADOOP_USER_NAME: %w", err)
	}
	return current.Username, nil
}

// localPath takes the scheme off a file: location.
func localPath(location string) string {
	if path, found := strings.CutPrefix(location, "file:"); found {
		return strings.TrimPrefix(path, "//")
	}
	return location
}
