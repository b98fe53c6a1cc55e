package patch

import (
	"fmt"

	"github.com/pkg/errors"
)

// A Refusal says that an edit cannot be done to this object. Another object may
// get through the same function, so whoever sends the object can bring a Refusal about.
type Refusal struct {
	// Problem names fields, but holds no value of the object.
	Problem string
	// Cause is the error of an encoder, if any. Its text may quote the object.
	Cause error
	// Advice is for the author of the function.
	Advice string
}

// Reason returns all but the advice.
func (r *Refusal) Reason() string {
	if r.Cause == nil {
		return r.Problem
	}
	return r.Problem + ": " + r.Cause.Error()
}

func (r *Refusal) Error() string { return r.Reason() + "; " + r.Advice }

// errNoObject is the one error of Diff that is no Refusal: no input excuses it.
var errNoObject = errors.New("the handler left no object: return an error to deny")

// An abort carries an error out of the recursive walks, as a panic.
type abort struct{ err error }

func recoverAbort(err *error) {
	switch p := recover().(type) {
	case nil:
	case abort:
		*err = p.err
	default:
		panic(p)
	}
}

// refuse ends the walk with a Refusal.
func refuse(advice, problem string, args ...any) {
	panic(abort{&Refusal{Problem: fmt.Sprintf(problem, args...), Advice: advice}})
}

// must ends the walk with a Refusal if JSON could not be read or written.
func must[T any](v T, err error) T {
	if err != nil {
		panic(abort{&Refusal{
			Problem: "a value cannot be written as JSON",
			Cause:   err,
			Advice:  "have the function check for values that have no JSON, such as NaN or an enum without a text",
		}})
	}
	return v
}
