package patch_test

import (
	"fmt"
	"math/rand"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/hookmux/hookmux/webhooks/internal/patch"
)

const doubt = "cannot tell which item became which"

func spec(key string, items ...string) string {
	return `{"spec":{"` + key + `":[` + strings.Join(items, ",") + `]}}`
}

func TestListItemsKeepTheirIdentity(t *testing.T) {
	const a, b = `{"name":"a","future":"x"}`, `{"name":"b","future":"y"}`
	const addKey = "spec.containers: " + doubt
	twins := spec("containers", `{"name":"a","image":"i"}`, `{"name":"b","image":"i"}`)
	prefixed := spec("containers", `{"name":"a","image":"nginx"}`, `{"name":"b","image":"m/nginx"}`)
	type ports struct {
		Ports []struct {
			Port int `json:"port"`
		} `json:"ports"`
	}
	runAll(t, map[string]func(*testing.T){
		"prepend": edits(spec("steps", a), func(w *widget) { w.Spec.Steps = slices.Insert(w.Spec.Steps, 0, step{"new"}) },
			spec("steps", `{"name":"new"}`, a), 1),
		"drop the first": edits(spec("steps", a, b), func(w *widget) { w.Spec.Steps = w.Spec.Steps[1:] }, spec("steps", b), 1),
		"swap":           edits(spec("steps", a, b), func(w *widget) { slices.Reverse(w.Spec.Steps) }, spec("steps", b, a), 1),
		"renamed, and T shows nothing else": edits(spec("steps", a), func(w *widget) { w.Spec.Steps[0].Name = "c" },
			spec("steps", `{"name":"c","future":"x"}`), 1),
		"emptied": edits(spec("steps", a), func(w *widget) { w.Spec.Steps = nil }, `{"spec":{}}`, 1),
		"scalars": edits(spec("tags", `"p"`, `"q"`, `"r"`, `"s"`), func(w *widget) { w.Spec.Tags = []string{"s", "p"} },
			spec("tags", `"s"`, `"p"`), anyOps),
		"one more of an equal scalar": edits(spec("tags", `"a"`, `"b"`, `"a"`), func(w *widget) { w.Spec.Tags = []string{"a", "a", "b", "a"} },
			spec("tags", `"a"`, `"a"`, `"b"`, `"a"`), 1),
		"a volume keeps its source": edits(spec("volumes", `{"name":"v","futureSource":{}}`), func(p *corev1.Pod) {
			p.Spec.Volumes = slices.Insert(p.Spec.Volumes, 0, corev1.Volume{Name: "tmp", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}})
		}, spec("volumes", `{"name":"tmp","emptyDir":{}}`, `{"name":"v","futureSource":{}}`), 1),
		"moved and edited, by name": edits(spec("containers", a, b), func(p *corev1.Pod) {
			slices.Reverse(p.Spec.Containers)
			p.Spec.Containers[0].Image, p.Spec.Containers[1].TTY = "i", true
		}, spec("containers", `{"name":"b","future":"y","image":"i"}`, `{"name":"a","future":"x","tty":true}`), anyOps),
		"one name twice": edits(spec("containers", `{"name":"c","volumeMounts":[{"name":"v","mountPath":"/a","future":1},{"name":"v","mountPath":"/b","future":2}]}`),
			func(p *corev1.Pod) {
				mounts := p.Spec.Containers[0].VolumeMounts
				slices.Reverse(mounts)
				mounts[0].ReadOnly, mounts[1].ReadOnly = true, true
			}, spec("containers", `{"name":"c","volumeMounts":[{"name":"v","mountPath":"/b","future":2,"readOnly":true},{"name":"v","mountPath":"/a","future":1,"readOnly":true}]}`), anyOps),
		"nameless, by a string that it kept": edits(spec("rules", `{"key":"a","value":"1","future":"x"}`), func(w *widget) {
			w.Spec.Rules = []rule{{Key: "new"}, {Key: w.Spec.Rules[0].Key, Value: "2"}}
		}, spec("rules", `{"key":"new"}`, `{"key":"a","value":"2","future":"x"}`), 2),
		"one text twice": edits(spec("rules", `{"key":"a","effect":"e","future":"x"}`, `{"key":"b","effect":"e","future":"y"}`),
			func(w *widget) { w.Spec.Rules[0].Key, w.Spec.Rules[1].Key = "c", "d" },
			spec("rules", `{"key":"c","effect":"e","future":"x"}`, `{"key":"d","effect":"e","future":"y"}`), 2),
		"an item that shares no text is gone": edits(spec("rules", `{"key":"a","value":"1","future":"x"}`),
			func(w *widget) { w.Spec.Rules = []rule{{Key: "b"}, {Key: "c"}} }, spec("rules", `{"key":"b"}`, `{"key":"c"}`), anyOps),
		"a null item": edits(spec("rules", `null`), func(w *widget) { w.Spec.Rules[0].Key = "a" }, spec("rules", `{"key":"a"}`), 1),
		"images rewritten through a small struct": edits(twins, func(p *images) { p.Spec.Containers = []image{{"m/i"}, {"m/i"}} },
			spec("containers", `{"name":"a","image":"m/i"}`, `{"name":"b","image":"m/i"}`), 2),
		"the first of two equal items is edited": edits(twins, func(p *images) { p.Spec.Containers[0].Image = "j" },
			spec("containers", `{"name":"a","image":"j"}`, `{"name":"b","image":"i"}`), 1),
		"equal items keep their order": edits(twins, func(p *images) { p.Spec.Containers = []image{{"j"}, {"i"}, {"i"}} },
			spec("containers", `{"image":"j"}`, `{"name":"a","image":"i"}`, `{"name":"b","image":"i"}`), 1),
		"either of two identical items may go": edits(spec("steps", a, a), func(w *widget) { w.Spec.Steps = w.Spec.Steps[1:] }, spec("steps", a), 1),
		"reversed through a small struct": edits(prefixed, func(p *images) { slices.Reverse(p.Spec.Containers) },
			spec("containers", `{"name":"b","image":"m/nginx"}`, `{"name":"a","image":"nginx"}`), 1),
		"one of two that look equal is dropped": edits(twins, func(p *images) { p.Spec.Containers = p.Spec.Containers[1:] },
			spec("containers", `{"name":"b","image":"i"}`), 1),
		"two that look equal are swapped": edits(twins, func(p *images) { slices.Reverse(p.Spec.Containers) },
			spec("containers", `{"name":"b","image":"i"}`, `{"name":"a","image":"i"}`), 1),
		"numbers are sorted": edits(`{"ports":[{"name":"admin","port":8080},{"name":"http","port":80}]}`, func(s *ports) { slices.Reverse(s.Ports) },
			`{"ports":[{"name":"http","port":80},{"name":"admin","port":8080}]}`, 1),
		"by the merge key, with no string": edits(spec("containers", `{"name":"c","ports":[{"containerPort":1,"future":1},{"containerPort":2,"future":2}]}`),
			func(p *corev1.Pod) {
				p.Spec.Containers[0].Ports = []corev1.ContainerPort{{ContainerPort: 2, HostPort: 4}, {ContainerPort: 1, HostPort: 3}}
			}, spec("containers", `{"name":"c","ports":[{"containerPort":2,"hostPort":4,"future":2},{"containerPort":1,"hostPort":3,"future":1}]}`), anyOps),
		"one shared value does not make a new item elsewhere a renamed one": edits(
			spec("containers", `{"name":"debug","image":"i","future":"x"}`, b), func(p *corev1.Pod) {
				p.Spec.Containers = append(p.Spec.Containers[1:], corev1.Container{Name: "proxy", Image: "i"})
			}, spec("containers", b, `{"name":"proxy","image":"i"}`), 2),
		"nor if another takes its place": edits(spec("containers", `{"name":"debug","image":"i","future":"x"}`, b), func(p *corev1.Pod) {
			p.Spec.Containers = []corev1.Container{{Name: "proxy", Image: "j"}, p.Spec.Containers[1], {Name: "logs", Image: "i"}}
		}, spec("containers", `{"name":"proxy","image":"j"}`, b, `{"name":"logs","image":"i"}`), 3),
		"nor if the others are reordered": edits(spec("containers", `{"name":"debug","image":"i","future":"x"}`, a, b), func(p *corev1.Pod) {
			p.Spec.Containers = []corev1.Container{p.Spec.Containers[2], p.Spec.Containers[1], {Name: "logs", Image: "i"}}
		}, spec("containers", b, a, `{"name":"logs","image":"i"}`), anyOps),
		"renamed in place": edits(spec("containers", `{"name":"a","image":"i","future":"x"}`, b),
			func(p *corev1.Pod) { p.Spec.Containers[0].Name = "c" }, spec("containers", `{"name":"c","image":"i","future":"x"}`, b), 1),

		"an edit makes one image equal to another": fails(prefixed, func(p *images) {
			for i := range p.Spec.Containers {
				p.Spec.Containers[i].Image = "m/" + p.Spec.Containers[i].Image
			}
		}, addKey),
		"an edit makes one port equal to another": fails(`{"ports":[{"name":"http","port":80},{"name":"admin","port":8080}]}`,
			func(s *ports) { s.Ports[0].Port, s.Ports[1].Port = 8080, 16080 }, doubt),
		"an edit empties one item and fills an empty one": fails(`{"ports":[{"name":"http"},{"name":"admin","port":8080}]}`,
			func(s *ports) { s.Ports[0].Port, s.Ports[1].Port = 80, 0 }, doubt),
		"edits and an insertion leave an equal port in place": fails(`{"ports":[{"name":"http","port":80},{"name":"admin","port":160}]}`,
			func(s *ports) {
				s.Ports = slices.Insert(s.Ports, 0, s.Ports[0])
				s.Ports[0].Port, s.Ports[1].Port, s.Ports[2].Port = 1, 160, 320
			}, doubt),
		"rebuilt from literals, with a text in common": fails(
			spec("rules", `{"key":"a","value":"1","effect":"e","future":"x"}`, `{"key":"b","effect":"e","future":"y"}`),
			func(w *widget) { w.Spec.Rules = []rule{{Key: "c", Effect: "e"}, {Key: "d", Value: "2", Effect: "e"}} }, doubt),
		"one is added and a later one edited, through a small struct": fails(prefixed,
			func(p *images) { p.Spec.Containers = []image{{"proxy"}, p.Spec.Containers[0], {"j"}} }, addKey),
		"an edit makes one image equal to one that is dropped": fails(prefixed, func(p *images) { p.Spec.Containers = []image{{"m/nginx"}} }, addKey),
		"equal numbers are reordered": fails(`{"ports":[{"name":"a","port":1},{"name":"b","port":1},{"name":"c","port":2}]}`,
			func(s *ports) { slices.Reverse(s.Ports) }, doubt),
		"a third that looks equal is added":  fails(twins, func(p *images) { p.Spec.Containers = []image{{"i"}, {"i"}, {"i"}} }, addKey),
		"all are rewritten and one is added": fails(twins, func(p *images) { p.Spec.Containers = []image{{"j"}, {"k"}, {"l"}} }, addKey),
		"two are equally like the one that is left": fails(spec("rules", `{"key":"a","effect":"e","future":"x"}`, `{"key":"b","effect":"e","future":"y"}`),
			func(w *widget) { w.Spec.Rules = []rule{{Key: "c", Effect: "e"}} }, doubt),
	})
}

