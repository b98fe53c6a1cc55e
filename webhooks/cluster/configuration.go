package cluster

import (
	"context"
	stderrors "errors"

	"github.com/pkg/errors"
	v1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/internal/registration"
	"github.com/hookmux/hookmux/webhooks/manifest"
)

// A configuration is a webhook configuration of either type.
type configuration struct {
	object[*registration.Configuration]
	pathType webhooks.Type
}

var pathTypes = [...]webhooks.Type{webhooks.Validating, webhooks.Mutating}

func configurationNamed(client kubernetes.Interface, pathType webhooks.Type, name string) configuration {
	group, c := client.AdmissionregistrationV1(), configuration{pathType: pathType}
	c.api, c.resource, c.name = group.MutatingWebhookConfigurations(), v1.Resource("mutatingwebhookconfigurations"), name
	if pathType == webhooks.Validating {
		c.api, c.resource = validatingAPI{group.ValidatingWebhookConfigurations()}, v1.Resource("validatingwebhookconfigurations")
	}
	return c
}

func configurationsOf(client kubernetes.Interface, c registration.Config, o AdoptOptions) (all []configuration) {
	for i, names := range c.Names(o.ValidatingNames, o.MutatingNames) {
		for _, name := range names {
			all = append(all, configurationNamed(client, pathTypes[i], name))
		}
	}
	return all
}

// configurationsIn shares memory with s, and has the order of pathTypes.
func configurationsIn(s *manifest.Set) [2]*registration.Configuration {
	return [...]*registration.Configuration{registration.FromValidating(&s.Validating), &s.Mutating}
}

type validatingAPI struct {
	api[*v1.ValidatingWebhookConfiguration]
}

func (a validatingAPI) Get(ctx context.Context, name string, o metav1.GetOptions) (*registration.Configuration, error) {
	return fromValidating(a.api.Get(ctx, name, o))
}

func (a validatingAPI) Create(ctx context.Context, c *registration.Configuration, o metav1.CreateOptions) (*registration.Configuration, error) {
	return fromValidating(a.api.Create(ctx, registration.ToValidating(c), o))
}

func (a validatingAPI) Update(ctx context.Context, c *registration.Configuration, o metav1.UpdateOptions) (*registration.Configuration, error) {
	return fromValidating(a.api.Update(ctx, registration.ToValidating(c), o))
}

func fromValidating(c *v1.ValidatingWebhookConfiguration, err error) (*registration.Configuration, error) {
	if err != nil {
		return nil, err
	}
	return registration.FromValidating(c), nil
}

// A goal is what Apply or Adopt wants of one configuration.
type goal struct {
	configuration
	claim  claim
	change func(*registration.Configuration) error
	// If the configuration is missing, create has it made, and required is an error.
	create, required bool
}

// apply changes c, unless that takes an entry from another install.
func (g goal) apply(ctx context.Context, c *registration.Configuration) error {
	before := c.DeepCopy().Webhooks
	if err := g.change(c); err != nil {
		return err
	}
	return g.claim.check(ctx, before, c.Webhooks)
}

// preview returns a nil live if the configuration cannot be read.
func (g goal) preview(ctx context.Context) (live, want *registration.Configuration, err error) {
	if live, err = g.get(ctx); err != nil {
		return nil, nil, err
	}
	want = live.DeepCopy()
	return live, want, errors.Wrapf(g.apply(ctx, want), "%s", g.object)
}

// reach returns the entries that the configurations have afterwards. If one is
// another install's it writes none, and after any other failure it goes on.
func reach(ctx context.Context, goals []goal) (entries []registration.Entry, wrote bool, err error) {
	for _, g := range goals {
		if _, _, err := g.preview(ctx); errors.Is(err, errTaken) {
			return nil, false, err
		}
	}
	for _, g := range goals {
		var written []registration.Entry
		change := func(c *registration.Configuration) error {
			err := g.apply(ctx, c)
			written = c.Webhooks
			return err
		}
		var create func() error
		if g.create {
			create = func() error {
				c := &registration.Configuration{ObjectMeta: metav1.ObjectMeta{Name: g.name}}
				err := change(c)
				if err == nil {
					_, err = g.api.Create(ctx, c, metav1.CreateOptions{FieldManager: fieldManager, DryRun: g.dryRun})
				}
				return err
			}
		}
		wroteThis, failure := g.edit(ctx, change, create)
		if apierrors.IsNotFound(failure) && g.required {
			failure = errors.Wrapf(failure, "the webhook has %s routes, or names this configuration: install it, or correct its name", g.pathType)
		} else if !g.create {
			failure = ignoreNotFound(failure)
		}
		entries, wrote, err = append(entries, written...), wrote || wroteThis, stderrors.Join(err, failure)
		if errors.Is(failure, errTaken) { // it came since the preview
			break
		}
	}
	return entries, wrote, err
}

// readAll returns the configuration of each goal, or an empty one if it is missing.
func readAll(ctx context.Context, goals []goal) (all []*registration.Configuration, err error) {
	for _, g := range goals {
		live, err := g.get(ctx)
		if apierrors.IsNotFound(err) {
			live = &registration.Configuration{}
		} else if err != nil {
			return nil, err
		}
		all = append(all, live)
	}
	return all, nil
}
