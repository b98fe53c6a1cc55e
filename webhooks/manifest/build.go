package manifest

import (
	"cmp"
	"maps"
	"slices"

	"github.com/pkg/errors"
	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/internal/mounts"
	"github.com/hookmux/hookmux/webhooks/internal/registration"
)

// A Set is the two configurations of one webhook. Either may have no entries.
type Set struct {
	Validating admissionregistrationv1.ValidatingWebhookConfiguration
	Mutating   admissionregistrationv1.MutatingWebhookConfiguration

	shared mounts.Mux // nil: nothing else is served at the webhook's address
}

// ServedByOthers reports whether the webhook that s was built from shares its mux with a
// handler whose pattern matches path. Whoever writes s to a cluster should leave that
// handler's entry there, as cluster.Apply does. It is false with Config.OwnPathsOnly, and
// for a Set that was written by hand.
func (s *Set) ServedByOthers(path string) bool {
	return s.shared != nil && s.shared.ServesOtherwise(path)
}

// Build returns the configurations for wh: one entry for each path that has
// rules, sorted by name, with the API server's defaults filled in. The result
// shares no memory with the arguments.
//
// Unless its policy has a Name, the path /a/b in the configuration guard gets the entry
// a.b.guard.hookmux. The API server calls mutating entries in the order of their names.
// Each entry holds the CA bundle, and etcd stores 1.5 MiB in an object by default, so keep
// to some hundreds of paths. One path can have any number of routes.
//
// The rule for a kind of AddHandler covers its main resource in every version, or in those
// of the path's typed handlers for that resource. On a path with [webhooks.DenyUnmatched],
// the rule of a handler that was removed stays, so that its requests are denied.
//
// # What Build refuses
//
// The API server accepts whatever Build returns, unless a match condition's CEL does not
// compile. Build also refuses these mistakes, with an error that names the path and says
// how to mend it:
//
//   - A policy on a path that has never had a handler, unless c.LateHandlers is set.
//   - A route or rule that the API server never calls: pods/exec with CREATE or with an object
//     selector, pods/log, or the webhook configurations themselves. Kubernetes 1.37 also stops
//     sending token reviews and access reviews, which Build accepts, as older clusters send them.
//   - An object selector on a path for scale, eviction, binding or token, also through a
//     wildcard. It would see a Scale or the like, which lacks the object's labels.
//   - An object selector on a path for every kind of workload. It would see a Deployment's
//     labels, and not those of its Pods.
//   - A wildcard version beside a fixed version, for one resource on one path. The API server
//     would stop converting objects to the fixed version.
//   - Behind a Service, a fail-closed CREATE or UPDATE rule that would block the webhook's
//     restart: on Pods, Deployments, ReplicaSets, Services, endpoints, ServiceAccounts and their
//     tokens, Secrets or Leases in its namespace. The same goes for Leases in kube-node-lease
//     and kube-system, which nodes and the control plane need.
//
// A namespace selector exempts from the last of these if it does not match the namespace's
// name, the only label that Build knows. An object selector does if it does not match
// c.Labels, nor, for Secrets and Leases, an object with no labels. Any match condition does.
func Build(wh *webhooks.WebHook, c Config) (*Set, error) {
	if err := registration.Config(c).Validate(); err != nil {
		return nil, errors.Wrap(err, "build the configurations")
	}
	if !registration.Config(c).HasAddress() {
		return nil, errors.New("build the configurations: the API server needs an address: set Service or URL")
	}
	paths := wh.Paths()
	if awaited := registration.AwaitedPaths(paths); len(awaited) > 0 && !c.LateHandlers {
		return nil, errors.Errorf("path %q has a policy, but has never had a handler: "+
			"check its spelling, or set the policy only with the handler", awaited[0])
	}
	entries, err := c.entries(paths)
	if err != nil {
		return nil, err
	}
	set := &Set{
		Validating: *registration.ToValidating(c.configuration(webhooks.Validating, c.Name, entries)),
		Mutating:   *c.configuration(webhooks.Mutating, cmp.Or(c.MutatingName, c.Name), entries),
	}
	if !c.OwnPathsOnly {
		set.shared = mounts.Of(wh)
	}
	return set, nil
}

type entriesByType map[webhooks.Type][]registration.Entry

// entries returns an entry for each path that has rules.
func (c Config) entries(paths []webhooks.PathInfo) (entriesByType, error) {
	type name struct {
		pathType webhooks.Type
		entry    string
	}
	entries := entriesByType{}
	pathOf := map[name]string{}
	for _, info := range paths {
		if !registration.Decides(info) || len(info.Routes)+len(info.Denied)+len(info.Policy.Rules) == 0 {
			continue
		}
		entry, err := c.entry(info)
		if err != nil {
			return nil, errors.Wrapf(err, "path %q", info.Path)
		}
		if len(entry.Rules) == 0 {
			continue
		}
		key := name{info.Policy.Type, entry.Name}
		if other, taken := pathOf[key]; taken {
			return nil, errors.Errorf("path %q: the name %q is taken by path %q: set another Policy.Name",
				info.Path, entry.Name, other)
		}
		pathOf[key] = info.Path
		entries[info.Policy.Type] = append(entries[info.Policy.Type], entry)
	}
	return entries, nil
}

func (c Config) configuration(t webhooks.Type, name string, entries entriesByType) *registration.Configuration {
	slices.SortFunc(entries[t], func(a, b registration.Entry) int { return cmp.Compare(a.Name, b.Name) })
	return &registration.Configuration{
		TypeMeta: metav1.TypeMeta{
			APIVersion: admissionregistrationv1.SchemeGroupVersion.String(),
			Kind:       string(t) + "WebhookConfiguration",
		},
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: maps.Clone(c.Labels), Annotations: maps.Clone(c.Annotations)},
		Webhooks:   entries[t],
	}
}
