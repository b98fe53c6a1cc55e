//go:build goexperiment.jsonv2 && !go1.27

package codec

// The experiment swaps the JSON library for Go 1.26's draft of it, which reads struct
// tags differently. Decoding and patches would disagree, so the build stops here.
const _ int = "unset GOEXPERIMENT=jsonv2, or use Go 1.27: hookmux cannot work with Go 1.26's draft of encoding/json/v2"
