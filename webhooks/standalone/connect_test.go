package standalone

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sirupsen/logrus"
	"k8s.io/client-go/rest"
)

// A startingServer refuses the requests whose path has refused in it, until its RBAC caches have filled.
type startingServer struct {
	refused  string
	filledAt time.Time
}

func (s startingServer) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	w.Header().Set("Content-Type", "application/json")
	allowed := !strings.Contains(r.URL.Path, s.refused) || time.Now().After(s.filledAt)
	switch {
	case r.Method == http.MethodPost:
		_, _ = fmt.Fprintf(w, `{"status":{"allowed":%t}}`, allowed)
	case allowed:
		_, _ = io.WriteString(w, `{"spec":{"ports":[{"port":443}]}}`)
	default:
		w.WriteHeader(http.StatusForbidden)
	}
	return w.Result(), nil
}

func TestARefusalEndsTheStartOnlyIfItLasts(t *testing.T) {
	for refused, cause := range map[string]string{
		"version":                  "reach the cluster",
		"selfsubjectaccessreviews": "permissions are missing",
		"services":                 "get the Service",
	} {
		for lasting, want := range map[time.Duration]string{25 * time.Second: "<nil>", 35 * time.Second: cause} {
			synctest.Test(t, func(t *testing.T) {
				server := startingServer{refused, time.Now().Add(lasting)}
				o := &Options{Name: "guard", Namespace: "guard", RESTConfig: &rest.Config{Host: "http://127.0.0.1", Transport: server}}
				c, err := connect(o)
				if err == nil {
					_, err = c.check(t.Context(), o, &logrus.Logger{Out: io.Discard})
				}
				if !strings.HasPrefix(fmt.Sprint(err), want) {
					t.Errorf("%s refused for %s: got %v, want %s", refused, lasting, err, want)
				}
			})
		}
	}
}
