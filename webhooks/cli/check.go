package cli

import (
	"context"
	"slices"
	"strings"

	"github.com/pkg/errors"
	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/cli/internal/report"
	"github.com/hookmux/hookmux/webhooks/internal/clionly"
	"github.com/hookmux/hookmux/webhooks/internal/codec"
	"github.com/hookmux/hookmux/webhooks/internal/mounts"
	"github.com/hookmux/hookmux/webhooks/internal/parallel"
	"github.com/hookmux/hookmux/webhooks/internal/userfile"
	"github.com/hookmux/hookmux/webhooks/simulate"
	"github.com/hookmux/hookmux/webhooks/standalone"
)

type check struct {
	files, with []string
	reader      reader
	namespace   string
	validate    bool
	as          requester
	output      report.Options

	cluster *simulate.Cluster
	report  *report.Report
}

func checkCommand(wh *webhooks.WebHook, o *standalone.Options) *cobra.Command {
	c := &check{output: report.Options{ListsAll: true}}
	cmd := &cobra.Command{
		Use:   "check FILE|DIR|- ...",
		Short: "Judge manifests as a cluster would judge their creation, with no cluster",
		Long: "Sends each object through the webhook as a dry-run CREATE, with the defaults that a cluster\n" +
			"gives it. Namespaces and CRDs anywhere in the input count, and look-ups find its objects.\n" +
			"An object that --with has too is judged as an UPDATE, unless its manifest changes nothing.\n" +
			"To list the old violations too, leave --with out.\n\n" + report.AboutExitStatus,
		RunE: func(cmd *cobra.Command, args []string) error {
			return c.run(cmd, wh, o, slices.Concat(c.files, args))
		},
	}
	flags := cmd.Flags()
	flags.StringSliceVarP(&c.files, "filename", "f", nil, "a file, a folder or -, as if it were an argument")
	flags.StringArrayVar(&c.with, "with", nil,
		"a file, a folder or - with objects that the cluster has already; may be repeated")
	flags.BoolVarP(&c.reader.recursive, "recursive", "R", true, "read the folders inside a folder too")
	flags.StringArrayVar(&c.reader.exclude, "exclude", nil,
		"leave out the files and folders whose paths end in this glob; may be repeated")
	flags.StringVarP(&c.namespace, "namespace", "n", "",
		`the namespace of the objects that name none (default "default")`)
	flags.BoolVar(&c.validate, "validate", true,
		"refuse an unknown field or built-in kind; turn it off for manifests that are newer than this program")
	c.as.addTo(cmd)
	flags.BoolVar(&c.output.Explain, "explain", false,
		"show for every object what each path did, or why it was not called")
	flags.BoolVar(&c.output.Diff, "diff", false, "show what the mutators change")
	c.output.AddFlags(cmd)
	return cmd
}

func (c *check) run(cmd *cobra.Command, wh *webhooks.WebHook, o *standalone.Options, sources []string) error {
	if len(sources) == 0 {
		return errors.New("name the files or folders to check, or - for standard input")
	}
	if slices.Contains(sources, "-") && slices.Contains(c.with, "-") {
		return errors.New("standard input can be either the manifests or --with, and not both")
	}
	var err error
	c.report, err = report.Open(cmd, wh, c.output)
	if err != nil {
		return err
	}
	ctx := cmd.Context()
	c.reader.stdin = cmd.InOrStdin()
	in, err := c.reader.read(ctx, sources)
	if err != nil {
		return err
	}
	if len(in.documents) == 0 {
		return errors.Errorf("found no objects in %s", strings.Join(sources, ", "))
	}
	c.report.AddSkippedFiles(in.skipped)

	existing, err := c.readExisting(ctx)
	if err != nil {
		c.report.AddProblem(err) // so that CI still gets a report
		return c.report.Close()
	}

	c.cluster, err = simulate.New(wh, c.clusterOptions(wh, o, existing, in.documents))
	if err != nil {
		return err
	}
	noteIgnoredExceptions(ctx, wh, c.cluster, c.report)
	reads := unsuppliedReadsOf(wh, c.cluster)
	if err := c.judgeAll(mounts.ObserveReads(ctx, reads.note), in.documents); err != nil {
		return err
	}
	for _, advice := range reads.advice() {
		c.report.AddNote(advice)
	}
	return c.report.Close()
}

func (c *check) clusterOptions(
	wh *webhooks.WebHook, o *standalone.Options, existing, documents []userfile.Document,
) simulate.Options {
	options := simulate.Options{
		Objects:            objectsOf(existing),
		Namespace:          c.namespace,
		StrictNamespaces:   true,
		CRDs:               crdsIn(slices.Concat(existing, documents)),
		AllowUnknownFields: !c.validate,
		ReportAll:          true,
	}
	clionly.Of(&options).MetadataOnly = !c.output.Diff
	if len(existing)+len(mounts.Of(wh).Dependencies()) > 0 { // or else each object can be freed once it is judged
		clionly.Of(&options).Incoming = documents
	}
	if o.Conversion != nil {
		o.Conversion.Logger = wh.Logger
		options.Conversion = o.Conversion
	}
	return options
}

