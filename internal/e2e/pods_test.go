package e2e

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
)

// runComponent runs a program of the control plane until the test ends.
func runComponent(t *testing.T, name, kubeconfig string, args ...string) {
	args = append(args, "--kubeconfig", kubeconfig, "--leader-elect=false", "--secure-port=0")
	cmd := exec.Command(filepath.Join(os.Getenv("KUBEBUILDER_ASSETS"), name), args...)
	check(t, cmd.Start())
	t.Cleanup(func() {
		check(t, cmd.Process.Kill())
		_ = cmd.Wait() // it reports the kill
	})
}

// startControllers has the real controllers make the Pods of d's Deployment. They may
// write only in its namespace, and so leave the workloads of other tests alone.
func (d *deployment) startControllers() {
	name := d.options.Namespace + "-controllers"
	user := must(env.AddUser(envtest.User{Name: name}, nil))
	file := filepath.Join(d.t.TempDir(), "kubeconfig")
	check(d.t, os.WriteFile(file, must(user.KubeConfig()), 0o600))
	d.shell(fmt.Sprintf(`
		kubectl create clusterrole %[1]s --verb=get,list,watch --resource=deployments,replicasets,pods
		kubectl create clusterrolebinding %[1]s --clusterrole=%[1]s --user=%[1]s
		kubectl -n %[2]s create rolebinding %[1]s --clusterrole=cluster-admin --user=%[1]s`, name, d.options.Namespace), nil)
	settleRights(d.t)
	// They still try to write those, and at the default rate d's Deployment would wait behind the attempts.
	runComponent(d.t, "kube-controller-manager", file, "--controllers=deployment,replicaset", "--kube-api-qps=500", "--kube-api-burst=500")
}

// A kubelet runs a replica for each Pod of a deployment, and reports whether it is ready.
type kubelet struct {
	*deployment
	// images start a replica. An image that is not among them does not run.
	images  map[string]func() *replica
	running map[string]*replica // by Pod
	leaving sync.WaitGroup
}

// runPods returns once the Deployment is rolled out. Call stop before the test ends.
func (d *deployment) runPods(images map[string]func() *replica) (stop func()) {
	d.startControllers()
	k := &kubelet{deployment: d, images: images, running: map[string]*replica{}}
	running, cancel := context.WithCancel(ctx)
	var loop sync.WaitGroup
	loop.Go(func() {
		for ; running.Err() == nil; time.Sleep(100 * time.Millisecond) {
			if err := k.sync(); err != nil {
				d.t.Log(err)
			}
		}
	})
	stop = func() { cancel(); loop.Wait(); k.leaving.Wait() }
	d.t.Cleanup(stop)
	d.awaitRollout()
	return stop
}

func (d *deployment) awaitRollout() {
	d.t.Helper()
	check(d.t, errOf(kubectl("", "-n", d.options.Namespace, "rollout", "status", "--timeout=3m", "deployment/"+d.options.Name)))
	check(d.t, settleConfigurations())
}

func (k *kubelet) sync() error {
	api := admin.CoreV1().Pods(k.options.Namespace)
	pods, err := api.List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	for name, r := range k.running {
		if !slices.ContainsFunc(pods.Items, func(pod corev1.Pod) bool { return pod.Name == name }) {
			delete(k.running, name)
			k.leaving.Go(r.stop)
		}
	}
	for _, pod := range pods.Items {
		if start := k.images[pod.Spec.Containers[0].Image]; start != nil && k.running[pod.Name] == nil {
			k.running[pod.Name] = start()
		}
		ready := corev1.ConditionFalse
		if slices.Contains(k.ready(), k.running[pod.Name]) {
			ready = corev1.ConditionTrue
		}
		if len(pod.Status.Conditions) > 0 && pod.Status.Conditions[0].Status == ready {
			continue
		}
		status := fmt.Appendf(nil, `{"status":{"phase":"Running","conditions":[{"type":"Ready","status":%q}]}}`, ready)
		if _, err := api.Patch(ctx, pod.Name, types.MergePatchType, status, metav1.PatchOptions{}, "status"); err != nil {
			return err
		}
	}
	return nil
}