// Doubled, one container's request is often what another's was before.
func TestAnEditInPlaceNeverCrossesItemsWhoseNamesAreUnseen(t *testing.T) {
	type container struct {
		CPU    int `json:"cpu"`
		Memory int `json:"memory"`
	}
	type pod struct {
		Spec struct {
			Containers []container `json:"containers"`
		} `json:"spec"`
	}
	random := rand.New(rand.NewSource(1))
	for range 2000 {
		var sent, want []string
		before, after := map[container]bool{}, []container{}
		for i := range 2 + random.Intn(3) {
			const format = `{"name":"c%d","cpu":%d,"memory":%d}`
			cpu, memory := 100<<random.Intn(5), 64<<random.Intn(5)
			before[container{cpu, memory}], after = true, append(after, container{2 * cpu, 2 * memory})
			sent, want = append(sent, fmt.Sprintf(format, i, cpu, memory)), append(want, fmt.Sprintf(format, i, 2*cpu, 2*memory))
		}
		sidecar := random.Intn(2) == 0
		if sidecar {
			want = append(want, `{"cpu":1,"memory":1}`)
		}
		got, _, err := mutate(t, spec("containers", sent...), func(p *pod) {
			for i, c := range p.Spec.Containers {
				p.Spec.Containers[i] = container{2 * c.CPU, 2 * c.Memory}
			}
			if sidecar {
				p.Spec.Containers = append(p.Spec.Containers, container{1, 1})
			}
		})
		// With an item added, or one equal to what another was, the slots prove nothing.
		unclear := sidecar || slices.ContainsFunc(after, func(c container) bool { return before[c] })
		if err == nil {
			wantJSON(t, spec("containers", sent...), got, []byte(spec("containers", want...)))
		} else if !unclear || !strings.Contains(err.Error(), doubt) {
			t.Fatalf("%s: %v", sent, err)
		}
	}
}

