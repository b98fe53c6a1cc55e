package cluster

import (
	"context"
	"slices"

	"github.com/pkg/errors"
	v1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/hookmux/hookmux/webhooks/internal/registration"
)

// errTaken marks entries that belong to another install.
var errTaken = errors.New("give this webhook's configurations another name, " +
	"or first delete that Service or its entries; " +
	"if you remove this webhook instead, leave the configurations to the other install")

// A claim is the Services that a writer speaks for. With none, as on a laptop, it
// may take over any entry.
type claim struct {
	client   Client
	services []string // as from registration.HostOf
}

func claimOf(client Client, addresses ...v1.WebhookClientConfig) claim {
	c := claim{client: client}
	for _, address := range addresses {
		if address.Service != nil && address.Service.Name != "" {
			c.services = append(c.services, registration.HostOf(address))
		}
	}
	return c
}

// check refuses a write that takes an entry away from another Service that exists.
func (c claim) check(ctx context.Context, before, after []registration.Entry) error {
	if c.services == nil {
		return nil
	}
	for _, e := range before {
		host := registration.HostOf(e.ClientConfig)
		stays := slices.ContainsFunc(after, func(kept registration.Entry) bool {
			return kept.Name == e.Name && registration.HostOf(kept.ClientConfig) == host
		})
		if stays || e.ClientConfig.Service == nil || slices.Contains(c.services, host) {
			continue
		}
		if err := c.checkGone(ctx, e.Name, e.ClientConfig.Service); err != nil {
			return err
		}
	}
	return nil
}

// checkGone fails unless the Service that an entry calls is known not to exist.
func (c claim) checkGone(ctx context.Context, entry string, s *v1.ServiceReference) error {
	service := object[*corev1.Service]{
		api:       c.client.CoreV1().Services(s.Namespace),
		resource:  corev1.Resource("services"),
		namespace: s.Namespace,
		name:      s.Name,
	}
	_, err := service.get(ctx)
	switch {
	case err == nil:
		return errors.Wrapf(errTaken, "the entry %q calls the Service %s/%s of another install", entry, s.Namespace, s.Name)
	case apierrors.IsForbidden(err):
		return errors.Wrapf(errTaken, "the entry %q calls the Service %s/%s, which may be another install's "+
			`(to find out needs the RBAC verb "get" on services)`, entry, s.Namespace, s.Name)
	}
	return ignoreNotFound(err)
}
