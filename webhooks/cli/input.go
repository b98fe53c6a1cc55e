package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"runtime"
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
		runtime.GC() // or the heap would grow to twice the size of the objects and the files' text together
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
	if !isFolder(source) {
		r.addNamed(in, userfile.ReadManifest(source))
		return
	}
	root, _ := realPath(source) // readFolder reports an error
	r.readFolder(in, source, walk{root: root, seen: map[string]bool{}})
}

// A walk is the reading of one named folder.
type walk struct {
	// root is that folder's real path, and seen has those of the folders that were read.
	root string
	seen map[string]bool
}

// readFolder follows links, since a manifest behind one must not escape the check.
func (r reader) readFolder(in *input, folder string, w walk) {
	entries, err := w.readOnce(folder)
	if err != nil {
		in.add([]userfile.Document{{File: folder, Err: err}})
	}
	for _, entry := range entries {
		file := filepath.Join(folder, entry.Name())
		switch {
		case entry.Name() == ".git" || r.excludes(file):
		case isFolder(file):
			// What lies under the root is read, reported and excluded by its real name.
			isSecondName := !entry.IsDir() && w.contains(file)
			if r.recursive && !isSecondName {
				r.readFolder(in, file, w)
			}
		case hasManifestExtension(file):
			in.addIfManifest(userfile.ReadManifest(file))
		}
	}
}

// readOnce returns no entries for a folder that was read before, under whichever name.
func (w walk) readOnce(folder string) ([]os.DirEntry, error) {
	resolved, err := realPath(folder)
	if err != nil || w.seen[resolved] {
		return nil, err
	}
	w.seen[resolved] = true
	return os.ReadDir(folder)
}

func (w walk) contains(link string) bool {
	target, _ := realPath(link)
	relative, err := filepath.Rel(w.root, target)
	return err == nil && filepath.IsLocal(relative)
}

func realPath(name string) (string, error) {
	absolute, err := filepath.Abs(name)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(absolute)
}

// isFolder follows a link.
func isFolder(name string) bool {
	info, err := os.Stat(name)
	return err == nil && info.IsDir()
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
		in.add(withAdvice(documents))
	} else {
		in.skipped++
	}
}

// withAdvice is for a file that nobody has named, and that may be no manifest.
func withAdvice(documents []userfile.Document) []userfile.Document {
	for i, d := range documents {
		if d.Err != nil {
			documents[i].Err = fmt.Errorf("%w (if the file is no manifest, as in a Helm chart, use --exclude)", d.Err)
		}
	}
	return documents
}
