package cli

import (
	"context"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pkg/errors"

	"github.com/hookmux/hookmux/webhooks/internal/userfile"
)

// A reader finds the manifests in files and folders.
type reader struct {
	recursive bool
	exclude   []string
	stdin     io.Reader
	// refusesEmpty applies to the files that are named, and not to those of a folder.
	refusesEmpty bool
}

// An input is what some files hold. Its objects stay JSON until each one is judged.
type input struct {
	documents []userfile.Document
	// skipped counts the files of folders that are no manifests.
	skipped int
}

// read takes files, folders and "-". It gives up when ctx ends, as on Ctrl-C, since a pipe may never close.
func (r reader) read(ctx context.Context, sources []string) (*input, error) {
	for _, pattern := range r.exclude {
		if _, err := path.Match(pattern, ""); err != nil {
			return nil, errors.Wrapf(err, "--exclude %q", pattern)
		}
	}
	in := &input{}
	done := make(chan struct{})
	go func() {
		defer close(done)
		for _, source := range sources {
			r.readSource(in, source)
		}
	}()
	select {
	case <-done:
		return in, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (r reader) readSource(in *input, source string) {
	if source == "-" {
		r.addNamed(in, userfile.ParseManifest("stdin", r.stdin))
		return
	}
	if r.excludes(source) {
		return
	}
	if info, err := os.Stat(source); err != nil || !info.IsDir() {
		r.addNamed(in, userfile.ReadManifest(source))
		return
	}
	// The walk has no error of its own, as the function returns none.
	_ = fs.WalkDir(os.DirFS(source), ".", func(name string, entry fs.DirEntry, err error) error {
		file := filepath.Join(source, name)
		switch {
		case err != nil:
			in.add([]userfile.Document{{File: file, Err: err}})
		case name == ".":
		case entry.IsDir() && (!r.recursive || entry.Name() == ".git" || r.excludes(file)):
			return fs.SkipDir
		case !entry.IsDir() && hasManifestExtension(name) && !r.excludes(file):
			in.addIfManifest(userfile.ReadManifest(file))
		}
		return nil
	})
}

func (r reader) addNamed(in *input, documents []userfile.Document) {
	if r.refusesEmpty {
		in.documents = append(in.documents, documents...)
	} else {
		in.add(documents)
	}
}

func hasManifestExtension(name string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name)))
}

// excludes matches each pattern against the end of file: its name, its name with its folder, and so on.
func (r reader) excludes(file string) bool {
	steps := strings.Split(filepath.ToSlash(filepath.Clean(file)), "/")
	for _, pattern := range r.exclude {
		// A pattern applies at any depth and to all that a folder holds, so ** at either end adds nothing.
		pattern = path.Clean(filepath.ToSlash(pattern))
		pattern = strings.TrimSuffix(strings.TrimPrefix(pattern, "**/"), "/**")
		for i := range steps {
			if matches, _ := path.Match(pattern, strings.Join(steps[i:], "/")); matches {
				return true
			}
		}
	}
	return false
}

// add passes over a file that has only comments, as kubectl does: Helm writes such files.
func (in *input) add(documents []userfile.Document) {
	for _, d := range documents {
		if !errors.Is(d.Err, userfile.ErrEmpty) {
			in.documents = append(in.documents, d)
		}
	}
}

// addIfManifest skips a file in which no document has an apiVersion or a kind, such as values.yaml.
func (in *input) addIfManifest(documents []userfile.Document) {
	isEmptyList := len(documents) == 0
	if isEmptyList || slices.ContainsFunc(documents, func(d userfile.Document) bool { return !d.Foreign }) {
		in.add(documents)
	} else {
		in.skipped++
	}
}
