package exceptions

import (
	"cmp"
	"regexp"
	"strings"

	admissionv1 "k8s.io/api/admission/v1"

	"github.com/hookmux/hookmux/webhooks/internal/codec"
)

// A subject is the object of a review. Its metadata is decoded only if the request's own name does not tell enough.
type subject struct {
	request *admissionv1.AdmissionRequest
	decoded *names
}

type names struct {
	Name         string `json:"name"`
	GenerateName string `json:"generateName"`
}

func (s *subject) metadata() *names {
	if s.decoded == nil {
		raw := s.request.Object.Raw
		if len(raw) == 0 {
			raw = s.request.OldObject.Raw
		}
		var object struct {
			Metadata names `json:"metadata"`
		}
		_ = codec.Unmarshal(raw, &object) // with no name, only an exception for every name applies
		s.decoded = &object.Metadata
	}
	return s.decoded
}

// name returns the generateName of an object that has no name yet.
func (s *subject) name() string {
	if s.request.Name != "" {
		return s.request.Name
	}
	return cmp.Or(s.metadata().Name, s.metadata().GenerateName)
}

// comesFrom reports whether the object is called base, or has a name that was generated from base.
func (s *subject) comesFrom(base string) bool {
	const keptOfGenerateName = 58
	name := s.name()
	if !strings.HasPrefix(name, base[:min(len(base), keptOfGenerateName)]) {
		return false
	}
	if name == base {
		return true
	}
	if generateName := s.metadata().GenerateName; generateName != "" {
		name = strings.TrimSuffix(generateName, "-")
	}
	suffix, ok := strings.CutPrefix(name, base)
	return ok && (suffix == "" || s.isGenerated(suffix))
}

// generatedSuffix matches ordinals, indexes, times and template hashes, and then a random ending.
// The hashes and the endings have no vowels.
var generatedSuffix = regexp.MustCompile(`^(-[0-9]+|-[4-9bcdf]{3,10}){0,2}(-[24-9b-df-hj-np-tv-xz]{3,5})?$`)

func (s *subject) isGenerated(suffix string) bool {
	switch s.request.Resource.Resource {
	case "pods", "replicasets", "jobs", "controllerrevisions":
		return generatedSuffix.MatchString(suffix)
	default: // a person may well choose web-2 or web-svc
		return strings.Count(suffix, "-") > 1 && generatedSuffix.MatchString(suffix)
	}
}
