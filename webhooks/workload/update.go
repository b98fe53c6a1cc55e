package workload

import (
	"context"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// editUpdate lets fn edit a copy of the Pod, and takes from it what the update may still change.
func editUpdate(ctx context.Context, r *request, fn rule) error {
	changes := changesOf(&r.Old.Spec, &r.New.Spec)
	if len(changes) == 0 {
		return nil
	}
	scratch := *r
	scratch.New = r.New.DeepCopy()
	if err := fn(ctx, &scratch); err != nil {
		return err
	}
	if scratch.New == nil {
		r.New = nil // a mistake, which the chain reports
		return nil
	}

	volumes := sets.New[string]()
	for _, volume := range r.New.Spec.Volumes {
		volumes.Insert(volume.Name)
	}
	edited := containersByName(&scratch.New.Spec)
	for _, c := range changes {
		switch e := edited[c.container.Name]; {
		case e == nil:
			return field.Forbidden(c.path, "the webhook removes or renames this container, which an update cannot do")
		case c.isAdded:
			takeEphemeralEdits(c.container, e, volumes)
		default:
			c.container.Image = e.Image
		}
	}
	takeTargets(&r.New.Spec, &scratch.New.Spec, len(r.Old.Spec.EphemeralContainers))
	if !maps.Equal(r.New.Labels, scratch.New.Labels) {
		r.Warnf("the webhook edits labels only when a Pod is created, so this Pod keeps its own")
		r.Logger().Warn("a mutator's edits of labels are dropped from an update")
	}
	return nil
}

// A change is a container that has another image, or an ephemeral one that is added.
type change struct {
	path      *field.Path
	container *corev1.Container
	isAdded   bool
}

func changesOf(old, updated *corev1.PodSpec) (changes []change) {
	stored := containersByName(old)
	for path, c := range Containers(updated) {
		// The API server refuses any other new container.
		if had := stored[c.Name]; had == nil || had.Image != c.Image {
			changes = append(changes, change{path: path, container: c, isAdded: had == nil})
		}
	}
	return changes
}

func containersByName(spec *corev1.PodSpec) map[string]*corev1.Container {
	byName := map[string]*corev1.Container{}
	for _, c := range Containers(spec) {
		byName[c.Name] = c
	}
	return byName
}

// takeEphemeralEdits names the fields that the API server allows, so a field that it gains stays out.
func takeEphemeralEdits(c, edited *corev1.Container, volumes sets.Set[string]) {
	c.Image = edited.Image
	c.ImagePullPolicy = edited.ImagePullPolicy
	c.Command = edited.Command
	c.Args = edited.Args
	c.WorkingDir = edited.WorkingDir
	c.Env = edited.Env
	c.EnvFrom = edited.EnvFrom
	c.SecurityContext = edited.SecurityContext
	c.TerminationMessagePath = edited.TerminationMessagePath
	c.TerminationMessagePolicy = edited.TerminationMessagePolicy
	c.Stdin = edited.Stdin
	c.StdinOnce = edited.StdinOnce
	c.TTY = edited.TTY

	c.VolumeMounts = withoutRefused(edited.VolumeMounts, c.VolumeMounts,
		func(m corev1.VolumeMount) string { return m.MountPath },
		func(m corev1.VolumeMount) bool { return !volumes.Has(m.Name) || m.SubPath != "" || m.SubPathExpr != "" })
	c.VolumeDevices = withoutRefused(edited.VolumeDevices, c.VolumeDevices,
		func(d corev1.VolumeDevice) string { return d.DevicePath },
		func(d corev1.VolumeDevice) bool { return !volumes.Has(d.Name) })
}

// withoutRefused keeps what is refused at a path that the requester asked for, so that the API server can say what is wrong.
func withoutRefused[T any](edited, asked []T, pathOf func(T) string, isRefused func(T) bool) []T {
	askedPaths := sets.New[string]()
	for _, item := range asked {
		askedPaths.Insert(pathOf(item))
	}
	return slices.DeleteFunc(slices.Clone(edited), func(item T) bool { return isRefused(item) && !askedPaths.Has(pathOf(item)) })
}

// takeTargets takes the one field that only ephemeral containers have, for those after the stored ones.
func takeTargets(spec, edited *corev1.PodSpec, stored int) {
	targets := map[string]string{}
	for _, c := range edited.EphemeralContainers {
		targets[c.Name] = c.TargetContainerName
	}
	for i := stored; i < len(spec.EphemeralContainers); i++ {
		c := &spec.EphemeralContainers[i]
		c.TargetContainerName = targets[c.Name]
	}
}
