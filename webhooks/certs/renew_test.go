package certs_test

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"errors"
	"fmt"
	"log"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/hookmux/hookmux/webhooks/certs"
	"github.com/hookmux/hookmux/webhooks/internal/bundle"
)

var (
	start   = time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
	options = certs.Options{Hosts: []string{"guard.system.svc", "::1", "127.0.0.1"}}
)

func renew(t *testing.T, s certs.State, o certs.Options, now time.Time, trusted bool) (certs.State, time.Time) {
	t.Helper()
	renewed, due, err := certs.Renew(s, o, now, trusted)
	if err != nil || !due.After(now) {
		t.Fatalf("at %s: due %s, error %v", now, due, err)
	}
	for _, host := range o.Hosts {
		if err := verify(renewed, renewed.CABundle, host, now); err != nil {
			t.Fatalf("at %s: %v", now, err)
		}
	}
	if again, _, _ := certs.Renew(renewed, o, now, false); !reflect.DeepEqual(again, renewed) {
		t.Fatalf("at %s: a second call changed it", now)
	}
	return renewed, due
}

func verify(s certs.State, cas []byte, host string, now time.Time) error {
	pair, err := bundle.KeyPair(s.Cert, s.Key, now)
	if err != nil {
		return err
	}
	return bundle.Parse(cas).Verify(pair, host, now)
}

func TestANewCertificate(t *testing.T) {
	s, due := renew(t, certs.State{}, options, start, false)
	other, _ := renew(t, certs.State{}, options, start, false)
	leaf, ca := bundle.Parse(s.Cert)[0], bundle.Parse(s.CABundle)[0]
	const year = 365 * 24 * time.Hour
	if leaf.PublicKey.(*ecdsa.PublicKey).Curve != elliptic.P256() || leaf.IsCA || leaf.DNSNames[0] != "guard.system.svc" ||
		leaf.SerialNumber.BitLen() < 100 || leaf.SerialNumber.Cmp(bundle.Parse(other.Cert)[0].SerialNumber) == 0 ||
		leaf.NotAfter.Sub(start) != year || ca.NotAfter.Sub(start) != 10*year || due.Sub(start) != year/3*2 {
		t.Errorf("got %+v, due %s", leaf, due)
	}
	if err := verify(s, s.CABundle, "::1", start.Add(-30*time.Minute)); err != nil {
		t.Errorf("with a slow clock: %v", err)
	}
}

// The cluster takes up each bundle one step late, and a replica may serve any
// certificate until it expires. Both must always agree.
func TestEveryCertificateIsTrustedForAsLongAsItLives(t *testing.T) {
	if testing.Short() {
		t.Skip("issues certificates through many rotations")
	}
	for _, o := range []certs.Options{
		{CALifetime: 30 * time.Second, Lifetime: 10 * time.Second}, {CALifetime: time.Minute}, {CALifetime: 1000 * time.Hour, Lifetime: 70 * time.Hour},
	} {
		o.Hosts = options.Hosts[:1]
		s, _ := renew(t, certs.State{}, o, start, false)
		live, issued, cas := s.CABundle, []certs.State{s}, map[string]bool{}
		for now := start; now.Sub(start) < 3*o.CALifetime; now = now.Add(o.CALifetime / 47) {
			previous := s
			s, _ = renew(t, s, o, now, bytes.Equal(live, s.CABundle))
			if !bytes.Equal(s.Cert, previous.Cert) {
				issued = append(issued, s)
			}
			for _, old := range issued {
				if !now.Before(bundle.Parse(old.Cert)[0].NotAfter) {
					continue
				}
				if err := errors.Join(verify(old, live, "", now), verify(old, s.CABundle, "", now)); err != nil {
					t.Fatalf("%+v after %s: %v", o, now.Sub(start), err)
				}
			}
			if live, cas[string(s.CAKey)] = previous.CABundle, true; len(bundle.Parse(s.CABundle)) > 2 {
				t.Fatalf("%+v after %s: old CAs pile up", o, now.Sub(start))
			}
		}
		if len(cas) < 4 || len(issued) > 80 {
			t.Errorf("%+v: %d CAs and %d certificates", o, len(cas), len(issued))
		}
	}
}

