package rollout

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/internal/registration"
	"github.com/hookmux/hookmux/webhooks/internal/rulematch"
)

// A Route is what a handler is for, in whichever version. It is a stored format.
type Route struct {
	Operation v1.OperationType `json:"operation"`
	Group     string           `json:"group,omitempty"`
	Resource  string           `json:"resource"`
}

func (r Route) target() rulematch.Target { return rulematch.TargetOf(r.Group, r.Resource) }

// A Count is the number of handlers on a route. It is a stored format.
type Count struct {
	Route
	Handlers int `json:"handlers"`
}

// An Entry is one path of one version of a program.
type Entry struct {
	// Handlers has the number on each route. It names every route of the rules.
	Handlers map[Route]int
	// Guessed says that the version recorded no numbers.
	Guessed bool

	path       string
	mutates    bool
	rules      []v1.RuleWithOperations
	conditions string // the type, and all of the policy that says when a call is made and what its failure means
	timeout    int32
}

// NewEntry returns e with one handler for each route of its rules.
func NewEntry(e registration.Entry, mutates bool) Entry {
	e = *e.DeepCopy()
	registration.SetDefaults(&e, mutates)
	var expressions []string
	for _, c := range e.MatchConditions {
		expressions = append(expressions, c.Expression)
	}
	slices.Sort(expressions)
	entry := Entry{
		Handlers: map[Route]int{},
		path:     registration.PathOf(e.ClientConfig),
		mutates:  mutates,
		rules:    e.Rules,
		timeout:  *e.TimeoutSeconds,
		conditions: fmt.Sprintf("%t %s %s %q %q %q", mutates, *e.FailurePolicy, *e.MatchPolicy,
			metav1.FormatLabelSelector(e.NamespaceSelector), metav1.FormatLabelSelector(e.ObjectSelector), expressions),
	}
	for _, rule := range e.Rules {
		for _, op := range rule.Operations {
			for _, group := range rule.APIGroups {
				for _, resource := range rule.Resources {
					entry.Handlers[Route{op, group, resource}]++
				}
			}
		}
	}
	return entry
}

// Corrections returns, sorted, where e.Handlers differs from the path's handlers.
// Most routes have one handler and one rule, and need none. resources has those of
// AddHandler's kinds.
func (e *Entry) Corrections(
	info webhooks.PathInfo, resources map[schema.GroupKind]schema.GroupResource,
) (counts []Count) {
	actual := map[Route]int{}
	for route := range e.Handlers {
		actual[route] = 0
	}
	for _, route := range info.Routes {
		resource := route.Resource.GroupResource()
		switch {
		case route.Kind.Kind == "":
		case info.Policy.Rules != nil: // the route's kind may come as any resource of those rules
			resource = schema.GroupResource{Group: webhooks.Any, Resource: "*/*"}
		case route.Kind.Kind == webhooks.Any:
			resource = schema.GroupResource{Group: route.Kind.Group, Resource: webhooks.Any}
		default:
			resource = resources[route.Kind]
		}
		for _, op := range route.Operations {
			actual[Route{v1.OperationType(op), resource.Group, resource.Resource}]++
		}
	}
	for route, n := range actual {
		if n != e.Handlers[route] {
			counts = append(counts, Count{route, n})
		}
	}
	slices.SortFunc(counts, func(a, b Count) int {
		return cmp.Or(
			cmp.Compare(a.Group, b.Group),
			cmp.Compare(a.Resource, b.Resource),
			cmp.Compare(a.Operation, b.Operation),
		)
	})
	return counts
}

func (e *Entry) hasPolicyOf(other call) bool {
	return e.conditions == other.conditions && e.timeout == other.timeout
}

// Path returns the path that e calls.
func (e *Entry) Path() string { return e.path }

// A call is one that the API server would make for some request.
type call struct {
	*Entry
	versions []string // those that the request is sent in
	handlers int
}

func callsFor(entries []Entry, q request) (calls []call) {
	for i := range entries {
		c := call{Entry: &entries[i]}
		for j := range c.rules {
			if q.matches(&c.rules[j]) {
				c.versions = append(c.versions, c.rules[j].APIVersions...)
			}
		}
		if c.versions == nil {
			continue
		}
		slices.Sort(c.versions)
		c.versions = slices.Compact(c.versions)
		for route, n := range c.Handlers {
			if rulematch.Covers(route.Operation, q.operation) && route.target().Covers(q.Target) {
				c.handlers += n
			}
		}
		calls = append(calls, c)
	}
	return calls
}

// class is the same for calls that are made for the same objects, in the same
// form, and with the same outcome on a failure. One can do another's work.
func (c call) class() string { return c.conditions + strings.Join(c.versions, ",") }

// in returns the call for the same path among calls.
func (c call) in(calls []call) (call, bool) {
	samePath := func(other call) bool { return other.path == c.path && other.mutates == c.mutates }
	if i := slices.IndexFunc(calls, samePath); i >= 0 {
		return calls[i], true
	}
	return call{}, false
}

func (c call) String() string {
	if c.mutates {
		return "the mutating path " + c.path
	}
	return "the validating path " + c.path
}
