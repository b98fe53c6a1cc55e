package cluster

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"sync"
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
	"github.com/hookmux/hookmux/webhooks/internal/diag"
)

// A Secret says where the replicas keep their CA and certificate. It is created,
// renewed and repaired as needed. One that something else manages is served as
// it is: only the keys of a CA that the library left in it are deleted. The zero
// value works with a Config that has a Service.
//
// A Secret is someone else's if it has cert-manager's annotation, or if it lacks the
// library's annotation and has a controller or any data; but see TakeOver. That issuer's
// earlier CAs stay in the bundles until they expire.
//
// Renewal is as [certs.Renew] says. A new CA starts to sign once every configuration and
// CRD has held it for five seconds, or a tenth of Lifetime if that is less. If the CA's
// key is lost, the replicas make a new CA, and the old one is trusted for one more Lifetime.
type Secret struct {
	// Namespace and Name are the Service's if empty.
	Namespace, Name string
	// TakeOver has the library keep a Secret that was filled by a program which leaves no
	// mark on it, such as cert-controller. Its CA, in ca.crt and ca.key, goes on signing
	// until 30 days before it expires. So the CA bundles do not change, and replicas of both
	// programs can run side by side. A Secret that has a controller, or cert-manager's
	// annotation, is never taken over.
	TakeOver bool
	// Options.Hosts are in addition to the host of the Config's Service or URL.
	certs.Options
}

// The Secret's keys and its annotation are a stored format.
const (
	secretAnnotation = annotationPrefix + "secret-format"
	secretFormat     = "1"

	caBundleKey  = "ca.crt"
	caKeyKey     = "ca.key"
	nextCAKeyKey = "next-ca.key"
	retireAtKey  = "retire-at"
)

type secretSource struct {
	object[*corev1.Secret]
	client   typedcorev1.SecretInterface
	options  certs.Options
	takeOver bool
	logger   logrus.FieldLogger
	warnOnce sync.Once
}

func (r *Reconciler) secretName() types.NamespacedName {
	return types.NamespacedName{
		Namespace: cmp.Or(r.Secret.Namespace, r.Config.Service.Namespace),
		Name:      cmp.Or(r.Secret.Name, r.Config.Service.Name),
	}
}

func (r *Reconciler) newSecretSource() (source, error) {
	name := r.secretName()
	if name.Namespace == "" || name.Name == "" {
		return nil, errors.New("the Secret has no name, and there is no Service to lend one: set its Namespace and Name")
	}
	options := r.Secret.Options
	options.Hosts = slices.Concat(r.hosts(), options.Hosts)
	if err := options.Validate(); err != nil {
		return nil, err
	}
	return &secretSource{
		object:   secretNamed(r.Client, name),
		client:   r.Client.CoreV1().Secrets(name.Namespace),
		options:  options,
		takeOver: r.Secret.TakeOver,
		logger:   diag.Logger(r.WebHook.Logger),
	}, nil
}

func secretNamed(client Client, name types.NamespacedName) object[*corev1.Secret] {
	return object[*corev1.Secret]{
		api:       client.CoreV1().Secrets(name.Namespace),
		resource:  corev1.Resource("secrets"),
		namespace: name.Namespace,
		name:      name.Name,
	}
}

// caKeyPlaces returns the Secrets in which an earlier version may have kept the library's CA.
func (r *Reconciler) caKeyPlaces() []types.NamespacedName {
	places := []types.NamespacedName{r.serviceName(), r.Lease}
	if r.Secret != nil {
		places = append(places, r.secretName())
	}
	return slices.DeleteFunc(slices.Compact(places), func(place types.NamespacedName) bool { return place.Name == "" })
}

// dropCAKeys deletes the keys of the library's CA, which inUse has replaced.
func dropCAKeys(
	ctx context.Context, client Client, places []types.NamespacedName, inUse bundle.Bundle,
) error {
	drop := func(secret *corev1.Secret) error {
		// Files may be a mount of a Secret that another Reconciler keeps.
		stillSigns := foreignManager(secret) == "" && bundle.Parse(secret.Data[caBundleKey]).Has(inUse)
		if secret.Annotations[secretAnnotation] == secretFormat && !stillSigns {
			delete(secret.Data, caKeyKey)
			delete(secret.Data, nextCAKeyKey)
			delete(secret.Data, retireAtKey)
		}
		return nil
	}
	var first error
	for _, place := range places {
		_, err := secretNamed(client, place).edit(ctx, drop, nil)
		first = cmp.Or(first, ignoreNotFound(err))
	}
	return first
}

