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
		line, _ := json.Marshal(r) // strings and numbers
		_, _ = fmt.Fprintln(j.out, Inert(string(line), ""))
	}
}

func (jsonLines) close(*totals) {}
