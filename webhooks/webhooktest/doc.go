// Package webhooktest unit tests webhooks with fake reviews.
//
// Build a [Review] with [Create], [Update], [Delete], [Connect] or [Replay], from
// Go objects or from those that [Load] reads. [Send] passes it through the real
// ServeHTTP in memory, checks the answer as the API server does, and applies the
// patch with the API server's library:
//
//	webhooktest.Send(t, wh, "/validate", webhooktest.Create(pod)).WantDenied("latest")
//
//	result := webhooktest.WantIdempotent(t, wh, "/mutate", webhooktest.Create(pod).As("alice"))
//	pod = webhooktest.Admitted[corev1.Pod](result)
//
// Objects are sent as they are given: the API server's defaulting, its validation
// and the selectors of the webhook's configuration play no part.
//
// [WantRoundTrip] and [Filled] test a CRD's conversions.
package webhooktest
