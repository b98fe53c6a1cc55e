package patch_test

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestAnItemBuiltAnewIsNew(t *testing.T) {
	const (
		theirs = `{"name":"proxy","image":"theirs","command":["sh"]}`
		ours   = `{"name":"proxy","image":"ours"}`
	)
	inject := func(p *podView) {
		p.Containers = slices.DeleteFunc(p.Containers, func(c container) bool { return c.Name == "proxy" })
		p.Containers = append(p.Containers, container{Name: "proxy", Image: "ours"})
	}
	setProxy := func(l *twoLists[variable]) {
		l.A = slices.DeleteFunc(l.A, func(v variable) bool { return v.Name == "PROXY" })
		l.A = append(l.A, variable{"PROXY", "ours"})
	}
	type volume struct {
		Name     string    `json:"name"`
		EmptyDir *struct{} `json:"emptyDir,omitempty"`
	}
	runAll(t, map[string]func(*testing.T){
		"at another index": edits(containers(theirs, app), inject, containers(app, ours), 2),
		"in its slot":      edits(containers(app, theirs), inject, containers(app, ours), 2),
		"although the type shows no difference": edits(containers(app, `{"name":"proxy","image":"ours","command":["sh"]}`),
			inject, containers(app, ours), 2),
		"beside an item that is edited": edits(containers(theirs, debug), func(p *podView) { inject(p); p.Containers[0].Image = "x" },
			containers(strings.Replace(debug, `"i"`, `"x"`, 1), ours), 3),
		"with an image from the item that stays": edits(containers(debug, theirs),
			func(p *podView) { p.Containers[1] = container{Name: "proxy", Image: p.Containers[0].Image} },
			containers(debug, `{"name":"proxy","image":"i"}`), 2),
		"with the old item's variables": edits(containers(debug, app),
			func(p *podView) { p.Containers[1] = container{Name: "app", Image: "j", Env: p.Containers[1].Env} },
			containers(debug, strings.Replace(app, `,"future":3`, "", 1)), 2),
		"in the place of an item that moved": edits(containers(app, theirs),
			func(p *podView) { p.Init = slices.Clone(p.Containers[1:]); inject(p) },
			`{"containers":[`+app+`,`+ours+`],"initContainers":[`+theirs+`]}`, 3),
		"in the place of two": edits(`{"a":[{"name":"PROXY","value":"v"},{"name":"A"},{"name":"PROXY","valueFrom":{}}]}`,
			setProxy, `{"a":[{"name":"A"},{"name":"PROXY","value":"ours"}]}`, anyOps),
		"a volume has one source": edits(`{"a":[{"name":"data","nfs":{}},{"name":"tmp","hostPath":{"path":"/"}}]}`,
			func(l *twoLists[volume]) { l.A[1] = volume{"tmp", &struct{}{}} },
			`{"a":[{"name":"data","nfs":{}},{"name":"tmp","emptyDir":{}}]}`, 2),
		"by its merge key": edits(`{"volumeMounts":[{"name":"a","mountPath":"/a"},{"name":"b","mountPath":"/b","future":1}]}`,
			func(c *corev1.Container) { c.VolumeMounts[1] = corev1.VolumeMount{Name: "c", MountPath: "/b"} },
			`{"volumeMounts":[{"name":"a","mountPath":"/a"},{"name":"c","mountPath":"/b"}]}`, 2),
		"a second run changes nothing": edits(containers(app, ours), inject, containers(app, ours), 0),
	})
}

