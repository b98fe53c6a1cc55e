package cli

import (
	"context"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/pkg/errors"
	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/internal/crd"
	"github.com/hookmux/hookmux/webhooks/internal/parallel"
	"github.com/hookmux/hookmux/webhooks/internal/userfile"
	"github.com/hookmux/hookmux/webhooks/simulate"
	"github.com/hookmux/hookmux/webhooks/standalone"
)

type check struct {
	files     []string
	recursive bool
	namespace string
	as        requester
	report    report

	inInput       map[string]bool            // namespaces
	nameSelectors map[string]labels.Selector // by path
}

func checkCommand(wh *webhooks.WebHook, o *standalone.Options) *cobra.Command {
	c := &check{report: report{listsAll: true}}
	cmd := &cobra.Command{
		Use:   "check FILE|DIR|- ...",
		Short: "Judge manifests as a cluster would judge their creation, with no cluster",
		Long: "Sends each object through the webhook as a dry-run CREATE. Namespaces and CRDs anywhere in the input count.\n" +
			"Objects get no defaults and no built-in validation.\n\n" + aboutExitStatus,
		RunE: func(cmd *cobra.Command, args []string) error { return c.run(cmd, wh, o, append(c.files, args...)) },
	}
	flags := cmd.Flags()
	flags.StringSliceVarP(&c.files, "filename", "f", nil, "a file, a folder or -, as if it were an argument")
	flags.BoolVarP(&c.recursive, "recursive", "R", true, "read the folders inside a folder too")
	flags.StringVarP(&c.namespace, "namespace", "n", "", `the namespace of the objects (default: their own, or "default")`)
	c.as.addTo(cmd)
	flags.BoolVar(&c.report.explain, "explain", false, "show for every object what each path did, or why it was not called")
	flags.BoolVar(&c.report.diff, "diff", false, "show what the mutators change")
	c.report.addFlag(cmd)
	return cmd
}

func (c *check) run(cmd *cobra.Command, wh *webhooks.WebHook, o *standalone.Options, sources []string) error {
	if len(sources) == 0 {
		return errors.New("name the files or folders to check, or - for standard input")
	}
	if err := c.report.open(cmd, wh); err != nil {
		return err
	}
	// The job is short and keeps its input alive, so collecting often gains little.
	defer debug.SetGCPercent(debug.SetGCPercent(200))
	var documents []userfile.Document
	for _, source := range sources {
		documents = append(documents, c.read(cmd, source)...)
	}
	// Like kubectl, it passes over a file with only comments, as Helm writes them.
	documents = slices.DeleteFunc(documents, func(d userfile.Document) bool { return errors.Is(d.Err, userfile.ErrEmpty) })
	if len(documents) == 0 {
		return errors.Errorf("found no objects in %s", strings.Join(sources, ", "))
	}
	options := optionsFrom(documents)
	if o.Conversion != nil {
		o.Conversion.Logger, options.Conversion = wh.Logger, o.Conversion
	}
	cluster, err := simulate.New(wh, options)
	if err != nil {
		return err
	}
	c.inInput, c.nameSelectors = map[string]bool{}, map[string]labels.Selector{}
	for _, n := range options.Namespaces {
		c.inInput[n.Name] = true
	}
	for _, p := range wh.Paths() {
		c.nameSelectors[p.Path], _ = splitSelector(p.Policy)
	}
	for batch := range slices.Chunk(documents, 500) {
		results := parallel.Map(batch, func(d userfile.Document) record { return c.judge(cmd.Context(), cluster, d) })
		if err := cmd.Context().Err(); err != nil {
			return err
		}
		c.report.add(results...)
		c.report.progress("objects")
		clear(batch)
	}
	return c.report.close()
}

func (c *check) read(cmd *cobra.Command, source string) []userfile.Document {
	if source == "-" {
		data, err := readAll(cmd.Context(), cmd.InOrStdin())
		if err != nil {
			return []userfile.Document{{File: "stdin", Err: err}}
		}
		return userfile.ParseManifest("stdin", data)
	}
	if info, err := os.Stat(source); err != nil || !info.IsDir() {
		return userfile.ReadManifest(source)
	}
	var documents []userfile.Document
	_ = fs.WalkDir(os.DirFS(source), ".", func(name string, entry fs.DirEntry, err error) error { // it returns no error
		file := filepath.Join(source, name)
		switch {
		case err != nil:
			documents = append(documents, userfile.Document{File: file, Err: err})
		case entry.IsDir() && name != "." && (!c.recursive || entry.Name() == ".git"):
			return fs.SkipDir
		case !entry.IsDir() && slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name))):
			documents = append(documents, userfile.ReadManifest(file)...)
		}
		return nil
	})
	return documents
}

// readAll gives up when ctx ends, as on Ctrl-C.
func readAll(ctx context.Context, r io.Reader) ([]byte, error) {
	var data []byte
	done := make(chan error, 1)
	go func() {
		var err error
		data, err = io.ReadAll(r)
		done <- err
	}()
	select {
	case err := <-done:
		return data, err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// optionsFrom takes the Namespaces and the CRDs, and marks a CRD that is no use as an error.
func optionsFrom(documents []userfile.Document) (o simulate.Options) {
	for i, d := range documents {
		if d.Err != nil {
			continue
		}
		switch d.Object.GroupVersionKind().GroupKind() {
		case schema.GroupKind{Kind: "Namespace"}:
			o.Namespaces = append(o.Namespaces, corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: d.Object.GetName(), Labels: d.Object.GetLabels(), Annotations: d.Object.GetAnnotations()}})
		case schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}:
			if _, documents[i].Err = crd.Read(d.Object); documents[i].Err == nil {
				o.CRDs = append(o.CRDs, d.Object)
			}
		}
	}
	return o
}

func (c *check) judge(ctx context.Context, cluster *simulate.Cluster, d userfile.Document) record {
	if d.Err != nil {
		return record{problem: errors.Wrap(d.Err, d.Place())}
	}
	result, err := cluster.Send(ctx, simulate.Request{Object: d.Object, User: c.as.user(), DryRun: true, Namespace: c.namespace})
	if err == nil && c.namespace != "" && !slices.Contains([]string{"", c.namespace}, result.Sent.GetNamespace()) {
		err = errors.Errorf("its namespace is not %s, which -n names", c.namespace)
	}
	if err == nil {
		c.failGuessedSkips(result)
	}
	r := c.report.recordOf(d.Object, result, err)
	r.File, r.Line = d.File, d.Line
	return r
}

// failGuessedSkips marks each path that was skipped only because the labels of the
// object's namespace are not known. In a cluster, that path might deny the object.
func (c *check) failGuessedSkips(result *simulate.Result) {
	namespace := result.Sent.GetNamespace()
	if namespace == "" || c.inInput[namespace] {
		return
	}
	for i, p := range result.Paths {
		if p.SkippedBy == simulate.ByNamespaceSelector && c.nameSelectors[p.Path].Matches(labels.Set{corev1.LabelMetadataName: namespace}) {
			result.Paths[i].Failure = "its namespaceSelector needs the labels of the namespace " + namespace + ": add that Namespace to the input"
		}
	}
}