// Without names, only a string that an item kept shows where it went.
func TestAnEditBesideAnInsertionOrARemoval(t *testing.T) {
	type container struct {
		Image  string `json:"image,omitempty"`
		CPU    int    `json:"cpu"`
		Memory int    `json:"memory"`
	}
	type pod struct {
		Spec struct {
			Containers []container `json:"containers"`
		} `json:"spec"`
	}
	doubled := func(rearrange func([]container) []container) func(*pod) {
		return func(p *pod) {
			for i := range p.Spec.Containers {
				p.Spec.Containers[i].CPU *= 2
			}
			p.Spec.Containers = rearrange(p.Spec.Containers)
		}
	}
	prepend := doubled(func(all []container) []container { return slices.Insert(all, 0, container{"", 1, 1}) })
	dropFirst := doubled(func(all []container) []container { return all[1:] })
	pair := func(first, second string) string {
		return spec("containers", `{"name":"a","image":"`+first+`","cpu":1,"memory":1}`, `{"name":"b","image":"`+second+`","cpu":5,"memory":7}`)
	}
	const a, b = `{"name":"a","image":"nginx","cpu":2,"memory":1}`, `{"name":"b","image":"redis","cpu":10,"memory":7}`
	prependWithImage := doubled(func(all []container) []container { return slices.Insert(all, 0, container{"proxy", 9, 9}) })
	runAll(t, map[string]func(*testing.T){
		"an insertion":            edits(pair("nginx", "redis"), prependWithImage, spec("containers", `{"image":"proxy","cpu":9,"memory":9}`, a, b), 3),
		"a removal":               edits(pair("nginx", "redis"), dropFirst, spec("containers", b), 2),
		"an image that both have": edits(pair("redis", "redis"), dropFirst, spec("containers", b), 2),
		"an image that none has": edits(spec("containers", `{"name":"a","cpu":1,"memory":2}`, `{"name":"b","cpu":3,"memory":2}`), prepend,
			spec("containers", `{"cpu":1,"memory":1}`, `{"name":"a","cpu":2,"memory":2}`, `{"name":"b","cpu":6,"memory":2}`), 3),
	})
}

