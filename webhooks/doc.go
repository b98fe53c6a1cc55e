// Package webhooks serves Kubernetes admission webhooks on the [net/http.ServeMux] that
// a controller already has:
//
//	wh := webhooks.NewWebHook(mux)
//	wh.AddHandler("/validate", schema.GroupKind{Kind: "Secret"}, admissionv1.Delete,
//		func(review admissionv1.AdmissionReview) (admissionv1.AdmissionReview, error) {
//			if review.Request.Name == "root-ca" {
//				return review, webhooks.Deny(errors.New("the root CA stays"))
//			}
//			return review, nil
//		})
//
// With package webhooktest, its unit test needs no cluster and no server:
//
//	rootCA := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "root-ca"}}
//	webhooktest.Send(t, mux, "/validate", webhooktest.Delete(rootCA)).WantDenied("stays")
//
// [NewWebHook] and [WebHook.AddHandler] are the core, and all the rest is optional. Call
// AddHandler once for each kind and operation. The handlers of a path run in the order of
// their registration, and their patches become one.
//
// A handler's error denies the request. If the handler cannot decide, it returns a
// [Failure], and the API server applies the webhook's failurePolicy. [WebHook] has the
// exact rules, and the limits.
//
// # Typed handlers
//
// AddHandler's [Handler] gets its objects as JSON. On the same WebHook, [Validate] and
// [Mutate] register functions on Go objects, and work out the patch:
//
//	pods := corev1.SchemeGroupVersion.WithResource("pods")
//	webhooks.Mutate(wh, webhooks.On("/mutate", pods, admissionv1.Create),
//		func(_ context.Context, r *webhooks.Request[corev1.Pod]) error {
//			r.New.Spec.EnableServiceLinks = new(false)
//			return nil
//		})
//
// That patch holds only the edits. If Mutate replaces a Handler, see [Route.WriteGoForm].
//
// # Beyond that
//
//   - [Named], [WarnOnly] and [OnlyNewViolations] wrap a typed handler, to roll a rule out in stages.
//   - [WebHook.Use] adds middleware around every path.
//   - [WebHook.SetPolicy] describes a path, so that package manifest can write its webhook configuration.
//   - Package standalone serves a WebHook, with its certificates and configurations, in one call.
package webhooks
