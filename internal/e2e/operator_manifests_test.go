package e2e

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
)

// A manifestWriter makes up Databases as people write them: with fields left out,
// explicit zeros, and values that Go spells otherwise.
type manifestWriter struct{ *rand.Rand }

type yamlMap = map[string]any

// leftOut is the value of a member that a manifest lacks.
type leftOut struct{}

func (w manifestWriter) oneOf(values ...any) any { return values[w.IntN(len(values))] }

// maybe is like oneOf, but leaves the member out as often as not.
func (w manifestWriter) maybe(values ...any) any { return w.oneOf(leftOut{}, w.oneOf(values...)) }

func (w manifestWriter) listOf(least, most int, item func(i int) yamlMap) []any {
	items := []any{}
	for i := range least + w.IntN(most-least+1) {
		items = append(items, item(i))
	}
	return items
}

func written(members yamlMap) yamlMap {
	maps.DeleteFunc(members, func(_ string, value any) bool { return value == leftOut{} })
	return members
}

func (w manifestWriter) quantity() any {
	return w.oneOf(int64(1), "1", "0.5", "500m", "0.5Gi", "1024Mi", "1e3")
}
func (w manifestWriter) duration() any { return w.oneOf("5m", "5m0s", "90s", "1h", "0s") }

func (w manifestWriter) resources(name string) yamlMap {
	return written(yamlMap{"limits": w.maybe(yamlMap{name: w.quantity()}), "requests": w.maybe(yamlMap{name: w.quantity()})})
}

func (w manifestWriter) container(i int) yamlMap {
	return written(yamlMap{
		"name": fmt.Sprint("c", i), "image": "postgres:18", "tty": w.maybe(true, false),
		"args":      w.maybe([]any{}, []any{"-c", "a < b && c"}),
		"resources": w.maybe(w.resources("cpu")),
		// Defaulters move these, so none has an explicit zero: controller-runtime would leave that at its index.
		"env": w.maybe(w.listOf(0, 3, func(i int) yamlMap {
			return written(yamlMap{"name": fmt.Sprint("var", 3-i), "value": w.maybe("on", "off")})
		})),
		"volumeMounts": w.maybe(w.listOf(1, 2, func(i int) yamlMap {
			return written(yamlMap{"name": "data", "mountPath": fmt.Sprint("/data", i), "readOnly": w.maybe(true, false)})
		})),
		"readinessProbe": w.maybe(written(yamlMap{"tcpSocket": yamlMap{"port": w.oneOf(int64(5432), "sql")}, "initialDelaySeconds": w.maybe(int64(0), int64(5))})),
	})
}

func (w manifestWriter) claim(i int) yamlMap {
	return written(yamlMap{
		"metadata": w.maybe(yamlMap{"name": fmt.Sprint("data", i)}),
		"spec":     written(yamlMap{"accessModes": []any{"ReadWriteOnce"}, "resources": w.maybe(w.resources("storage"))}),
	})
}

func (w manifestWriter) backup() yamlMap {
	return written(yamlMap{"compress": w.maybe(true, false), "keep": w.maybe(int64(0), int64(3)), "size": w.maybe(w.quantity())})
}

// database returns the version and the manifest, which has no apiVersion yet.
func (w manifestWriter) database(name string) (version string, manifest yamlMap) {
	pod := written(yamlMap{
		"metadata": w.maybe(yamlMap{}, yamlMap{"labels": yamlMap{"app": "db"}}),
		"spec": written(yamlMap{
			"containers": w.listOf(1, 3, w.container), "hostNetwork": w.maybe(false),
			"volumes": w.maybe([]any{yamlMap{"name": "data", "emptyDir": written(yamlMap{"sizeLimit": w.maybe(w.quantity())})}}),
		}),
	})
	spec := yamlMap{
		"enabled": w.oneOf(true, true, false, leftOut{}), "autoHeal": w.maybe(true, false),
		"fixed": w.maybe(written(yamlMap{
			"name": w.maybe("a"), "every": w.maybe(w.duration()), "cpu": w.maybe(w.quantity()), "resources": w.maybe(w.resources("memory")),
		})),
		"claims": w.maybe(w.listOf(0, 2, w.claim)), "backup": w.maybe(w.backup()), "archive": w.maybe(w.backup()),
		"peers": w.maybe(nil, []any{}, []any{"a", "b"}), "port": w.maybe(int64(0), int64(5432), "sql"),
		"config": w.maybe(yamlMap{}, yamlMap{"ratio": 0.5, "none": nil, "text": "<&>", "list": []any{yamlMap{"on": false}}}),
	}
	count := w.oneOf(leftOut{}, leftOut{}, int64(0), int64(1), int64(3), int64(3), int64(5), int64(9))
	version = w.oneOf("v1", "v2", "v2").(string)
	if version == "v1" {
		maps.Copy(spec, yamlMap{"pod": pod, "size": count, "timeoutSeconds": w.maybe(int64(0), int64(90))})
	} else {
		maps.Copy(spec, yamlMap{"template": pod, "replicas": count, "timeout": w.maybe(w.duration())})
	}
	edits := slices.Sorted(maps.Keys(databaseEdits))
	metadata := yamlMap{"name": name, "labels": w.maybe(yamlMap{"team": "a"}), "annotations": yamlMap{"edit": edits[w.IntN(len(edits))]}}
	return version, yamlMap{"kind": "Database", "metadata": written(metadata), "spec": written(spec)}
}
