package patch_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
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
			"tolerations: "+doubt+", and the webhook does not know the field tolerations[0].value; split the edit over two Mutate handlers, or give the type another field"),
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

type selfEncoding variable

func (s selfEncoding) MarshalJSON() ([]byte, error) { return json.Marshal(variable(s)) }

func TestAReplacementIsNoRename(t *testing.T) {
	type labelled struct {
		Name   string            `json:"name"`
		Labels map[string]string `json:"labels"`
	}
	const object = `{"a":[{"name":"a","value":"v","future":1}]}`
	runAll(t, map[string]func(*testing.T){
		"in a type that encodes itself": edits(object, func(l *twoLists[selfEncoding]) { l.A[0] = selfEncoding{"b", "w"} }, `{"a":[{"name":"b","value":"w"}]}`, 2),
		"where a rename works":          edits(object, func(l *twoLists[selfEncoding]) { l.A[0].Name = "b" }, `{"a":[{"name":"b","value":"v","future":1}]}`, 1),
		"with an equal map": edits(`{"a":[{"name":"a","labels":{"k":"v"},"future":1}]}`,
			func(l *twoLists[labelled]) { l.A[0] = labelled{"b", map[string]string{"k": "v"}} }, `{"a":[{"name":"b","labels":{"k":"v"}}]}`, 2),
	})
}

