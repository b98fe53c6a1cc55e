package cluster

import (
	"cmp"
	"context"
	"encoding/json"
	stderrors "errors"

	"github.com/pkg/errors"
	v1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/hookmux/hookmux/internal/registration"
	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/manifest"
)

// A configuration is a webhook configuration of either type.
type configuration struct {
	object[*registration.Configuration]
	pathType webhooks.Type
}

func configurationsNamed(client kubernetes.Interface, validating, mutating string) [2]configuration {
	group := client.AdmissionregistrationV1()
	return [2]configuration{
		{object[*registration.Configuration]{
			api: validatingAPI{group.ValidatingWebhookConfigurations()}, resource: v1.Resource("validatingwebhookconfigurations"), name: validating,
		}, webhooks.Validating},
		{object[*registration.Configuration]{
			api: group.MutatingWebhookConfigurations(), resource: v1.Resource("mutatingwebhookconfigurations"), name: mutating,
		}, webhooks.Mutating},
	}
}

func configurationsOf(client kubernetes.Interface, c manifest.Config) [2]configuration {
	return configurationsNamed(client, c.Name, cmp.Or(c.MutatingName, c.Name))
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
	change func(*registration.Configuration) error
	// initial is what to create if the configuration is missing, before change.
	initial *registration.Configuration
	// required makes it an error for it to be missing.
	required bool
}

// reached holds the entries that the configurations have afterwards, by type.
type reached map[webhooks.Type][]registration.Entry

// reach goes on to the second configuration even if the first fails.
func reach(ctx context.Context, goals []goal) (entries reached, wrote bool, err error) {
	entries = reached{}
	for _, g := range goals {
		change := func(c *registration.Configuration) error {
			err := g.change(c)
			entries[g.pathType] = c.Webhooks
			return err
		}
		var create func() error
		if g.initial != nil {
			create = func() error {
				c := g.initial.DeepCopy()
				err := change(c)
				if err == nil {
					_, err = g.api.Create(ctx, c, metav1.CreateOptions{FieldManager: fieldManager})
				}
				return err
			}
		}
		wroteThis, failure := g.edit(ctx, change, create)
		if apierrors.IsNotFound(failure) && g.required {
			failure = errors.Wrapf(failure, "the webhook has %s routes: install their configuration, or set its name", g.pathType)
		} else if g.initial == nil {
			failure = ignoreNotFound(failure)
		}
		wrote, err = wrote || wroteThis, stderrors.Join(err, failure)
	}
	return entries, wrote, err
}

// recordVersion is the version of the annotations' format.
const recordVersion = 1

// readRecord decodes an annotation. It refuses one from a later release, which a
// write would damage.
func readRecord(c *registration.Configuration, key string, record any) error {
	text, ok := c.Annotations[key]
	if !ok {
		return nil
	}
	var header struct {
		Version int `json:"version"`
	}
	err := json.Unmarshal([]byte(text), &header)
	if header.Version > recordVersion {
		return errors.Errorf("the annotation %s is in format %d, from a later release of hookmux: upgrade, or remove it", key, header.Version)
	}
	if err == nil {
		err = json.Unmarshal([]byte(text), record)
	}
	return errors.Wrapf(err, "the annotation %s is damaged: mend or remove it", key)
}

func writeRecord(c *registration.Configuration, key string, record any, empty bool) error {
	var text []byte
	var err error
	if !empty {
		text, err = json.Marshal(record)
	}
	setAnnotation(&c.ObjectMeta, key, string(text))
	return errors.Wrapf(err, "encode the annotation %s", key)
}
