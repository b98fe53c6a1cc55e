package rules_test

import (
	"io"
	"testing"

	"github.com/sirupsen/logrus"

	"github.com/hookmux/hookmux/examples/policy/rules"
	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/simulate"
	"github.com/hookmux/hookmux/webhooks/webhooktest"
)

// The label verdict of each manifest says what becomes of it.
func TestEachManifestGetsItsVerdict(t *testing.T) {
	wh := &webhooks.WebHook{Logger: &logrus.Logger{Out: io.Discard}}
	rules.Register(wh, rules.Stages["enforce"])
	var existing []any
	for _, object := range webhooktest.Load(t, "testdata/cluster.yaml") {
		existing = append(existing, object)
	}
	cluster, err := simulate.New(wh, simulate.Options{Objects: existing})
	if err != nil {
		t.Fatal(err)
	}
	for _, object := range webhooktest.Load(t, "testdata/manifests.yaml") {
		result, err := cluster.Send(t.Context(), simulate.Request{Object: object})
		if err != nil {
			t.Fatal(err)
		}
		got := string(result.Outcome)
		for _, violation := range result.Violations {
			got += "." + violation.Rule
		}
		if want := object.GetLabels()["verdict"]; got != want {
			t.Errorf("%s: got %s, want %s", object.GetName(), got, want)
		}
	}
}