func TestNestedLists(t *testing.T) {
	editInnermost := func(root *map[string]any) {
		m := *root
		for m["l"] != nil {
			m = m["l"].([]any)[0].(map[string]any)
		}
		m["n"] = 2
	}
	nest := func(depth int, sibling, leaf string) string {
		return strings.Repeat(`{"l":[`, depth) + leaf + strings.Repeat(sibling+"]}", depth)
	}
	edits(nest(500, "", `{"n":1}`), editInnermost, nest(500, "", `{"n":2}`), 1)(t)
	edits(nest(500, ",0", `{"n":1}`), editInnermost, nest(500, ",0", `{"n":2}`), 1)(t)
}

func longList(key string, n int, format string) string {
	items := make([]string, n)
	for i := range items {
		items[i] = fmt.Sprintf(format, i, i%100, i/100)
	}
	return spec(key, items...)
}

func TestPrependingToALongListIsOneOperation(t *testing.T) {
	object := longList("steps", 10_000, `{"name":"s%d","future":"%d-%d"}`)
	edits(object, func(w *widget) { w.Spec.Steps = slices.Insert(w.Spec.Steps, 0, step{"new"}) },
		strings.Replace(object, "[", `[{"name":"new"},`, 1), 1)(t)
}

type longEdit struct {
	format   string
	reversed bool
}

