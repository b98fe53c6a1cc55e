package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"runtime/debug"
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
	// The heap peaks here, with a file's text and its objects. Those hold no pointers, so collecting costs little.
	defer debug.SetGCPercent(debug.SetGCPercent(70))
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
	// A manifest behind a link must not escape the check. Links come last, so that a folder
	// that has two names is read, reported and excluded by its real one.
	seen := map[string]bool{}
	for queue := []string{source}; len(queue) > 0; queue = queue[1:] {
		queue = append(queue, r.readFolder(in, queue[0], seen)...)
	}
}

// readFolder returns the links to folders that it meets. seen has the real paths of the folders that were read.
func (r reader) readFolder(in *input, folder string, seen map[string]bool) (links []string) {
	entries, err := readOnce(folder, seen)
	if err != nil {
		in.add([]userfile.Document{{File: folder, Err: err}})
	}
	for _, entry := range entries {
		file := filepath.Join(folder, entry.Name())
		leadsToFolder := isFolder(file)
		switch {
		case entry.Name() == ".git" || r.excludes(file) || leadsToFolder && !r.recursive:
		case entry.IsDir():
			links = append(links, r.readFolder(in, file, seen)...)
		case leadsToFolder:
			links = append(links, file)
		case hasManifestExtension(file):
			in.addIfManifest(userfile.ReadManifest(file))
		}
	}
	return links
}

// readOnce returns no entries for a folder that is among seen, under whichever name.
func readOnce(folder string, seen map[string]bool) ([]os.DirEntry, error) {
	absolute, err := filepath.Abs(folder)
	if err != nil {
		return nil, err
	}
	resolved, err := filepath.EvalSymlinks(absolute)
	if err != nil || seen[resolved] {
		return nil, err
	}
	seen[resolved] = true
	return os.ReadDir(folder)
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
