package cluster

import (
	"context"

	v1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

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

func configurationNamed(client Client, pathType webhooks.Type, name string) configuration {
	group := client.AdmissionregistrationV1()
	c := configuration{pathType: pathType}
	c.name = name
	if pathType == webhooks.Validating {
		c.api = validatingAPI{group.ValidatingWebhookConfigurations()}
		c.resource = v1.Resource("validatingwebhookconfigurations")
	} else {
		c.api = group.MutatingWebhookConfigurations()
		c.resource = v1.Resource("mutatingwebhookconfigurations")
	}
	return c
}

func configurationsOf(client Client, c registration.Config, o AdoptOptions) (all []configuration) {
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

// validatingAPI converts validating configurations at the edge.
type validatingAPI struct {
	api[*v1.ValidatingWebhookConfiguration]
}

func (a validatingAPI) Get(ctx context.Context, name string, o metav1.GetOptions) (*registration.Configuration, error) {
	return fromValidating(a.api.Get(ctx, name, o))
}

func (a validatingAPI) Create(
	ctx context.Context, c *registration.Configuration, o metav1.CreateOptions,
) (*registration.Configuration, error) {
	return fromValidating(a.api.Create(ctx, registration.ToValidating(c), o))
}

func (a validatingAPI) Update(
	ctx context.Context, c *registration.Configuration, o metav1.UpdateOptions,
) (*registration.Configuration, error) {
	return fromValidating(a.api.Update(ctx, registration.ToValidating(c), o))
}

func fromValidating(c *v1.ValidatingWebhookConfiguration, err error) (*registration.Configuration, error) {
	if err != nil {
		return nil, err
	}
	return registration.FromValidating(c), nil
}