var longEdits = map[string]longEdit{
	"edit each":                {`{"key":"k%d","value":"OLD","future":"%d-%d"}`, false},
	"edit the only value":      {`{"value":"OLD%d","future":"%d-%d"}`, false},
	"edit equal items":         {`{"future":"%d-%d-%d","value":"OLD"}`, false},
	"reverse":                  {`{"key":"k%d","future":"%d-%d"}`, true},
	"edit each and reverse":    {`{"key":"k%d","value":"OLD","future":"%d-%d"}`, true},
	"the same, no rare values": {`{"future":%d,"key":"%d","effect":"%d","value":"OLD"}`, true},
}

func (e longEdit) apply(w *widget) {
	for i := range w.Spec.Rules {
		w.Spec.Rules[i].Value = strings.Replace(w.Spec.Rules[i].Value, "OLD", "NEW", 1)
	}
	if e.reversed {
		slices.Reverse(w.Spec.Rules)
	}
}

func TestTwentyThousandNamelessItems(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	for name, e := range longEdits {
		t.Run(name, func(t *testing.T) {
			object := longList("rules", 20_000, e.format)
			want := exact(t, []byte(strings.ReplaceAll(object, "OLD", "NEW"))).(map[string]any)
			if e.reversed {
				slices.Reverse(want["spec"].(map[string]any)["rules"].([]any))
			}
			edits(object, e.apply, string(marshal(t, want)), anyOps)(t)
		})
	}
}

func (e longEdit) differ(t testing.TB, n int) func() {
	object := longList("rules", n, e.format)
	before, after, marks := marked[widget](t, object)
	e.apply(after)
	raw := []byte(object)
	return func() {
		doc := patch.NewDocument(raw)
		if changed, err := doc.Diff(patch.Edit{Before: before, After: after, Marks: marks}); err != nil || !changed {
			t.Fatalf("got changed %v and error %v", changed, err)
		}
	}
}

// Allocations stand in for time, which BenchmarkLongLists measures.
func TestWorkGrowsLinearlyWithAList(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	for name, e := range longEdits {
		small, large := testing.AllocsPerRun(1, e.differ(t, 2_000)), testing.AllocsPerRun(1, e.differ(t, 20_000))
		if large > 12*small {
			t.Errorf("%s: %.0f allocations for 20,000 items, %.0f for 2,000", name, large, small)
		}
	}
}

func BenchmarkLongLists(b *testing.B) {
	for name, e := range longEdits {
		for _, n := range []int{2_000, 20_000} {
			b.Run(fmt.Sprintf("%s/%d", name, n), func(b *testing.B) {
				diff := e.differ(b, n)
				for b.Loop() {
					diff()
				}
			})
		}
	}
}
