package cli

import (
	"cmp"
	"context"
	"maps"
	"slices"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/cli/internal/report"
	"github.com/hookmux/hookmux/webhooks/internal/codec"
	"github.com/hookmux/hookmux/webhooks/internal/userfile"
	"github.com/hookmux/hookmux/webhooks/simulate"
)

// namespaces are those that a cluster would have, once the input is applied to it.
type namespaces struct {
	// byName has those of the input, and existing those of --with.
	byName, existing map[string]corev1.Namespace
	// nameSelectors has, for each path, what its selector asks of a namespace's name.
	nameSelectors map[string]labels.Selector
}

func newNamespaces(wh *webhooks.WebHook) *namespaces {
	n := &namespaces{
		byName:        map[string]corev1.Namespace{},
		existing:      map[string]corev1.Namespace{},
		nameSelectors: map[string]labels.Selector{},
	}
	for _, p := range wh.Paths() {
		n.nameSelectors[p.Path], _ = splitSelector(p.Policy)
	}
	return n
}

func isNamespace(d userfile.Document) bool { return d.APIVersion == "v1" && d.Kind == "Namespace" }

// decodeNamespace returns as much as fits the type. Whether the rest matters is for the simulation to say.
func decodeNamespace(raw []byte) (namespace corev1.Namespace) {
	_ = codec.Unmarshal(raw, &namespace)
	return namespace
}

// isStored tells an object that kubectl got from a cluster from one that someone wrote.
func isStored(namespace corev1.Namespace) bool { return namespace.UID != "" }

// applyNamespaces judges the Namespaces among documents ahead of the other objects, whose
// selectors see the outcome. It returns the records by the index of the document.
func (c *check) applyNamespaces(
	ctx context.Context, wh *webhooks.WebHook, options simulate.Options, existing, documents []userfile.Document,
) (map[int]*report.Record, error) {
	if !slices.ContainsFunc(existing, isNamespace) && !slices.ContainsFunc(documents, isNamespace) {
		return nil, nil // making a cluster decodes every object that a look-up reads
	}
	// A cluster has the stored ones before any manifest is applied, wherever they stand in the input.
	for _, d := range documents {
		if !isNamespace(d) {
			continue
		}
		if namespace := decodeNamespace(d.JSON); isStored(namespace) {
			c.namespaces.byName[namespace.Name] = namespace
		}
	}
	options.Namespaces = c.namespaces.all()
	var err error
	c.cluster, err = simulate.New(wh, options)
	if err != nil {
		return nil, err
	}
	for _, d := range existing {
		if isNamespace(d) {
			c.addExistingNamespace(ctx, d)
		}
	}
	records := map[int]*report.Record{}
	for i, d := range documents {
		if isNamespace(d) {
			records[i] = c.applyNamespace(ctx, d)
		}
	}
	return records, nil
}

// addExistingNamespace gives an earlier manifest the labels that the mutators gave it at its creation.
func (c *check) addExistingNamespace(ctx context.Context, d userfile.Document) {
	namespace := decodeNamespace(d.JSON)
	if !isStored(namespace) {
		if isStored(c.namespaces.existing[namespace.Name]) {
			return
		}
		// What the validators make of it is the earlier change's business.
		result, err := c.cluster.Send(ctx, simulate.Request{Object: d.JSON, User: c.as.user(), DryRun: true})
		if err == nil {
			namespace.Labels = result.Object.GetLabels()
			namespace.Annotations = result.Object.GetAnnotations()
		}
	}
	c.namespaces.existing[namespace.Name] = namespace
}

// applyNamespace judges d as its creation or, if the Namespace exists, as an update of it.
func (c *check) applyNamespace(ctx context.Context, d userfile.Document) *report.Record {
	written := decodeNamespace(d.JSON)
	if isStored(written) || written.Name == "" {
		record, _ := c.judge(ctx, d, nil)
		return record
	}
	var old any
	if earlier, exists := c.namespaces.byName[written.Name]; exists {
		d.JSON = appliedTo(earlier, d.JSON)
		old = &earlier
	}
	record, result := c.judge(ctx, d, old)
	applied := decodeNamespace(d.JSON)
	if result != nil {
		applied.Labels = result.Object.GetLabels()
		applied.Annotations = result.Object.GetAnnotations()
	}
	c.namespaces.byName[applied.Name] = applied
	return record
}

// appliedTo returns manifest with the labels and annotations that kubectl apply would leave.
// Those of earlier stay, unless manifest sets them to null, or drops them since the last apply.
func appliedTo(earlier corev1.Namespace, manifest []byte) []byte {
	last := decodeNamespace([]byte(earlier.Annotations[corev1.LastAppliedConfigAnnotation]))
	kept, _ := codec.Marshal(map[string]any{"metadata": map[string]any{ // only strings
		"labels":      without(earlier.Labels, last.Labels),
		"annotations": without(earlier.Annotations, last.Annotations),
	}})
	merged, err := jsonpatch.MergePatch(kept, manifest)
	if err != nil {
		return manifest // for the simulation to refuse
	}
	return merged
}

func without(all, dropped map[string]string) map[string]string {
	rest := map[string]string{}
	for key, value := range all {
		if _, ok := dropped[key]; !ok {
			rest[key] = value
		}
	}
	return rest
}

// all has those of the input last, so that they win.
func (n *namespaces) all() []corev1.Namespace {
	return slices.AppendSeq(slices.Collect(maps.Values(n.existing)), maps.Values(n.byName))
}

// failGuessedSkips marks each path that was skipped only because the labels of the
// object's namespace are not known. In a cluster, that path might deny the object.
func (n *namespaces) failGuessedSkips(result *simulate.Result) {
	name := result.Sent.GetNamespace()
	if name == "" || n.byName[name].Name != "" || n.existing[name].Name != "" {
		return
	}
	nameLabel := labels.Set{corev1.LabelMetadataName: name}
	for i, p := range result.Paths {
		if p.SkippedBy == simulate.ByNamespaceSelector && n.nameSelectors[p.Path].Matches(nameLabel) {
			result.Paths[i].Failure = "its namespaceSelector needs the labels of the namespace " + name +
				": add that Namespace to the input, or to --with"
		}
	}
}

// splitSelector returns what a policy asks of a namespace's name, and whether it asks about other labels too.
func splitSelector(p webhooks.Policy) (byName labels.Selector, usesLabels bool) {
	byName = labels.NewSelector()
	selector, err := metav1.LabelSelectorAsSelector(cmp.Or(p.NamespaceSelector, &metav1.LabelSelector{}))
	if err != nil {
		return byName, false // simulate reports it
	}
	requirements, _ := selector.Requirements()
	for _, r := range requirements {
		if r.Key() == corev1.LabelMetadataName {
			byName = byName.Add(r)
		} else {
			usesLabels = true
		}
	}
	return byName, usesLabels
}
