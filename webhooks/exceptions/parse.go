package exceptions

import (
	"maps"
	"path"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/pkg/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/hookmux/hookmux/webhooks/internal/mounts"
)

const namePrefix = "except-"

type configMap struct {
	Metadata struct {
		Name    string       `json:"name"`
		Created metav1.Time  `json:"creationTimestamp"`
		Deleted *metav1.Time `json:"deletionTimestamp"`
	} `json:"metadata"`
	Data       map[string]string `json:"data"`
	BinaryData map[string]string `json:"binaryData"`
}

type exception struct {
	mounts.Exception
	rules, paths, namespaces []pattern
	names                    []string // nil for every object
}

// parse returns the exception, or its first fault.
func parse(c *configMap) (*exception, error) {
	if err := checkKeys(c); err != nil {
		return nil, err
	}
	until, err := parseUntil(trim(c.Data["until"]), c.Metadata.Created.Time)
	if err != nil {
		return nil, err
	}
	e := &exception{Exception: mounts.Exception{Name: c.Metadata.Name, Reason: trim(c.Data["reason"]), Until: until}}
	for _, rule := range split(c.Data["rules"]) {
		e.rules = append(e.rules, patternOf(rule))
	}
	for _, p := range split(c.Data["paths"]) {
		if !strings.HasPrefix(p, "*") {
			p = path.Clean("/" + p) // as a handler's path is
		}
		e.paths = append(e.paths, patternOf(p))
	}
	for _, namespace := range split(c.Data["namespaces"]) {
		if validation.IsDNS1123Label(strings.ReplaceAll(namespace, "*", "a")) != nil {
			return nil, errors.Errorf("namespaces has %.80q, which no namespace can be called", namespace)
		}
		e.namespaces = append(e.namespaces, patternOf(namespace))
	}
	for _, name := range split(c.Data["names"]) {
		if strings.ContainsAny(name, "*/") {
			return nil, errors.Errorf("names has %.80q: give plain names, or leave the key out to cover every object", name)
		}
		e.names = append(e.names, name)
	}
	return e, nil
}

func checkKeys(c *configMap) error {
	if keys := slices.Sorted(maps.Keys(c.BinaryData)); len(keys) > 0 {
		return errors.Errorf("the key %.80q is in binaryData: give it as UTF-8 text, in data", keys[0])
	}
	known := []string{"rules", "paths", "namespaces", "names", "until", "reason"}
	for _, key := range slices.Sorted(maps.Keys(c.Data)) {
		if !slices.Contains(known, key) {
			return errors.Errorf("the key %.80q is unknown: the keys are %s", key, strings.Join(known, ", "))
		}
		if len(split(c.Data[key])) == 0 {
			return errors.Errorf("the key %s is empty", key)
		}
	}
	if c.Data["rules"] == "" && c.Data["paths"] == "" {
		return errors.New("the key rules or the key paths is required")
	}
	for _, key := range []string{"namespaces", "until", "reason"} {
		if c.Data[key] == "" {
			return errors.Errorf("the key %s is required", key)
		}
	}
	return nil
}

// parseUntil takes a ConfigMap with no time of creation, as in a manifest, to be created now.
func parseUntil(text string, created time.Time) (time.Time, error) {
	if day, err := time.Parse(time.DateOnly, text); err == nil {
		return day.AddDate(0, 0, 1), nil
	}
	if until, err := time.Parse(time.RFC3339, text); err == nil {
		return until, nil
	}
	duration, err := time.ParseDuration(text)
	if err != nil || duration <= 0 {
		return time.Time{}, errors.Errorf("until is %.80q: give a date such as 2031-05-17, "+
			"a time such as 2031-05-17T18:00:00Z, or a duration such as 90m or 48h", text)
	}
	if created.IsZero() {
		created = time.Now()
	}
	return created.Add(duration), nil
}

// isBlank includes the byte order mark, which --from-file takes along from some editors.
func isBlank(r rune) bool { return unicode.IsSpace(r) || r == '\uFEFF' }

func trim(text string) string { return strings.TrimFunc(text, isBlank) }

func split(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == ',' || isBlank(r) })
}
