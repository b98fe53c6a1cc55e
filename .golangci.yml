version: "2"
linters:
  default: standard
  enable: [bodyclose, copyloopvar, depguard, errorlint, gocritic, misspell, nilerr, nolintlint, revive, unconvert, unparam]
  settings:
    depguard:
      rules:
        core:
          files: ["**/webhooks/*.go", "**/webhooks/internal/{clone,codec,defaulting,diag,fieldvalue,mounts,patch,perreview,poddefaults,rulematch,wire}/*.go", "!$test"]
          deny:
            - pkg: k8s.io/client-go
            - pkg: github.com/prometheus
            - pkg: go.opentelemetry.io
            - pkg: sigs.k8s.io/controller-runtime
            - pkg: unsafe
        adapter:
          files: ["**/webhooks/controllerruntime/*.go", "!$test"]
          deny:
            - pkg: github.com/hookmux/hookmux/internal
              desc: the adapter is a module of its own, and may meet another version of the library
            - pkg: github.com/hookmux/hookmux/webhooks/internal
              desc: the adapter is a module of its own, and may meet another version of the library
    errcheck:
      # Closing what was only read from has nothing to report.
      exclude-functions: ["(io.ReadCloser).Close", "(net.Conn).Close", "(*crypto/tls.Conn).Close", "(net.Listener).Close"]
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
