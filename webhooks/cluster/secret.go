package cluster

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/pkg/errors"
	"github.com/sirupsen/logrus"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	applycorev1 "k8s.io/client-go/applyconfigurations/core/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/hookmux/hookmux/webhooks/certs"
	"github.com/hookmux/hookmux/webhooks/internal/bundle"
)

// A Secret says where the replicas keep their CA and certificate. It is created,
// renewed and repaired as needed. One that something else manages is served as
// it is: only the keys of a CA that the library left in it are deleted. The zero
// value works with a Config that has a Service.
type Secret struct {
	// Namespace and Name are the Service's if empty.
	Namespace, Name string
	// Options.Hosts are in addition to the host of the Config's Service or URL.
	certs.Options
}

// The Secret's keys and its annotation are a stored format.
const (
	secretAnnotation = annotationPrefix + "secret-format"
	secretFormat     = "1"

	caBundleKey, caKeyKey, nextCAKeyKey, retireAtKey = "ca.crt", "ca.key", "next-ca.key", "retire-at"
)

type secretSource struct {
	object[*corev1.Secret]
	client  typedcorev1.SecretInterface
	options certs.Options
	logger  logrus.FieldLogger
}

func (r *Reconciler) secretName() (namespace, name string) {
	return cmp.Or(r.Secret.Namespace, r.Config.Service.Namespace), cmp.Or(r.Secret.Name, r.Config.Service.Name)
}

func newSecretSource(r *Reconciler) (source, error) {
	namespace, name := r.secretName()
	if namespace == "" || name == "" {
		return nil, errors.New("the Secret has no name, and there is no Service to lend one: set its Namespace and Name")
	}
	options := r.Secret.Options
	options.Hosts = slices.Concat(r.hosts(), options.Hosts)
	_, _, err := certs.Renew(certs.State{}, options, time.Now(), false) // a trial, to find mistakes in the options
	return &secretSource{r.secretNamed(namespace, name), r.Client.CoreV1().Secrets(namespace), options, r.logger()}, err
}

func (r *Reconciler) secretNamed(namespace, name string) object[*corev1.Secret] {
	return object[*corev1.Secret]{api: r.Client.CoreV1().Secrets(namespace), resource: corev1.Resource("secrets"), namespace: namespace, name: name}
}

// dropCAKeys deletes the keys of the library's CA, which inUse has replaced, from
// the places where the library may have kept them.
func (r *Reconciler) dropCAKeys(ctx context.Context, inUse bundle.Bundle) (err error) {
	places := []types.NamespacedName{{Namespace: r.Config.Service.Namespace, Name: r.Config.Service.Name}, r.Lease}
	if r.Secret != nil {
		namespace, name := r.secretName()
		places = append(places, types.NamespacedName{Namespace: namespace, Name: name})
	}
	for _, place := range slices.Compact(places) {
		if place.Name == "" {
			continue
		}
		_, failure := r.secretNamed(place.Namespace, place.Name).edit(ctx, func(secret *corev1.Secret) error {
			// Files may be a mount of a Secret that another Reconciler keeps.
			if secret.Annotations[secretAnnotation] == secretFormat && (foreignManager(secret) != "" || !bundle.Parse(secret.Data[caBundleKey]).Has(inUse)) {
				maps.DeleteFunc(secret.Data, func(key string, _ []byte) bool { return key == caKeyKey || key == nextCAKeyKey || key == retireAtKey })
			}
			return nil
		}, nil)
		err = cmp.Or(err, ignoreNotFound(failure))
	}
	return err
}

// settleTime is at most a tenth of the certificate's lifetime.
func (s *secretSource) settleTime() time.Duration {
	return min(maxSettleTime, cmp.Or(s.options.Lifetime/10, maxSettleTime), cmp.Or(s.options.CALifetime/10, maxSettleTime))
}

