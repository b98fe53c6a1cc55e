package report

import (
	"encoding/json"
	"fmt"
	"io"
)

// jsonLines is the format for scripts: one record a line, and no summary.
type jsonLines struct {
	out      io.Writer
	listsAll bool
}

func (j jsonLines) add(r *Record) {
	if j.listsAll || r.hasFindings() {
		_, _ = fmt.Fprintln(j.out, inertJSON(r))
	}
}

func (jsonLines) addProblem(error) {}
func (jsonLines) close(*totals)    {}

func inertJSON(value any) string {
	encoded, _ := json.Marshal(value) // strings and numbers
	return Inert(string(encoded), "")
}