func TestOrdinaryEditsAreNeverInDoubt(t *testing.T) {
	const nginx = `{"name":"nginx","image":"nginx","imagePullPolicy":"Always","future":1}`
	peers := func(suffix string) string {
		return `{"ingress":[{"from":[{"ipBlock":{"cidr":"a` + suffix + `"},"future":1},{"ipBlock":{"cidr":"b` + suffix + `"},"future":2}],"future":3}]}`
	}
	runAll(t, map[string]func(*testing.T){
		"a sidecar with several strings of the app": edits(containers(nginx), func(p *corev1.PodSpec) {
			app := p.Containers[0]
			p.Containers = append(p.Containers, corev1.Container{Name: "s", Image: app.Image, ImagePullPolicy: app.ImagePullPolicy, WorkingDir: app.WorkingDir})
		}, containers(nginx, `{"name":"s","image":"nginx","imagePullPolicy":"Always"}`), 1),
		"or with an image that is spelled as the name": edits(containers(nginx),
			func(p *podView) { p.Init = []container{{Name: "s", Image: p.Containers[0].Image, Policy: "Never"}} },
			`{"containers":[`+nginx+`],"initContainers":[{"name":"s","image":"nginx","imagePullPolicy":"Never"}]}`, 1),
		"a rule with another's ports": edits(`{"ingress":[{"from":[{"ipBlock":{"cidr":"a"}}],"ports":[{"port":80,"protocol":"TCP"}],"future":1}]}`,
			func(s *networkingv1.NetworkPolicySpec) {
				s.Ingress = append(s.Ingress, networkingv1.NetworkPolicyIngressRule{Ports: s.Ingress[0].Ports})
			}, `{"ingress":[{"from":[{"ipBlock":{"cidr":"a"}}],"ports":[{"port":80,"protocol":"TCP"}],"future":1},{"ports":[{"port":80,"protocol":"TCP"}]}]}`, 1),
		"ports get names": edits(`{"ports":[{"containerPort":53,"protocol":"TCP","future":1},{"containerPort":53,"protocol":"UDP","future":2}]}`,
			func(c *corev1.Container) { c.Ports[0].Name, c.Ports[1].Name = "t", "u" },
			`{"ports":[{"name":"t","containerPort":53,"protocol":"TCP","future":1},{"name":"u","containerPort":53,"protocol":"UDP","future":2}]}`, 2),
		"the only field that is set": edits(`{"rules":[{"host":"a","future":1}]}`, func(s *networkingv1.IngressSpec) { s.Rules[0].Host += ".x" },
			`{"rules":[{"host":"a.x","future":1}]}`, 1),
		"every string of an inner list": edits(peers(""), func(s *networkingv1.NetworkPolicySpec) {
			for _, peer := range s.Ingress[0].From {
				peer.IPBlock.CIDR += "/32"
			}
		}, peers("/32"), 2),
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

func TestAStringThatIsEmptyShowsWhichItemItIs(t *testing.T) {
	runAll(t, map[string]func(*testing.T){
		"every text is rewritten": edits(`{"a":[{"key":"a","effect":"NoExecute","future":1},{"key":"b","future":2}]}`, func(l *twoLists[corev1.Toleration]) {
			l.A[0].Key, l.A[0].Effect, l.A[1].Key = "c", "NoSchedule", "d"
			slices.Reverse(l.A)
		}, `{"a":[{"key":"d","future":2},{"key":"c","effect":"NoSchedule","future":1}]}`, anyOps),
		"after DeepCopy": edits(`{"tolerations":[{"future":1},{"future":2}]}`, func(p *corev1.PodSpec) {
			p.Tolerations = p.DeepCopy().Tolerations[1:]
		}, `{"tolerations":[{"future":2}]}`, 1),
		"a port with another's protocol is new": edits(`{"a":[{"containerPort":53,"protocol":"TCP","future":1}]}`, func(l *twoLists[corev1.ContainerPort]) {
			l.A = append(l.A, corev1.ContainerPort{ContainerPort: 9, Protocol: l.A[0].Protocol})
		}, `{"a":[{"containerPort":53,"protocol":"TCP","future":1},{"containerPort":9,"protocol":"TCP"}]}`, 1),
		"so is a mount with a volume's name": edits(`{"containers":[{"name":"a"}],"volumes":[{"name":"v","future":1}]}`, func(p *corev1.PodSpec) {
			p.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: p.Volumes[0].Name, MountPath: "/v"}}
		}, `{"containers":[{"name":"a","volumeMounts":[{"name":"v","mountPath":"/v"}]}],"volumes":[{"name":"v","future":1}]}`, 1),
	})
}

func TestWhatMayBeACopyOrABorrowerIsRefused(t *testing.T) {
	type keyed struct {
		Key string `json:"key"`
	}
	runAll(t, map[string]func(*testing.T){
		"another's only string": fails(`{"a":[{"topologyKey":"zone","maxSkew":1,"future":1}]}`, func(l *twoLists[constraint]) {
			l.A = append(l.A, constraint{l.A[0].TopologyKey, 9})
		}, doubt),
		"a variable that is copied and renamed": fails(`{"a":[{"name":"E","valueFrom":{}}]}`, func(l *twoLists[variable]) {
			l.B = slices.Clone(l.A)
			l.B[0].Name = "F"
		}, doubt),
		"a container that goes to a list of another type": fails(containers(`{"name":"a","future":1}`), func(p *corev1.PodSpec) {
			p.EphemeralContainers = []corev1.EphemeralContainer{{EphemeralContainerCommon: corev1.EphemeralContainerCommon(p.Containers[0])}}
		}, "ephemeralContainers: "+doubt),
		"a container that is rebuilt in another list": fails(containers(debug), func(p *podView) {
			p.Containers, p.Init = nil, decode[podView](t, containers(debug)).Containers
		}, "containers: "+doubt),
		"one of two equal lists is dropped": fails(`{"a":[[{"maxSkew":1,"future":1}],[{"maxSkew":1,"future":2}]]}`,
			func(l *twoLists[[]struct {
				MaxSkew int `json:"maxSkew"`
			}]) {
				l.A = l.A[1:]
			}, doubt),
		"a new name and image beside the old variables": fails(containers(app), func(p *podView) { p.Containers[0] = container{"b", "x", "Always", p.Containers[0].Env} }, doubt),
		"a variable with another's name":                fails(`{"a":[{"name":"E","valueFrom":{}}]}`, func(l *twoLists[variable]) { l.B = []variable{{l.A[0].Name, "literal"}} }, doubt),
		"a list in another's place":                     fails(`{"a":[{"key":"a","future":1}],"b":[{"key":"b","future":2}]}`, func(l *twoLists[keyed]) { l.B = l.A }, doubt),
	})
}
