package patch_test

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

type (
	variable struct {
		Name  string `json:"name"`
		Value string `json:"value,omitempty"`
	}
	container struct {
		Name   string     `json:"name"`
		Image  string     `json:"image,omitempty"`
		Policy string     `json:"imagePullPolicy,omitempty"`
		Env    []variable `json:"env,omitempty"`
	}
	constraint struct {
		TopologyKey string `json:"topologyKey"`
		MaxSkew     int    `json:"maxSkew"`
	}
	podView struct {
		Containers  []container  `json:"containers,omitempty"`
		Init        []container  `json:"initContainers,omitempty"`
		Constraints []constraint `json:"constraints,omitempty"`
		Tolerations []struct {
			Key    string `json:"key"`
			Effect string `json:"effect"`
		} `json:"tolerations,omitempty"`
	}
)

const (
	debug = `{"name":"debug","image":"i","imagePullPolicy":"Always","privileged":true}`
	app   = `{"name":"app","image":"j","env":[{"name":"TOKEN","valueFrom":1},{"name":"A","value":"a","future":2}],"future":3}`
)

func containers(items ...string) string { return `{"containers":[` + strings.Join(items, ",") + `]}` }

func TestALookAlikeInheritsNothing(t *testing.T) {
	const defaults = `"imagePullPolicy":"Always","terminationMessagePath":"/dev/termination-log","terminationMessagePolicy":"File"`
	runAll(t, map[string]func(*testing.T){
		"the same image and policy": edits(containers(app, debug), func(p *podView) { p.Containers[1] = container{Name: "new", Image: "i", Policy: "Always"} },
			containers(app, `{"name":"new","image":"i","imagePullPolicy":"Always"}`), 2),
		"the usual defaults": edits(containers(`{"name":"debug","future":1,`+defaults+`}`), func(p *corev1.PodSpec) {
			p.Containers[0] = corev1.Container{Name: "proxy", ImagePullPolicy: "Always", TerminationMessagePath: "/dev/termination-log", TerminationMessagePolicy: "File"}
		}, containers(`{"name":"proxy",`+defaults+`}`), 2),
		"a toleration with the same effect": fails(`{"tolerations":[{"key":"gpu","effect":"NoExecute","value":"v","tolerationSeconds":1}]}`,
			func(p *podView) { p.Tolerations[0].Key, p.Tolerations[0].Effect = "tenant", "NoExecute" },
			"tolerations: "+doubt+", and the handler's type lacks tolerations[0].value; split the edit over two Mutate handlers, or give the type another field"),
		"constraints that trade their skews": edits(`{"constraints":[{"topologyKey":"zone","maxSkew":1,"when":"a"},{"topologyKey":"host","maxSkew":2,"when":"b"}]}`,
			func(p *podView) {
				p.Constraints[0].MaxSkew++
				p.Constraints[1].MaxSkew++
				slices.Reverse(p.Constraints)
			}, `{"constraints":[{"topologyKey":"host","maxSkew":3,"when":"b"},{"topologyKey":"zone","maxSkew":2,"when":"a"}]}`, anyOps),
		// Dropping the first and appending "x" leaves the very same value.
		"an image that is handed on, with no names": fails(spec("containers", debug, app), func(p *images) {
			c := p.Spec.Containers
			c[0].Image, c[1].Image = c[1].Image, "x"
		}, doubt),
		"an image that is handed on": edits(containers(debug, app), func(p *podView) { p.Containers[0].Image, p.Containers[1].Image = p.Containers[1].Image, "x" },
			containers(strings.Replace(debug, `"i"`, `"j"`, 1), strings.Replace(app, `"j"`, `"x"`, 1)), 2),
		"an image borrowed from an item that stays": edits(containers(debug),
			func(p *podView) {
				p.Containers = append(p.Containers, container{Name: "new", Image: p.Containers[0].Image})
			},
			containers(debug, `{"name":"new","image":"i"}`), 1),
		"an image borrowed from an item that goes": fails(containers(debug),
			func(p *podView) {
				p.Containers[0] = container{Name: "new", Image: p.Containers[0].Image, Policy: "Always"}
			}, doubt),
		"renamed and moved": fails(containers(debug, app), func(p *podView) { p.Containers[0].Name = "new"; slices.Reverse(p.Containers) }, doubt),
		"names swapped in place": edits(containers(debug, app), func(p *podView) {
			p.Containers[0].Name, p.Containers[1].Name = p.Containers[1].Name, p.Containers[0].Name
		},
			containers(strings.Replace(debug, "debug", "app", 1), strings.Replace(app, "app", "debug", 1)), 2),
	})
}

func TestAnItemTakesItsUnknownFieldsToAnotherList(t *testing.T) {
	const env = `"env":[{"name":"TOKEN","valueFrom":1},{"name":"A","value":"a","future":2}]`
	runAll(t, map[string]func(*testing.T){
		"moved and edited": edits(`{"containers":[{"name":"a"},{"name":"b","image":"i","tty":false,"future":1}]}`, func(p *corev1.PodSpec) {
			p.InitContainers, p.Containers = p.Containers[1:], p.Containers[:1]
			p.InitContainers[0].RestartPolicy, p.InitContainers[0].Image = new(corev1.ContainerRestartPolicyAlways), "j"
		}, `{"containers":[{"name":"a"}],"initContainers":[{"name":"b","image":"j","tty":false,"future":1,"restartPolicy":"Always"}]}`, 2),
		"out of a list that goes": edits(containers(app), func(p *podView) { p.Init, p.Containers = p.Containers, nil }, `{"initContainers":[`+app+`]}`, 2),
		"copied into a new item": edits(containers(app),
			func(p *podView) {
				p.Containers = append(p.Containers, container{Name: "proxy", Env: p.Containers[0].Env})
			},
			containers(app, `{"name":"proxy",`+env+`}`), 1),
		"copied over its namesake": edits(containers(app, `{"name":"b","env":[{"name":"TOKEN","valueFrom":9}]}`),
			func(p *podView) { p.Containers[1].Env = p.Containers[0].Env }, containers(app, `{"name":"b",`+env+`}`), 3),
		"copied and renamed": fails(containers(debug), func(p *podView) { p.Init = slices.Clone(p.Containers); p.Init[0].Name = "new" }, "initContainers: "+doubt),
	})
}

func TestWhatMayBeACopyOrABorrowerIsRefused(t *testing.T) {
	type keyed struct {
		Key string `json:"key"`
	}
	runAll(t, map[string]func(*testing.T){
		"a port with another's protocol": fails(`{"a":[{"containerPort":53,"protocol":"TCP","future":1}]}`, func(l *twoLists[corev1.ContainerPort]) {
			l.A = append(l.A, corev1.ContainerPort{ContainerPort: 9, Protocol: l.A[0].Protocol})
		}, doubt),
		"a variable with another's name": fails(`{"a":[{"name":"E","valueFrom":{}}]}`, func(l *twoLists[variable]) { l.B = []variable{{l.A[0].Name, "literal"}} }, doubt),
		"a list in another's place":      fails(`{"a":[{"key":"a","future":1}],"b":[{"key":"b","future":2}]}`, func(l *twoLists[keyed]) { l.B = l.A }, doubt),
	})
}
