package exceptions

import (
	"cmp"
	"regexp"
	"strings"

	admissionv1 "k8s.io/api/admission/v1"

	"github.com/hookmux/hookmux/webhooks/internal/wire"
)

// A subject is the object of a review. Its metadata is decoded only if the request's own name does not tell enough.
type subject struct {
	request *admissionv1.AdmissionRequest
	decoded *wire.Names
}

func (s *subject) metadata() *wire.Names {
	if s.decoded == nil {
		s.decoded = new(wire.NamesOf(s.request))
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

// keptOfGenerateName is how much of a generateName a name is sure to begin with.
const keptOfGenerateName = 58

// stemOf returns what every name that comes from base begins with.
func stemOf(base string) string { return base[:min(len(base), keptOfGenerateName)] }

// comesFrom reports whether the object is called base, or has a name that was generated from base.
func (s *subject) comesFrom(base string) bool {
	name := s.name()
	if name == base {
		return true
	}
	if !strings.HasPrefix(name, stemOf(base)) {
		return false
	}
	switch generateName := s.metadata().GenerateName; generateName {
	case base + "-":
		return true
	case "":
	default:
		name = generateName + "xxxxx" // as if it had a name, and that were not cut
	}
	suffix, ok := strings.CutPrefix(name, base)
	return ok && s.isGenerated(suffix)
}

// The parts of the names that Kubernetes' controllers make.
const (
	templateHash = `-[4-9bcdf]{3,10}`
	number       = `-[0-9]+` // an ordinal, an index or a time
	randomLetter = `[24-9b-df-hj-np-tv-xz]`
)

var (
	ofDeployedPod = regexp.MustCompile(`^` + templateHash + `-` + randomLetter + `{3,5}$`)
	ofOtherPod    = regexp.MustCompile(`^(` + number + `|(` + number + `){0,2}-` + randomLetter + `{5})$`)
	ofRevision    = regexp.MustCompile(`^` + templateHash + `$`)
	ofCronJobsJob = regexp.MustCompile(`^-[0-9]{8,}$`)
)

func (s *subject) isGenerated(suffix string) bool {
	switch s.request.Resource.Resource {
	case "pods":
		return ofDeployedPod.MatchString(suffix) || ofOtherPod.MatchString(suffix)
	case "replicasets", "controllerrevisions":
		return ofRevision.MatchString(suffix)
	case "jobs":
		return ofCronJobsJob.MatchString(suffix)
	default: // such as what is named after a Pod
		return ofDeployedPod.MatchString(suffix)
	}
}
