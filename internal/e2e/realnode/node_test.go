package realnode

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// startNode emulates the processor, so that it needs nothing of the machine's.
func (c *cluster) startNode() {
	c.check(os.Mkdir(c.path("srv"), 0o700))
	c.run("", "cp", "--dereference", "init", c.path("kubeconfig"), asset("kubelet"), asset("kube-proxy"), c.path("srv"))
	for _, name := range []string{"pause", "guard"} {
		c.write("srv/"+name+".tar", c.image(name))
	}
	c.run("", "mkfs.ext4", "-q", "-d", c.path("srv"), c.path("srv.img"), "1G")

	guest := func(name string) string { return filepath.Join(os.Getenv("GUEST"), name) }
	c.start("qemu-system-x86_64", "-nodefaults", "-no-reboot", "-display", "none", "-serial", "stdio",
		"-accel", "tcg", "-cpu", "Westmere", "-smp", "2", "-m", "2560", "-device", "virtio-rng-pci",
		"-kernel", guest("vmlinuz"), "-initrd", guest("initrd.img"),
		"-append", "init=/boot-node root=/dev/vda rw net.ifnames=0 console=ttyS0 loglevel=3 mitigations=off no_timer_check",
		"-drive", "if=virtio,format=raw,snapshot=on,file="+guest("root.img"),
		"-drive", "if=virtio,format=raw,readonly=on,file="+c.path("srv.img"),
		"-netdev", "tap,id=net,ifname=node,script=no,downscript=no", "-device", "virtio-net-pci,netdev=net,romfile=")
	c.await("the node is ready", func() bool {
		node, err := c.client.CoreV1().Nodes().Get(c.Context(), "node", metav1.GetOptions{})
		return err == nil && slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
			return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
		})
	})
}

// image returns a Docker archive of one program, with the user of examples/standalone/Dockerfile.
func (c *cluster) image(name string) []byte {
	binary, err := os.ReadFile(program(name))
	c.check(err)
	layer := c.archive(map[string][]byte{name: binary})
	return c.archive(map[string][]byte{
		"layer": layer,
		"config": fmt.Appendf(nil, `{"os": "linux", "architecture": "amd64", "rootfs": {"type": "layers", "diff_ids": ["sha256:%x"]},
			"config": {"Entrypoint": ["/%s"], "User": "65532"}}`, sha256.Sum256(layer), name),
		"manifest.json": fmt.Appendf(nil, `[{"RepoTags": ["hookmux.test/%s:1"], "Config": "config", "Layers": ["layer"]}]`, name),
	})
}

func (c *cluster) archive(files map[string][]byte) []byte {
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	for name, content := range files {
		c.check(w.WriteHeader(&tar.Header{Name: name, Mode: 0o555, Size: int64(len(content))}))
		_, err := w.Write(content)
		c.check(err)
	}
	c.check(w.Close())
	return out.Bytes()
}