func (s *secretSource) load(ctx context.Context, live bundle.Bundle, settled func(bundle.Bundle) bool) (c credentials, err error) {
	change := func(secret *corev1.Secret) (err error) {
		c, err = s.renew(secret, live, settled)
		return err
	}
	wrote, err := s.edit(ctx, change, func() error { return s.createEmpty(ctx) })
	if err == nil && c.pair == nil {
		wrote, err = s.edit(ctx, change, nil)
	}
	if wrote && err == nil {
		s.logger.WithField("expires", c.pair.Leaf.NotAfter).Infof("updated the certificates in %s", s)
	}
	return c, err
}

// createEmpty applies, because RBAC can restrict that by name, and a POST not.
// Replicas that race write the same, and then compete to fill it in.
func (s *secretSource) createEmpty(ctx context.Context) error {
	_, err := s.client.Apply(ctx, applycorev1.Secret(s.name, s.namespace), metav1.ApplyOptions{FieldManager: fieldManager})
	return err
}

func (s *secretSource) renew(secret *corev1.Secret, live bundle.Bundle, settled func(bundle.Bundle) bool) (c credentials, err error) {
	now, state := time.Now(), stateOf(secret)
	if manager := foreignManager(secret); manager != "" {
		if c.pair, err = bundle.KeyPair(state.Cert, state.Key, now); err == nil {
			c, err = external(c.pair, bundle.Parse(state.CABundle), s.options.Hosts)
		}
		if err != nil {
			err = unusable{errors.Wrapf(err, "it belongs to %s, so it is not repaired: mend it, delete it, or use another name", manager)}
		}
		return c, err
	}

	renewed, due, err := certs.Renew(state, s.options, now, settled(bundle.Parse(state.CABundle).Unexpired(now)))
	if err == nil && !bytes.Equal(renewed.CAKey, state.CAKey) && !bytes.Equal(renewed.CAKey, state.NextCAKey) {
		// The CA is lost. Other replicas still serve what the cluster trusts now.
		state.CABundle = bundle.Parse(state.CABundle).With(live...).PEM()
		renewed, due, err = certs.Renew(state, s.options, now, false)
	}
	if err != nil {
		return c, err
	}
	storeState(secret, renewed)
	c.cas, c.due = bundle.Parse(renewed.CABundle), due
	c.pair, err = bundle.KeyPair(renewed.Cert, renewed.Key, now)
	return c, err
}

// foreignManager is empty for a Secret that the library wrote, or that is empty and nobody's.
func foreignManager(secret *corev1.Secret) string {
	if _, ok := secret.Annotations["cert-manager.io/certificate-name"]; ok {
		return "cert-manager"
	}
	if format, ok := secret.Annotations[secretAnnotation]; ok {
		if format != secretFormat {
			return "a later release of hookmux"
		}
		return ""
	}
	if owner := metav1.GetControllerOf(secret); owner != nil {
		return owner.Kind + " " + owner.Name
	}
	for _, value := range secret.Data {
		if len(value) > 0 {
			return "someone else"
		}
	}
	return ""
}

func stateOf(secret *corev1.Secret) certs.State {
	retireAt, _ := time.Parse(time.RFC3339, string(secret.Data[retireAtKey])) // Renew replaces a zero
	return certs.State{
		Cert: secret.Data[corev1.TLSCertKey], Key: secret.Data[corev1.TLSPrivateKeyKey],
		CABundle: secret.Data[caBundleKey], CAKey: secret.Data[caKeyKey], NextCAKey: secret.Data[nextCAKeyKey], RetireAt: retireAt,
	}
}

func storeState(secret *corev1.Secret, s certs.State) {
	metav1.SetMetaDataAnnotation(&secret.ObjectMeta, secretAnnotation, secretFormat)
	var retireAt []byte
	if !s.RetireAt.IsZero() {
		retireAt = s.RetireAt.UTC().AppendFormat(nil, time.RFC3339)
	}
	if secret.Data == nil {
		secret.Data = map[string][]byte{}
	}
	for key, value := range map[string][]byte{
		corev1.TLSCertKey: s.Cert, corev1.TLSPrivateKeyKey: s.Key,
		caBundleKey: s.CABundle, caKeyKey: s.CAKey, nextCAKeyKey: s.NextCAKey, retireAtKey: retireAt,
	} {
		if secret.Data[key] = value; len(value) == 0 {
			delete(secret.Data, key)
		}
	}
}
