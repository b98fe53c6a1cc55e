package certs

import (
	"cmp"
	"net"
	"strings"
	"time"

	"github.com/pkg/errors"
	"k8s.io/apimachinery/pkg/util/validation"
)

// Options say what to issue.
type Options struct {
	// Hosts are the DNS names and IP addresses that the API server calls. For a
	// Service, it checks only "name.namespace.svc".
	Hosts []string
	// CALifetime is ten years if zero.
	CALifetime time.Duration
	// Lifetime, of the serving certificate, is one year if zero, and never more
	// than CALifetime.
	Lifetime time.Duration
}

const (
	year = 365 * 24 * time.Hour
	// Certificates count in whole seconds, and are renewed with a third left.
	minLifetime = 5 * time.Second
)

// Validate returns the error that [Renew] would for o, and issues nothing.
func (o Options) Validate() error {
	_, err := o.complete()
	return err
}

// complete returns o with its defaults filled in, or says what is wrong with it.
func (o Options) complete() (Options, error) {
	o.CALifetime = cmp.Or(o.CALifetime, 10*year)
	o.Lifetime = min(cmp.Or(o.Lifetime, year), o.CALifetime)
	if o.Lifetime < minLifetime {
		return o, errors.Errorf("a certificate's lifetime is %s: make it %s or more", o.Lifetime, minLifetime)
	}
	if len(o.Hosts) == 0 {
		return o, errors.New("the certificate has no hosts: name those that the API server calls")
	}
	for _, host := range o.Hosts {
		if net.ParseIP(host) == nil && len(validation.IsDNS1123Subdomain(strings.ToLower(host))) > 0 {
			return o, errors.Errorf("the host %q is neither a DNS name nor an IP address: "+
				"give it without scheme, port or brackets",
				host)
		}
	}
	return o, nil
}
