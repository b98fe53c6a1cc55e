package main

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
)

type (
	ratio   float64
	percent float64
	table   struct{ io.Writer }
)

func (r ratio) String() string   { return fmt.Sprintf("%.1f", float64(r)) }
func (p percent) String() string { return fmt.Sprintf("%.1f%%", float64(p)*100) }

func newTable(out io.Writer, title string, columns ...string) table {
	must(fmt.Fprintf(out, "\n## %s\n\n| %s |\n%s|\n", title, strings.Join(columns, " | "), strings.Repeat("|---", len(columns))))
	return table{out}
}

func (t table) row(cells ...any) {
	line := "|"
	for _, cell := range cells {
		if n, ok := cell.(float64); ok && n < 100 {
			cell = fmt.Sprintf("%.1f", n)
		} else if ok {
			cell = fmt.Sprintf("%.0f", n)
		}
		line += fmt.Sprint(" ", cell, " |")
	}
	must(fmt.Fprintln(t, line))
}

// A matrix prints each job's costs as it is measured, and keeps its ratio.
type matrix struct {
	details      table
	inputs, jobs []string
	ratios       map[[2]string]any
}

func newMatrix(out io.Writer, title string) *matrix {
	return &matrix{
		details: newTable(out, title, "input", "job", "ratio", "µs", "peer", "bytes", "peer", "allocations", "peer"),
		ratios:  map[[2]string]any{},
	}
}

func (m *matrix) measure(input string, j job) ratio {
	a, b := j.measure()
	r := ratio(b.micros / a.micros)
	m.details.row(input, j.name, r, a.micros, b.micros, a.bytes, b.bytes, a.allocs, b.allocs)
	m.ratios[[2]string{input, j.name}] = r
	if !slices.Contains(m.inputs, input) {
		m.inputs = append(m.inputs, input)
	}
	if !slices.Contains(m.jobs, j.name) {
		m.jobs = append(m.jobs, j.name)
	}
	return r
}

func (m *matrix) printRatios(out io.Writer, title string) {
	t := newTable(out, title, append([]string{"input"}, m.jobs...)...)
	for _, input := range m.inputs {
		cells := []any{input}
		for _, name := range m.jobs {
			cells = append(cells, cmp.Or(m.ratios[[2]string{input, name}], any("")))
		}
		t.row(cells...)
	}
}

func printMeans(out io.Writer, title string, byHeldOut map[bool][]ratio) {
	t := newTable(out, title, "held out", "ratio")
	for _, heldOut := range []bool{false, true} {
		var sum float64
		for _, r := range byHeldOut[heldOut] {
			sum += math.Log(float64(r))
		}
		if n := len(byHeldOut[heldOut]); n > 0 {
			t.row(heldOut, ratio(math.Exp(sum/float64(n))))
		}
	}
}
