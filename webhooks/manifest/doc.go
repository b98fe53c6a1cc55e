// Package manifest turns the routes and policies of a webhook into Kubernetes
// objects, without a cluster:
//
//	set, err := manifest.Build(wh, manifest.Config{Name: "guard", Service: service})
//	if err != nil {
//		return err
//	}
//	return manifest.WriteYAML(os.Stdout, set.Objects()...)
//
// [Config.NewService] returns the Service that the configurations call. Package
// cluster puts a [Set] into a cluster instead.
package manifest
