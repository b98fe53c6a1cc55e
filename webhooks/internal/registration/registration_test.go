package registration_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	v1 "k8s.io/api/admissionregistration/v1"
	"sigs.k8s.io/randfill"

	"github.com/hookmux/hookmux/webhooks/internal/registration"
)

// This fails when a release of k8s.io/api adds a field.
func TestConvertingLosesNoField(t *testing.T) {
	var want v1.ValidatingWebhookConfiguration
	randfill.NewWithSeed(1).NilChance(0).NumElements(1, 2).Fill(&want.Webhooks)
	if diff := cmp.Diff(&want, registration.ToValidating(registration.FromValidating(&want))); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
