package codec

import (
	"errors"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hookmux/hookmux/webhooks/internal/diag"
)

// A MisfitError says which field of an object does not fit a Go type. Its text
// never quotes the field's value, so it may be logged.
type MisfitError struct {
	// Field is a path such as spec.containers[0].image; empty for the root.
	Field string
	// Problem is a phrase such as "the string does not fit int32".
	Problem string
	// TooLarge says that the field takes the object past the limit on its decoded size.
	TooLarge bool
}

// maxField bounds the text, since a path holds the object's keys.
const maxField = 256

func (e *MisfitError) Error() string {
	if e.Field == "" {
		return e.Problem
	}
	return diag.Clip(e.Field, maxField) + ": " + e.Problem
}

// NewMisfitError describes an error from Unmarshal.
func NewMisfitError(err error) *MisfitError {
	var semantic *json.SemanticError
	if !errors.As(err, &semantic) {
		return &MisfitError{Problem: "not valid JSON"}
	}
	misfit := &MisfitError{
		Field:   FieldPath(slices.Collect(semantic.JSONPointer.Tokens())),
		Problem: misfitProblem(semantic.JSONKind, semantic.GoType),
	}
	if costly, ok := errors.AsType[costlyError](err); ok {
		misfit.Problem = costly.Error()
	}
	return misfit
}

func misfitProblem(kind jsontext.Kind, t reflect.Type) string {
	target := "the Go type"
	switch {
	case t == nil:
	case t.Name() != "":
		target = t.String()
	case t == reflect.TypeFor[[]byte]():
		target = "bytes in base64"
	default:
		target = "a Go " + t.Kind().String()
	}
	return describe(kind) + " does not fit " + target + spellings[t]
}

// spellings show a requester what a type's own error would, which may quote the value.
var spellings = map[reflect.Type]string{
	reflect.TypeFor[metav1.Duration](): ", such as 1h30m",
	reflect.TypeFor[metav1.Time]():     ", such as 2006-01-02T15:04:05Z",
}

func describe(k jsontext.Kind) string {
	switch k {
	case '"':
		return "the string"
	case '0':
		return "the number"
	case 't', 'f':
		return "the boolean"
	case '{':
		return "the object"
	case '[':
		return "the list"
	default:
		return "the value"
	}
}

// FieldPath spells keys and indexes as Kubernetes does: spec.ports[0].name.
func FieldPath(steps []string) string {
	var path strings.Builder
	for i, step := range steps {
		if _, err := strconv.ParseUint(step, 10, 32); err == nil {
			path.WriteString("[" + step + "]")
			continue
		}
		if i > 0 {
			path.WriteByte('.')
		}
		path.WriteString(step)
	}
	return path.String()
}
