package registration

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"github.com/pkg/errors"
	v1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// A Config is what a manifest.Config converts to, for the methods that users have no need of.
type Config struct {
	Name, MutatingName         string
	Service                    v1.ServiceReference
	URL                        string
	CABundle                   []byte
	Labels, Annotations        map[string]string
	Mapper                     meta.RESTMapper
	LateHandlers, OwnPathsOnly bool
}

// HasAddress reports whether c has a Service or a URL.
func (c Config) HasAddress() bool {
	return c.URL != "" || c.Service != v1.ServiceReference{}
}

// Validate reports what the API server would refuse. It does not ask for an address.
func (c Config) Validate() error {
	for _, name := range []string{c.Name, cmp.Or(c.MutatingName, c.Name)} {
		if err := Invalid("the configuration's name", name, validation.IsDNS1123Subdomain(name)); err != nil {
			return err
		}
		if strings.HasSuffix(name, ".static.k8s.io") {
			return errors.Errorf("the configuration's name %q has a suffix that the API server reserves: choose another", name)
		}
	}
	if err := metavalidation.ValidateLabels(c.Labels, field.NewPath("Labels")).ToAggregate(); err != nil {
		return err
	}
	if err := apivalidation.ValidateAnnotations(c.Annotations, field.NewPath("Annotations")).ToAggregate(); err != nil {
		return err
	}
	if strings.Contains(string(c.CABundle), "PRIVATE KEY") {
		return errors.New("CABundle holds a private key, and configurations are not secret: pass only certificates")
	}
	switch hasService := c.Service != (v1.ServiceReference{}); {
	case hasService && c.URL != "":
		return errors.New("both Service and URL are set: keep one")
	case hasService:
		return c.ValidateService()
	case c.URL != "" && !isCallable(c.URL):
		return errors.New("URL must be https with a host and no user, query or fragment, " +
			`such as "https://192.0.2.1:9443" or "https://[::1]:9443"`)
	}
	return nil
}

func isCallable(address string) bool {
	u, err := url.Parse(address)
	if err != nil || strings.ContainsAny(address, "?#") {
		return false
	}
	isBareIPv6 := strings.Contains(u.Hostname(), ":") && !strings.HasPrefix(u.Host, "[")
	return u.Scheme == "https" && u.Hostname() != "" && u.User == nil && !isBareIPv6
}

// ValidateService is the part of Validate for a Service, and fails if c has none.
func (c Config) ValidateService() error {
	if c.Service.Path != nil {
		return errors.New("Service.Path is set, but paths come from the routes: leave it nil")
	}
	return cmp.Or(
		Invalid("Service.Name", c.Service.Name, validation.IsDNS1035Label(c.Service.Name)),
		Invalid("Service.Namespace", c.Service.Namespace, validation.IsDNS1123Label(c.Service.Namespace)),
		Invalid("Service.Port", c.Port(), validation.IsValidPortNum(int(c.Port()))),
	)
}

// Invalid turns the result of a function of package validation into an error.
func Invalid(what string, value any, problems []string) error {
	if len(problems) == 0 {
		return nil
	}
	return errors.Errorf("%s %#v is not valid: %s", what, value, problems[0])
}

// Port returns the port of c's Service.
func (c Config) Port() int32 { return *cmp.Or(c.Service.Port, new(DefaultPort)) }

// ClientConfig returns how the API server reaches path, for a valid c with an
// address. It shares no memory with c.
func (c Config) ClientConfig(path string) v1.WebhookClientConfig {
	config := v1.WebhookClientConfig{CABundle: slices.Clone(c.CABundle)}
	if c.URL != "" {
		config.URL = new(strings.TrimRight(c.URL, "/") + (&url.URL{Path: path}).EscapedPath())
	} else {
		config.Service = &v1.ServiceReference{
			Namespace: c.Service.Namespace, Name: c.Service.Name, Path: &path, Port: new(c.Port()),
		}
	}
	return config
}

// Host returns the [HostOf] c's address.
func (c Config) Host() string { return HostOf(c.ClientConfig("/")) }

// IsCalledBy reports whether e calls c's address. With no address, every entry counts.
func (c Config) IsCalledBy(e Entry) bool {
	return !c.HasAddress() || HostOf(e.ClientConfig) == c.Host()
}

// ServerName returns the name that the API server looks for in the certificate, or
// "" if c has no address.
func (c Config) ServerName() string {
	if u, err := url.Parse(c.URL); err == nil && c.Service.Name == "" {
		return u.Hostname()
	}
	return c.Host() + ".svc"
}

// Names returns the names of the validating and of the mutating configurations: a
// list where there is one, and otherwise c's name for that type.
func (c Config) Names(validating, mutating []string) [2][]string {
	if len(validating) == 0 {
		validating = []string{c.Name}
	}
	if len(mutating) == 0 {
		mutating = []string{cmp.Or(c.MutatingName, c.Name)}
	}
	return [...][]string{validating, mutating}
}
