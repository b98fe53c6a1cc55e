package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
)

// aloneVariable makes this program the server of one side and one job, alone in its process.
const aloneVariable = "HOOKMUX_BENCH_SERVE"

type side string

const (
	ourSide, peerSide side = "hookmux", "peer"
	// instantSide is the least that any webhook can do.
	instantSide side = "answers at once"
)

type aloneServer struct {
	URL string
	CA  []byte
}

// startAlone starts a server. stop returns its peak RSS in MiB.
func startAlone(s side, jobName string) (server aloneServer, stop func() float64) {
	cmd := exec.Command(must(os.Executable()))
	cmd.Env, cmd.Stderr = append(os.Environ(), fmt.Sprint(aloneVariable, "=", s, "/", jobName)), os.Stderr
	stdin, stdout := must(cmd.StdinPipe()), json.NewDecoder(must(cmd.StdoutPipe()))
	check(cmd.Start())
	check(stdout.Decode(&server))
	return server, func() (peakMiB float64) {
		check(errors.Join(stdin.Close(), stdout.Decode(&peakMiB), cmd.Wait()))
		return peakMiB
	}
}

// serveAlone prints its address, serves until its input ends, and prints its peak RSS.
func serveAlone(what string) {
	name, jobName, _ := strings.Cut(what, "/")
	j := validating("", nil, allowed, hasName[*corev1.ConfigMap])
	if jobName != "burst" {
		j = jobNamed(jobName, input{kind: "Pod"})
	}
	handlers := map[side]http.Handler{ourSide: j.ours, peerSide: j.peer, instantSide: http.HandlerFunc(allowAtOnce)}
	server := httptest.NewTLSServer(handlers[side(name)])
	out := json.NewEncoder(os.Stdout)
	check(out.Encode(aloneServer{server.URL, caOf(server)}))
	must(io.Copy(io.Discard, os.Stdin))
	// Unlike getrusage, this leaves out the parent's memory at the fork.
	_, status, _ := strings.Cut(string(must(os.ReadFile("/proc/self/status"))), "VmHWM:")
	var kibibytes float64
	must(fmt.Sscan(status, &kibibytes))
	check(out.Encode(kibibytes / 1024))
}

// allowAtOnce reads only as far as the uid, which the API server sends first.
func allowAtOnce(w http.ResponseWriter, r *http.Request) {
	head := make([]byte, 256)
	must(io.ReadFull(r.Body, head))
	must(io.Copy(io.Discard, r.Body))
	_, rest, _ := strings.Cut(string(head), `"uid":"`)
	uid, _, _ := strings.Cut(rest, `"`)
	w.Header().Set("Content-Type", "application/json")
	must(fmt.Fprintf(w, `{"kind":"AdmissionReview","apiVersion":%q,"response":{"uid":%q,"allowed":true}}`, admissionv1.SchemeGroupVersion, uid))
}