// readExisting reads the files of --with. Without one of those, no verdict could be trusted.
func (c *check) readExisting(ctx context.Context) ([]userfile.Document, error) {
	strict := c.reader
	strict.refusesEmpty = true // a kubectl that failed prints nothing, which must not pass for an empty cluster
	existing, err := strict.read(ctx, c.with)
	if err != nil {
		return nil, err
	}
	for _, d := range existing.documents {
		if d.Err != nil {
			return nil, errors.Wrapf(d.Err, "--with: %s", d.Place())
		}
	}
	return existing.documents, nil
}

// objectsOf leaves out what is no object of any cluster. Judging that reports it.
func objectsOf(documents []userfile.Document) (objects []any) {
	for _, d := range documents {
		if _, err := schema.ParseGroupVersion(d.APIVersion); err == nil && d.Err == nil {
			objects = append(objects, d.JSON)
		}
	}
	return objects
}

// crdsIn decodes only the CRDs of the groups that have objects in documents, as CRDs are large.
func crdsIn(documents []userfile.Document) (crds []*unstructured.Unstructured) {
	groups := map[string]bool{}
	for _, d := range documents {
		if group, _, hasGroup := strings.Cut(d.APIVersion, "/"); hasGroup && group != "" {
			groups[group] = true
		}
	}
	for _, d := range documents {
		if d.APIVersion != "apiextensions.k8s.io/v1" || d.Kind != "CustomResourceDefinition" {
			continue
		}
		crd := &unstructured.Unstructured{}
		if groups[groupDefinedBy(d.JSON)] && utiljson.Unmarshal(d.JSON, &crd.Object) == nil {
			crds = append(crds, crd)
		}
	}
	return crds
}

// groupDefinedBy returns "" for what is only a part of a CRD, such as a patch for kustomize.
func groupDefinedBy(crd []byte) string {
	var head struct {
		Spec struct {
			Group string `json:"group"`
			Scope string `json:"scope"`
			Names struct {
				Kind   string `json:"kind"`
				Plural string `json:"plural"`
			} `json:"names"`
		} `json:"spec"`
	}
	if codec.Unmarshal(crd, &head) != nil {
		return ""
	}
	spec := head.Spec
	hasScope := spec.Scope == "Namespaced" || spec.Scope == "Cluster"
	if !hasScope || spec.Names.Kind == "" || spec.Names.Plural == "" {
		return ""
	}
	return spec.Group
}

// judgeAll reports on documents in order.
func (c *check) judgeAll(ctx context.Context, documents []userfile.Document) error {
	const batchSize = 500
	namespaces := c.applyNamespaces(ctx, documents)
	for batch := range slices.Chunk(documents, batchSize) {
		records := parallel.Map(batch, func(d userfile.Document) *report.Record {
			if d.Err != nil || isNamespace(d) {
				return nil
			}
			return c.judge(ctx, d)
		})
		if ctx.Err() != nil {
			return ctx.Err()
		}
		for i, d := range batch {
			switch {
			case d.Err != nil:
				c.report.AddProblem(errors.Wrap(d.Err, d.Place()))
			case isNamespace(d):
				c.report.Add(c.recordOf(d, namespaces[0].Result, namespaces[0].Err))
				namespaces = namespaces[1:]
			default:
				c.report.Add(records[i])
			}
		}
		c.report.Progress("objects")
		clear(batch) // to free the objects
	}
	return nil
}

func isNamespace(d userfile.Document) bool { return d.APIVersion == "v1" && d.Kind == "Namespace" }

// applyNamespaces sends the Namespaces among documents ahead of the other objects, which see their labels.
func (c *check) applyNamespaces(ctx context.Context, documents []userfile.Document) []simulate.Applied {
	var manifests []any
	for _, d := range documents {
		if isNamespace(d) {
			manifests = append(manifests, d.JSON)
		}
	}
	return c.cluster.ApplyNamespaces(ctx, c.as.user(), manifests...)
}

// judge sends d as a CREATE, or as an UPDATE of an object from --with.
func (c *check) judge(ctx context.Context, d userfile.Document) *report.Record {
	result, err := c.cluster.Send(ctx, simulate.Request{Object: d.JSON, User: c.as.user(), DryRun: true, Apply: true})
	return c.recordOf(d, result, err)
}

func (c *check) recordOf(d userfile.Document, result *simulate.Result, err error) *report.Record {
	subject := report.Subject{File: d.File, Line: d.Line, APIVersion: d.APIVersion, Kind: d.Kind}
	subject.ReadMetadata(d.JSON)
	var unknown clionly.UnknownError
	switch {
	case errors.As(err, &unknown):
		err = errors.Errorf("%v (if the manifest is newer than this program, pass --validate=false)", err)
	case err != nil:
	case subject.Name == "" && result.Outcome != webhooks.OutcomeUnmatched && result.Outcome != clionly.OutcomeUnchanged:
		err = errors.New("a cluster would refuse the object: it has no metadata.name")
	default:
		subject.Namespace = result.Sent.GetNamespace()
	}
	record := c.report.Record(subject, result, err)
	for i, violation := range record.Violations {
		record.Violations[i].Line = d.LineOf(violation.Field, result.Object.Object)
	}
	return record
}
