// Package registration lets one piece of logic serve validating and mutating
// webhook configurations. It works in the mutating types, which have one field
// more, and converts at the edge.
package registration

import (
	"cmp"
	"net/url"
	"path"

	v1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

type (
	// A Configuration is of either type.
	Configuration = v1.MutatingWebhookConfiguration
	// An Entry is one webhook of a Configuration.
	Entry = v1.MutatingWebhook
)

// EntrySuffix ends the name of each entry that the library names. It is a stored format.
const EntrySuffix = ".hookmux"

// DefaultPort is the port of a Service reference that names none.
const DefaultPort int32 = 443

// FromValidating returns c as a Configuration that shares its memory.
func FromValidating(c *v1.ValidatingWebhookConfiguration) *Configuration {
	out := &Configuration{TypeMeta: c.TypeMeta, ObjectMeta: c.ObjectMeta}
	for _, w := range c.Webhooks {
		out.Webhooks = append(out.Webhooks, Entry{
			Name:                    w.Name,
			ClientConfig:            w.ClientConfig,
			Rules:                   w.Rules,
			FailurePolicy:           w.FailurePolicy,
			MatchPolicy:             w.MatchPolicy,
			NamespaceSelector:       w.NamespaceSelector,
			ObjectSelector:          w.ObjectSelector,
			SideEffects:             w.SideEffects,
			TimeoutSeconds:          w.TimeoutSeconds,
			AdmissionReviewVersions: w.AdmissionReviewVersions,
			MatchConditions:         w.MatchConditions,
		})
	}
	return out
}

// ToValidating is the reverse of FromValidating.
func ToValidating(c *Configuration) *v1.ValidatingWebhookConfiguration {
	out := &v1.ValidatingWebhookConfiguration{TypeMeta: c.TypeMeta, ObjectMeta: c.ObjectMeta}
	for _, w := range c.Webhooks {
		out.Webhooks = append(out.Webhooks, v1.ValidatingWebhook{
			Name:                    w.Name,
			ClientConfig:            w.ClientConfig,
			Rules:                   w.Rules,
			FailurePolicy:           w.FailurePolicy,
			MatchPolicy:             w.MatchPolicy,
			NamespaceSelector:       w.NamespaceSelector,
			ObjectSelector:          w.ObjectSelector,
			SideEffects:             w.SideEffects,
			TimeoutSeconds:          w.TimeoutSeconds,
			AdmissionReviewVersions: w.AdmissionReviewVersions,
			MatchConditions:         w.MatchConditions,
		})
	}
	return out
}

// SetDefaults fills in what the API server would.
func SetDefaults(e *Entry, mutating bool) {
	e.FailurePolicy = cmp.Or(e.FailurePolicy, new(v1.Fail))
	e.MatchPolicy = cmp.Or(e.MatchPolicy, new(v1.Equivalent))
	e.NamespaceSelector = cmp.Or(e.NamespaceSelector, &metav1.LabelSelector{})
	e.ObjectSelector = cmp.Or(e.ObjectSelector, &metav1.LabelSelector{})
	e.TimeoutSeconds = cmp.Or(e.TimeoutSeconds, new(int32(10)))
	if mutating {
		e.ReinvocationPolicy = cmp.Or(e.ReinvocationPolicy, new(v1.NeverReinvocationPolicy))
	}
	if service := e.ClientConfig.Service; service != nil {
		service.Port = cmp.Or(service.Port, new(DefaultPort))
	}
	for i := range e.Rules {
		e.Rules[i].Scope = cmp.Or(e.Rules[i].Scope, new(v1.AllScopes))
	}
}

// PathOf returns the path that the API server calls for c.
func PathOf(c v1.WebhookClientConfig) string {
	var p string
	if c.Service != nil && c.Service.Path != nil {
		p = *c.Service.Path
	} else if c.URL != nil {
		if u, err := url.Parse(*c.URL); err == nil {
			p = u.Path
		}
	}
	return path.Clean("/" + p)
}

// HostOf returns what tells one webhook's entries from those of the next: the name
// and namespace of the Service, or the host and port of the URL.
func HostOf(c v1.WebhookClientConfig) string {
	if c.Service != nil {
		return c.Service.Name + "." + c.Service.Namespace
	}
	if c.URL != nil {
		if u, err := url.Parse(*c.URL); err == nil {
			return u.Host
		}
	}
	return ""
}
