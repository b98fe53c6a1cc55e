package e2e

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/open-policy-agent/cert-controller/pkg/rotator"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/hookmux/hookmux/internal/e2e/example"
)

// rotatorSecret is the name that the guide gives to cert-controller's Secret.
const rotatorSecret = "widgets-webhook-server-cert"

func rotatorSecretData() map[string][]byte {
	return must(admin.CoreV1().Secrets(operatorNamespace).Get(ctx, rotatorSecret, metav1.GetOptions{})).Data
}

// installWithRotatorSecret installs the example with the empty Secret of a chart for cert-controller,
// and with the guide's rights to that Secret and its Lease.
func installWithRotatorSecret(t *testing.T) *operator {
	o := installOperator(t)
	must(admin.CoreV1().Secrets(operatorNamespace).Create(ctx, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: rotatorSecret}}, metav1.CreateOptions{}))
	t.Cleanup(func() {
		check(t, errOf(kubectl("", "delete", "-n", operatorNamespace, "--ignore-not-found", "secret/"+rotatorSecret, "lease/"+rotatorSecret)))
	})
	markers := strings.ReplaceAll(example.GuideBlock("go", "+kubebuilder:rbac"), rotatorSecret, operatorService)
	if !strings.Contains(string(must(os.ReadFile(filepath.Join(example.Dir, example.Main)))), markers) {
		t.Fatal("the guide's rights differ from the example's in more than the Secret's name")
	}
	roles := admin.RbacV1().Roles(operatorNamespace)
	role := must(roles.Get(ctx, "widgets-manager-role", metav1.GetOptions{}))
	for i := range role.Rules {
		role.Rules[i].ResourceNames = []string{rotatorSecret}
	}
	must(roles.Update(ctx, role, metav1.UpdateOptions{}))
	settleRights(t)
	return o
}

// runWithRotator runs a pod of the release before the move. Its rotator runs in this
// process, since the example's module does not depend on cert-controller.
func (o *operator) runWithRotator(program string, r rotator.CertRotator) *operatorPod {
	t := o.t
	r.SecretKey = types.NamespacedName{Namespace: operatorNamespace, Name: rotatorSecret}
	r.CertDir, r.IsReady = t.TempDir(), make(chan struct{})
	r.CAName, r.DNSName, r.ControllerName = "widgets-ca", serviceHost(operatorNamespace, operatorService), newMarkerName()
	r.Webhooks = []rotator.WebhookInfo{
		{Name: filepath.Base(operatorValidating), Type: rotator.Validating},
		{Name: filepath.Base(operatorMutating), Type: rotator.Mutating},
		{Name: filepath.Base(operatorCRD), Type: rotator.CRDConversion},
	}
	mgr := must(manager.New(env.Config, manager.Options{Metrics: metricsserver.Options{BindAddress: "0"}}))
	check(t, rotator.AddRotator(mgr, &r))
	running, cancel := context.WithCancel(ctx)
	ended := make(chan error, 1)
	go func() { ended <- mgr.Start(running) }()
	stopRotator := sync.OnceFunc(func() { cancel(); check(t, <-ended) })
	t.Cleanup(stopRotator)

	var data map[string][]byte
	within(t, time.Minute, "the Secret is filled", func() bool { data = rotatorSecretData(); return len(data["tls.crt"]) > 0 })
	for _, file := range []string{"tls.key", "tls.crt"} { // as the kubelet would
		check(t, os.WriteFile(filepath.Join(r.CertDir, file), data[file], 0o600))
	}
	within(t, time.Minute, "the rotator is ready", func() bool {
		select {
		case <-r.IsReady:
			return true
		default:
			return false
		}
	})
	pod := o.run(program, "-webhook-cert-path="+r.CertDir)
	stopProcess := pod.stop
	pod.stop = func() { stopProcess(); stopRotator() }
	return pod
}

// callerGenerations rises with each change to an object that has a caBundle.
func callerGenerations() string {
	return must(kubectl("", "get", operatorValidating, operatorMutating, operatorCRD, "-o", "jsonpath={.items[*].metadata.generation}"))
}

func TestAnOperatorLeavesCertControllerUnderLoad(t *testing.T) {
	var takeOver string
	firstHunk, _, _ := strings.Cut(example.GuideBlock("diff", "TakeOver"), "@@")
	for _, line := range regexp.MustCompile(`(?m)^\+(.*\n)`).FindAllStringSubmatch(firstHunk, -1) {
		takeOver += line[1]
	}
	// Given a folder, the program is the release before: on a Server, so that its stop can be under load too.
	program := buildOperator(t, append(example.WithoutSecret(), addToMain(takeOver+`
		webhookServer.Secret.Namespace = os.Getenv("POD_NAMESPACE") // this is no pod
		if webhookServerOptions.CertDir != "" {
			webhookServer.Secret = nil
		}`))...)

	const day = 24 * time.Hour
	for name, c := range map[string]struct {
		rotator rotator.CertRotator
		renews  bool
	}{
		"the rotator's defaults": {},
		// Both are in the last third of hookmux's lifetimes, and not yet due to the rotator.
		"an old CA and certificate": {rotator.CertRotator{CaCertDuration: 400 * day, ServerCertDuration: 100 * day}, true},
	} {
		t.Run(name, func(t *testing.T) {
			o, checks := installWithRotatorSecret(t), operatorChecks(newOperatorTenant())
			old := o.runWithRotator(program, c.rotator)
			awaitChecks(t, checks)
			inherited, generations := rotatorSecretData(), callerGenerations()

			wantNoFailure := repeat(t, checks...)
			moved := o.run(program)
			old.stop()
			awaitChecks(t, checks)
			rolledBack := o.runWithRotator(program, c.rotator)
			moved.stop()
			awaitChecks(t, checks)
			o.run(program)
			rolledBack.stop()
			awaitChecks(t, checks)
			wantNoFailure()

			data := rotatorSecretData()
			wantEqual(t, callerGenerations(), generations)
			wantEqual(t, data["ca.crt"], inherited["ca.crt"])
			wantEqual(t, !bytes.Equal(data["tls.crt"], inherited["tls.crt"]), c.renews)

			// With the rotator gone, hookmux alone can mend the Secret.
			check(t, errOf(kubectl("", "patch", "-n", operatorNamespace, "secret/"+rotatorSecret, "-p", `{"data":{"tls.crt":null}}`)))
			eventually(t, "hookmux issues a certificate", func() bool { return len(rotatorSecretData()["tls.crt"]) > 0 })
			check(t, certificatesIn(rotatorSecretData()["tls.crt"])[0].CheckSignatureFrom(certificatesIn(inherited["ca.crt"])[0]))
		})
	}

	t.Run("a first install", func(t *testing.T) {
		o := installWithRotatorSecret(t)
		o.run(program)
		awaitChecks(t, operatorChecks(newOperatorTenant()))
	})
}
