// Quickstart mounts a webhook on a mux that has another route, serves it over
// TLS on loopback, and plays the API server's part for three pods.
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/webhooktest"
)

func main() {
	if err := run(os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(out io.Writer) error {
	mux := http.NewServeMux()
	mux.HandleFunc("/healthz", func(http.ResponseWriter, *http.Request) {})

	// Both forms of handler share one chain, and run in this order.
	wh := webhooks.NewWebHook(mux)
	wh.AddHandler("/pods", schema.GroupKind{Kind: "Pod"}, admissionv1.Create, refuseLatest)
	webhooks.Mutate(wh, webhooks.On("/pods", corev1.SchemeGroupVersion.WithResource("pods"), admissionv1.Create), defaultTeam)

	server := httptest.NewTLSServer(mux)
	defer server.Close()

	for _, pod := range []*corev1.Pod{
		newPod("labelled", "shop:1.4", map[string]string{"team": "payments"}),
		newPod("unlabelled", "shop:1.4", nil),
		newPod("unpinned", "shop:latest", nil),
	} {
		outcome, err := create(server, pod)
		if err != nil {
			return fmt.Errorf("create pod %s: %w", pod.Name, err)
		}
		if _, err := fmt.Fprintf(out, "%-10s  %s\n", pod.Name, outcome); err != nil {
			return err
		}
	}
	return nil
}

// refuseLatest works on the review itself.
func refuseLatest(review admissionv1.AdmissionReview) (admissionv1.AdmissionReview, error) {
	var pod corev1.Pod
	if err := json.Unmarshal(review.Request.Object.Raw, &pod); err != nil {
		return review, err
	}
	for _, c := range pod.Spec.Containers {
		if strings.HasSuffix(c.Image, ":latest") {
			return review, errors.New("pin the image " + c.Image) // an error denies
		}
	}
	return review, nil
}

// defaultTeam edits a pod, and the library works out the patch.
func defaultTeam(_ context.Context, r *webhooks.Request[corev1.Pod]) error {
	if r.New.Labels["team"] == "" {
		metav1.SetMetaDataLabel(&r.New.ObjectMeta, "team", "unassigned")
	}
	return nil
}

func newPod(name, image string, labels map[string]string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: "shop", Labels: labels},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: image}}},
	}
}

func create(server *httptest.Server, pod *corev1.Pod) (outcome string, err error) {
	body, err := webhooktest.Create(pod).Body()
	if err != nil {
		return "", err
	}
	reply, err := server.Client().Post(server.URL+"/pods", "application/json", bytes.NewReader(body))
	if err != nil {
		return "", err
	}
	defer reply.Body.Close()

	var review admissionv1.AdmissionReview
	switch err := json.NewDecoder(reply.Body).Decode(&review); {
	case err != nil || review.Response == nil:
		return "", fmt.Errorf("the webhook failed: %s", reply.Status)
	case !review.Response.Allowed:
		return "denied: " + review.Response.Result.Message, nil
	case review.Response.Patch != nil:
		return "patched: " + string(review.Response.Patch), nil
	default:
		return "allowed", nil
	}
}
