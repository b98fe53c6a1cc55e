package e2e

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/cli"
	"github.com/hookmux/hookmux/webhooks/standalone"
)

// testUnchanged has a rule deny every update, so kubectl apply passes only if it sends nothing.
func (c *defaultCluster) testUnchanged(t *testing.T) {
	wh, n := newWatchedHook()
	var denies atomic.Bool
	updates := webhooks.On("/frozen", appsv1.SchemeGroupVersion.WithResource("deployments"), admissionv1.Update)
	webhooks.Validate(wh, updates, func(context.Context, *webhooks.Request[appsv1.Deployment]) error {
		if !denies.Load() {
			return nil
		}
		return errors.Join(field.Forbidden(field.NewPath("spec"), "first"), errors.New("second"))
	})
	c.serve(t, wh, n)
	write := func(text string) string {
		file := filepath.Join(t.TempDir(), "a.yaml")
		check(t, os.WriteFile(file, []byte(text), 0o600))
		return file
	}
	for i, tc := range []struct {
		verb, added string
		isScaled    bool
		status      int
	}{
		{verb: "apply"},
		{verb: "apply", added: "revisionHistoryLimit: 10,", status: 1}, // which is the default
		{verb: "apply", isScaled: true, status: 1},
		{verb: "create", status: 1},
	} {
		name := fmt.Sprint("unchanged-", i)
		manifest := func(added string) string {
			return write("---\n{apiVersion: apps/v1, kind: Deployment, metadata: {name: " + name + "}, spec: {replicas: 1, " + added +
				" selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: {containers: [{name: a, image: a}]}}}}")
		}
		denies.Store(false)
		must(c.kubectl(tc.verb, "-f", manifest("")))
		if tc.isScaled {
			must(c.kubectl("scale", "deployment", name, "--replicas=2"))
		}
		stored := write(must(c.kubectl("get", "deployment", name, "-o", "yaml")))
		denies.Store(true)

		said, err := c.kubectl("apply", "-f", manifest(tc.added))
		wantEqual(t, err != nil, tc.status == 1)
		wantEqual(t, strings.Contains(said, "Forbidden: first\nsecond"), tc.status == 1)

		var out bytes.Buffer
		root := cli.Command(wh, &standalone.Options{}, &standalone.Workload{})
		root.SetArgs([]string{"check", "--with", stored, manifest(tc.added)})
		root.SetOut(&out)
		if status := cli.Execute(root); status != tc.status {
			t.Errorf("%+v: got the status %d and %s", tc, status, &out)
		}
		if tc.status == 0 { // which is among the limits of check
			said, _ = c.kubectl("apply", "--server-side", "-f", manifest(""))
			wantEqual(t, strings.Contains(said, "Forbidden: first"), true)
		}
	}
}
