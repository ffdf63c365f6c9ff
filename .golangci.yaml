version: "2"
run:
  timeout: 20m
linters:
  default: standard
  enable:
    - bodyclose
    - containedctx
    - copyloopvar
    - depguard
    - durationcheck
    - errchkjson
    - errorlint
    - exhaustive
    - gocritic
    - gocyclo
    - gosec
    - intrange
    - misspell
    - nilerr
    - nilnil
    - noctx
    - nolintlint
    - revive
    - testifylint
    - thelper
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
  settings:
    exhaustive:
      default-signifies-exhaustive: true
    gocyclo:
      min-complexity: 13
    thelper:
      # The function that a test hands to a synctest bubble is its body, and no helper.
      test: {begin: false}
    nolintlint:
      require-explanation: true
      require-specific: true
    depguard:
      rules:
        domain:
          list-mode: strict
          files: ["**/domain/**", "!$test"]
          allow:
            - $gostd
            - github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain
        ports:
          list-mode: strict
          files: ["**/ports/*.go"]
          allow:
            - $gostd
            - github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain
        use-cases:
          list-mode: strict
          files: ["**/app/**", "!**/app/wiring/**", "!**/app/config/**", "!$test"]
          allow:
            - $gostd
            - github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app
            - github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain
            - github.com/karpenterproviderupcloud/karpenter-provider-upcloud/ports
        fx:
          files: ["$all", "!**/app/wiring/**"]
          deny:
            - {pkg: go.uber.org/fx, desc: only app/wiring knows how things are wired}
        wiring:
          files: ["$all", "!**/cmd/**", "!$test"]
          deny:
            - {pkg: github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/wiring, desc: only main starts the wiring}
        generated-client:
          files: ["$all", "!**/adapters/upcloud/*.go"]
          deny:
            - {pkg: github.com/karpenterproviderupcloud/karpenter-provider-upcloud/openapi/upcloudapi, desc: only adapters/upcloud uses the generated client}
        simulators:
          files: ["**/upcloudtest/**", "**/e2e/internal/guest/**", "**/e2e/internal/kubelet/**", "**/e2e/internal/uks/**", "!$test"]
          deny:
            - {pkg: github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain, desc: a simulator shares no logic with what it tests}
            - {pkg: github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app, desc: a simulator shares no logic with what it tests}
            - {pkg: github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cloudinit, desc: a simulator shares no logic with what it tests}
  exclusions:
    generated: strict
    rules:
      # The sandbox and the tests exist to run programs and open files that they name themselves.
      - path: (^e2e/|_test\.go$)
        linters: [gosec]
        text: G(101|204|304|404|70\d)
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/karpenterproviderupcloud/karpenter-provider-upcloud]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