func TestARotationWaitsForTrustAndRenewsMeanwhile(t *testing.T) {
	o := certs.Options{Hosts: options.Hosts, CALifetime: 90 * time.Hour, Lifetime: 9 * time.Hour}
	first, _ := renew(t, certs.State{}, o, start, false)
	waiting, _ := renew(t, first, o, start.Add(61*time.Hour), true)
	waiting, _ = renew(t, waiting, o, start.Add(70*time.Hour), false)
	if err := verify(waiting, first.CABundle, "", start.Add(78*time.Hour)); err != nil || waiting.NextCAKey == nil {
		t.Fatalf("it did not wait: %v", err)
	}
	switched, due := renew(t, waiting, o, start.Add(75*time.Hour), true)
	if !bytes.Equal(switched.CAKey, waiting.NextCAKey) || !switched.RetireAt.Equal(start.Add(79*time.Hour)) {
		t.Fatalf("it did not switch; retires at %s", switched.RetireAt)
	}
	if done, _ := renew(t, switched, o, due, true); len(bundle.Parse(done.CABundle)) != 1 || !done.RetireAt.IsZero() {
		t.Error("the old CA was not dropped")
	}
	if forced, _ := renew(t, waiting, o, start.Add(91*time.Hour), false); !bytes.Equal(forced.CAKey, waiting.NextCAKey) {
		t.Error("an expired CA was not succeeded")
	}
}

func TestDamageIsRepaired(t *testing.T) {
	good, _ := renew(t, certs.State{}, options, start, false)
	foreign, _ := renew(t, certs.State{}, options, start, false)
	fewerHosts, _ := renew(t, certs.State{CABundle: good.CABundle, CAKey: good.CAKey}, certs.Options{Hosts: []string{"other"}}, start, false)
	for name, tc := range map[string]struct {
		damage  func(*certs.State)
		keepsCA bool
	}{
		"a cut certificate": {func(s *certs.State) { s.Cert = s.Cert[:100] }, true},
		"another key":       {func(s *certs.State) { s.Key = foreign.Key }, true},
		"a foreign leaf":    {func(s *certs.State) { s.Cert, s.Key = foreign.Cert, foreign.Key }, true},
		"a missing SAN":     {func(s *certs.State) { *s = fewerHosts }, true},
		"a junk next key":   {func(s *certs.State) { s.NextCAKey = []byte("junk") }, true},
		"a junk bundle":     {func(s *certs.State) { s.CABundle = []byte("junk") }, false},
		"no CA key":         {func(s *certs.State) { s.CAKey = nil }, false},
		"a leaf as the CA":  {func(s *certs.State) { s.CABundle, s.CAKey = s.Cert, s.Key }, false},
	} {
		s := good
		tc.damage(&s)
		if s, _ = renew(t, s, options, start, true); bytes.Equal(s.CAKey, good.CAKey) != tc.keepsCA || s.NextCAKey != nil {
			t.Errorf("%s: want the CA kept: %v", name, tc.keepsCA)
		}
	}
	if both, _ := renew(t, fewerHosts, options, start, false); verify(both, both.CABundle, "other", start) != nil {
		t.Error("adding hosts dropped another replica's")
	}
}

func TestBadOptions(t *testing.T) {
	for want, o := range map[string]certs.Options{
		"no hosts": {}, "without scheme": {Hosts: []string{"a:443"}}, "5s or more": {Hosts: options.Hosts, Lifetime: 365},
	} {
		if _, _, err := certs.Renew(certs.State{}, o, start, false); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func ExampleRenew() {
	o := certs.Options{Hosts: []string{"guard.system.svc"}, Lifetime: 90 * time.Hour}
	now := time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
	_, due, err := certs.Renew(certs.State{}, o, now, false)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("renew in", due.Sub(now))
	// Output: renew in 60h0m0s
}