// settleTime is at most a tenth of the certificate's lifetime.
func (s *secretSource) settleTime() time.Duration {
	ofCertificate := cmp.Or(s.options.Lifetime/10, maxSettleTime)
	ofCA := cmp.Or(s.options.CALifetime/10, maxSettleTime)
	return min(maxSettleTime, ofCertificate, ofCA)
}

func (s *secretSource) load(ctx context.Context, live bundle.Bundle, settled settled) (c credentials, err error) {
	change := func(secret *corev1.Secret) (err error) {
		c, err = s.renew(secret, live, settled)
		return err
	}
	wrote, err := s.edit(ctx, change, func() error { return s.createEmpty(ctx) })
	if err == nil && c.pair == nil { // the Secret has only just been created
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
	empty := applycorev1.Secret(s.name, s.namespace)
	_, err := s.client.Apply(ctx, empty, metav1.ApplyOptions{FieldManager: fieldManager})
	return err
}

// renew brings secret up to date, unless it is someone else's.
func (s *secretSource) renew(secret *corev1.Secret, live bundle.Bundle, settled settled) (credentials, error) {
	now := time.Now()
	state := stateOf(secret)
	if manager := foreignManager(secret); manager != "" && (manager != unknownManager || !s.takeOver) {
		s.warnIfOrphaned(manager, state)
		c, err := s.asItIs(state, now)
		if err != nil {
			const notOurs = "it belongs to %s, so it is not repaired: mend it, delete it, or use another name"
			return c, unusable{errors.Wrapf(err, notOurs, manager)}
		}
		return c, nil
	}

	trusted := settled(bundle.Parse(state.CABundle).Unexpired(now))
	renewed, due, err := certs.Renew(state, s.options, now, trusted)
	if err == nil && !bytes.Equal(renewed.CAKey, state.CAKey) && !bytes.Equal(renewed.CAKey, state.NextCAKey) {
		// The CA is lost. Other replicas still serve what the cluster trusts now.
		state.CABundle = bundle.Parse(state.CABundle).With(live...).PEM()
		renewed, due, err = certs.Renew(state, s.options, now, false)
	}
	if err != nil {
		return credentials{}, err
	}
	storeState(secret, renewed)
	pair, err := bundle.KeyPair(renewed.Cert, renewed.Key, now)
	return credentials{pair: pair, cas: bundle.Parse(renewed.CABundle), due: due}, err
}

// warnIfOrphaned tells of a Secret that is not the library's to renew, and may be nobody's.
func (s *secretSource) warnIfOrphaned(manager string, state certs.State) {
	var advice string
	switch {
	case s.takeOver:
		advice = "it belongs to " + manager + ", so Secret.TakeOver has no effect"
	case manager == unknownManager && len(state.CAKey) > 0:
		advice = "if cert-controller made it and is gone, set Secret.TakeOver"
	default:
		return
	}
	s.warnOnce.Do(func() { s.logger.Warnf("%s is served as it is, and hookmux does not renew it: %s", s, advice) })
}

func (s *secretSource) asItIs(state certs.State, now time.Time) (credentials, error) {
	pair, err := bundle.KeyPair(state.Cert, state.Key, now)
	if err != nil {
		return credentials{}, err
	}
	return external(pair, bundle.Parse(state.CABundle), s.options.Hosts)
}

// unknownManager has filled a Secret, and left no mark on it.
const unknownManager = "someone else"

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
			return unknownManager
		}
	}
	return ""
}

func stateOf(secret *corev1.Secret) certs.State {
	retireAt, _ := time.Parse(time.RFC3339, string(secret.Data[retireAtKey])) // Renew replaces a zero
	return certs.State{
		Cert:      secret.Data[corev1.TLSCertKey],
		Key:       secret.Data[corev1.TLSPrivateKeyKey],
		CABundle:  secret.Data[caBundleKey],
		CAKey:     secret.Data[caKeyKey],
		NextCAKey: secret.Data[nextCAKeyKey],
		RetireAt:  retireAt,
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
		corev1.TLSCertKey:       s.Cert,
		corev1.TLSPrivateKeyKey: s.Key,
		caBundleKey:             s.CABundle,
		caKeyKey:                s.CAKey,
		nextCAKeyKey:            s.NextCAKey,
		retireAtKey:             retireAt,
	} {
		if len(value) > 0 {
			secret.Data[key] = value
		} else {
			delete(secret.Data, key)
		}
	}
}
