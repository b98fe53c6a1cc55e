package report

import (
	"fmt"
	"io"
	"os"
	"strings"
	"unicode"
	"unicode/utf16"

	"golang.org/x/term"
)

const clearLine = "\r\x1b[K"

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
}

// A palette gives the colour codes of words. It is nil where there is no colour.
type palette map[string]string

func paletteFor(w io.Writer) palette {
	if !isTerminal(w) || os.Getenv("NO_COLOR") != "" {
		return nil
	}
	const red, green, yellow, cyan = "31", "32", "33", "36"
	return palette{
		"denied": red, "failed": red, "failure": red, "-": red,
		"allowed": green, "+": green,
		"warning": yellow, "exception": yellow,
		"patched": cyan, "@": cyan,
	}
}

func (p palette) of(word string) string { return p.paint(word, word) }

func (p palette) paint(as, text string) string {
	if p[as] == "" {
		return text
	}
	return "\x1b[" + p[as] + "m" + text + "\x1b[0m"
}

// Inert spells what a terminal would act on as JSON does, but for the characters in keep.
func Inert(text, keep string) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) || strings.ContainsRune(keep, r) {
			out.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&out, `\u%04x`, unit)
		}
	}
	return out.String()
}