func TestWhatIsNotBuiltAnewKeepsItsUnknownFields(t *testing.T) {
	const other = `{"name":"other","image":"o"}`
	withImage := strings.Replace(debug, `"i"`, `"x"`, 1)
	type port struct {
		Name string `json:"name"`
		Port int    `json:"port"`
	}
	const ports = `{"a":[{"name":"dns","port":53},{"name":"http","port":80,"targetPort":8080}]}`
	runAll(t, map[string]func(*testing.T){
		"no item stays": edits(containers(debug),
			func(p *podView) { p.Containers[0] = container{Name: "debug", Image: "x", Policy: "Always"} }, containers(withImage), 1),
		"the list is rebuilt, and then gets an item": edits(containers(app, debug), func(p *podView) {
			*p = *decode[podView](t, containers(app, withImage))
			p.Containers = append(p.Containers, container{Name: "other", Image: "o"})
		}, containers(app, withImage, other), 2),
		"the name is the item's own string": edits(containers(other, debug),
			func(p *podView) {
				p.Containers[1] = container{Name: p.Containers[1].Name, Image: "x", Policy: "Always"}
			},
			containers(other, withImage), 1),
		"the name is assigned again": edits(containers(other, debug),
			func(p *podView) { p.Containers[1].Name, p.Containers[1].Image = "debug", "x" }, containers(other, withImage), 1),
		"the only string is assigned again": edits(ports, func(l *twoLists[port]) { l.A[1].Name = "http" }, ports, 0),
		"a struct that is no list item": edits(`{"main":`+debug+`}`, func(s *struct {
			Main container `json:"main"`
		}) {
			s.Main = container{Name: "debug", Image: "x", Policy: "Always"}
		}, `{"main":`+withImage+`}`, 1),
	})
}

func TestAPartOfAStringIsANewString(t *testing.T) {
	for name, part := range map[string]func(string) string{
		"a prefix":   func(s string) string { before, _, _ := strings.Cut(s, "/"); return before },
		"a suffix":   func(s string) string { return s[len("gpu/"):] },
		"a computed": func(string) string { return strings.Clone("gpu") },
	} {
		runAll(t, map[string]func(*testing.T){
			name + " in the place of its item": edits(`{"a":[{"key":"gpu/gpu","effect":"NoExecute","tolerationSeconds":1}]}`,
				func(l *twoLists[rule]) { l.A = []rule{{Key: part(l.A[0].Key), Effect: "NoSchedule"}} },
				`{"a":[{"key":"gpu","effect":"NoSchedule"}]}`, 2),
			name + " beside its item": edits(`{"a":[{"topologyKey":"gpu/gpu","maxSkew":1,"future":1}]}`,
				func(l *twoLists[constraint]) { l.A = append(l.A, constraint{part(l.A[0].TopologyKey), 2}) },
				`{"a":[{"topologyKey":"gpu/gpu","maxSkew":1,"future":1},{"topologyKey":"gpu","maxSkew":2}]}`, 1),
			name + " in an edited item": edits(`{"a":[{"key":"gpu/gpu","effect":"NoExecute","future":1}]}`,
				func(l *twoLists[rule]) { l.A[0].Key = part(l.A[0].Key) },
				`{"a":[{"key":"gpu","effect":"NoExecute","future":1}]}`, 1),
		})
	}
}

// This is the example in the package's comment.
func TestASortACopyAndAReplacement(t *testing.T) {
	const (
		web = `{"name":"web","image":"nginx","tty":true}`
		db  = `{"name":"db","image":"redis","stdin":true}`
	)
	object := containers(web, db, `{"name":"proxy","image":"other","command":["sh"]}`)
	type container struct {
		Name  string `json:"name"`
		Image string `json:"image"`
	}
	type pod struct {
		Containers     []container `json:"containers"`
		InitContainers []container `json:"initContainers"`
	}
	edit := func(p *pod) {
		c := p.Containers
		c[2] = container{Name: "proxy", Image: "envoy"}
		p.InitContainers = []container{c[1]}
		slices.SortFunc(c, func(a, b container) int { return strings.Compare(a.Name, b.Name) })
	}
	edits(object, edit, `{"containers":[`+db+`,{"name":"proxy","image":"envoy"},`+web+`],"initContainers":[`+db+`]}`, 2)(t)
	fails(object, func(p *pod) { edit(p); p.Containers[2].Name = "www" }, doubt)(t)
}
