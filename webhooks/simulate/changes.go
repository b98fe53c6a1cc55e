package simulate

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"sync"

	"github.com/pkg/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/hookmux/hookmux/webhooks/internal/clionly"
	"github.com/hookmux/hookmux/webhooks/internal/standin"
	"github.com/hookmux/hookmux/webhooks/internal/userfile"
)

// A history has all that Options.Objects holds under one name, and the incoming manifests of that name.
// The objects of one resource and namespace that have no name share a history.
type history struct {
	before []standin.Object
	after  []userfile.Document

	counting sync.Once
	// gained says how many more there are of each content after than before.
	gained map[digest]int
	// losesManifest says that after lacks a manifest of before, or has two that differ in another order.
	losesManifest bool
}

func (s stock) addBefore(id identity, o standin.Object) {
	if s.histories[id] == nil {
		s.histories[id] = &history{}
	}
	s.histories[id].before = append(s.histories[id].before, o)
}

func (s stock) addAfter(id identity, manifest userfile.Document) {
	if h := s.histories[id]; h != nil {
		h.after = append(h.after, manifest)
	}
}

// settleIncoming answers for an incoming manifest that is not to be judged. For any other, it returns nil, nil.
func (c *Cluster) settleIncoming(ctx context.Context, request Request) (*Result, error) {
	if len(c.stock.histories) == 0 {
		return nil, nil
	}
	manifest, err := standin.Read(request.Object)
	if err != nil {
		return nil, nil //nolint:nilerr // the creation reports it
	}
	id := c.identify(manifest, c.options.Namespace)
	h, s := c.stock.histories[id], c.stock.slots[id]
	switch {
	case h == nil:
		return nil, nil
	case c.isUnchanged(ctx, manifest, h, s):
		head := &unstructured.Unstructured{}
		head.SetNamespace(id.namespace)
		return &Result{Outcome: clionly.OutcomeUnchanged, Sent: head, Object: head}, nil
	case len(h.after) > 1 && s != nil && id.resource != namespaces:
		// One of them is new somewhere, and would pass for old. That holds also if no rule covers an update.
		return nil, errors.Errorf("%s are manifests of one object that the cluster has: %s", h.places(), oneCluster)
	}
	return nil, nil
}

// isUnchanged takes a nil s for an object that cannot be stored under its name.
func (c *Cluster) isUnchanged(ctx context.Context, manifest standin.Object, h *history, s *slot) bool {
	if h.had(manifest) {
		return true
	}
	return s != nil && s.isStored() && len(h.after) == 1 && c.isApplied(ctx, manifest, fromCluster(*s.existing))
}

// had reports whether each incoming manifest with this content has its own equal from before.
func (h *history) had(manifest standin.Object) bool {
	if len(h.before) == 1 && len(h.after) == 1 {
		return !differ(h.before[0].JSON, manifest.JSON)
	}
	h.counting.Do(h.count)
	mayReplaceAnother := h.losesManifest && manifest.Metadata.Name != "" // as prod's may, by becoming like dev's
	return h.gained[digestOf(manifest.JSON)] <= 0 && !mayReplaceAnother
}

func (h *history) count() {
	h.gained = map[digest]int{}
	var awaited []digest
	for _, earlier := range h.before {
		content := digestOf(earlier.JSON)
		h.gained[content]--
		if !isStored(earlier) {
			awaited = append(awaited, content)
		}
	}
	if distinct := slices.Compact(slices.Clone(awaited)); len(distinct) == 1 {
		awaited = distinct // of manifests that are all equal, it does not matter which stays
	}
	for _, later := range h.after {
		content := digestOf(later.JSON)
		h.gained[content]++
		if len(awaited) > 0 && awaited[0] == content {
			awaited = awaited[1:]
		}
	}
	h.losesManifest = len(awaited) > 0
}

// isApplied reports whether manifest is the one that was applied last, and live still has its values.
func (c *Cluster) isApplied(ctx context.Context, manifest standin.Object, live *liveObject) bool {
	if differ(live.lastApplied, manifest.JSON) {
		return false
	}
	after, before, err := c.apply(ctx, manifest, live)
	if err != nil {
		return false
	}
	defaulted, err := c.read(standin.Object{JSON: after, Kind: manifest.Kind}, true)
	return err == nil && !differ(before, defaulted.json())
}

func (h *history) places() string {
	first, second := h.after[0].Place(), h.after[1].Place()
	if more := len(h.after) - 2; more > 0 {
		return fmt.Sprintf("%s, %s and %d more", first, second, more)
	}
	return first + " and " + second
}

// differ compares two manifests of one object.
func differ(a, b []byte) bool { return !bytes.Equal(a, b) && digestOf(a) != digestOf(b) }

type digest [sha256.Size]byte

// digestOf leaves out the order of keys, and what kubectl adds to a manifest: the namespace, and empty annotations.
func digestOf(manifest []byte) digest {
	u, err := decodeUntyped(manifest)
	if err != nil {
		return sha256.Sum256(manifest)
	}
	u.SetNamespace("")
	metadata, _ := u.Object["metadata"].(map[string]any)
	if annotations, isMap := metadata["annotations"].(map[string]any); isMap && len(annotations) == 0 || metadata["annotations"] == nil {
		delete(metadata, "annotations")
	}
	sorted, _ := json.Marshal(u.Object) // it was JSON
	return sha256.Sum256(sorted)
}
