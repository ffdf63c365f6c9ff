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
    - forbidigo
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
    forbidigo:
      analyze-types: true
      forbid:
        - {pattern: ^context\.WithValue$, msg: core.View is the one switch in the context}
        - {pattern: ^interceptor\.NewClient$, msg: a client that changes what core sees belongs in package core}
        - pattern: \.(NewController|NewQueue|NewMethods|NewCluster|NewScheduler|SimulateScheduling|GetCandidates\w*)$
          pkg: ^sigs\.k8s\.io/karpenter/pkg/controllers
          msg: core.Stack builds and calls these
    gocritic:
      enabled-checks: [initClause, ruleguard, sloppyReassign]
      settings:
        ruleguard:
          failOn: all
          rules: ${base-path}/e2e/internal/lintrules/rules.go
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
          files: ["**/app/**", "!**/app/wiring/**", "!$test"]
          allow:
            - $gostd
            - golang.org/x/sync/semaphore
            - k8s.io/apimachinery/pkg/util/cache
            - github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app
            - github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain
            - github.com/karpenterproviderupcloud/karpenter-provider-upcloud/ports
        # Imports point from the command line and core's adapter towards the Kubernetes adapter, and never back.
        kubernetes-adapters:
          files: ["**/adapters/kube/**", "**/adapters/internal/**", "**/adapters/bootstrap/**", "!$test"]
          deny:
            - {pkg: github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter, desc: core's adapter imports the Kubernetes adapters}
            - {pkg: github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud, desc: controllers reach UpCloud through use cases and ports}
        core-adapter:
          files: ["**/adapters/karpenter/**", "**/adapters/controllers/**", "!**/coretest/**", "!$test"]
          deny:
            - {pkg: github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud, desc: core's adapter reaches UpCloud through use cases and ports}
        # The other packages may use core's types, and get its controllers and options from package core.
        core-internals:
          list-mode: lax
          files: ["**/adapters/**", "**/app/**", "**/cmd/**", "!**/adapters/karpenter/core/**", "!**/coretest/**", "!**/e2e/**", "!$test"]
          allow:
            - sigs.k8s.io/karpenter/pkg/controllers/disruption$
            - sigs.k8s.io/karpenter/pkg/controllers/nodeclaim/disruption$
            - sigs.k8s.io/karpenter/pkg/controllers/nodeclaim/lifecycle$
            - sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling$
            - sigs.k8s.io/karpenter/pkg/controllers/state$
          deny:
            - {pkg: sigs.k8s.io/karpenter/pkg/controllers, desc: only adapters/karpenter/core builds or calls core's controllers}
            - {pkg: sigs.k8s.io/karpenter/pkg/operator, desc: only adapters/karpenter/core uses core's operator and options}
            - {pkg: sigs.k8s.io/karpenter/pkg/state, desc: only adapters/karpenter/core builds core's state}
        adapters-without-kubernetes:
          files: ["**/adapters/upcloud/**", "**/adapters/cloudinit/**", "**/adapters/telemetry/**", "**/adapters/samplecatalog/**", "!$test"]
          deny:
            - {pkg: github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app, desc: these adapters only implement ports}
            - {pkg: github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube, desc: these adapters only implement ports}
            - {pkg: sigs.k8s.io/karpenter, desc: these adapters only implement ports}
            - {pkg: sigs.k8s.io/controller-runtime, desc: these adapters only implement ports}
        command-line:
          files: ["$all", "!**/cmd/**", "!**/adapters/cli/**"]
          deny:
            - {pkg: github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli, desc: only main runs the command line}
        command-dependencies:
          files: ["**/adapters/cli/internal/**", "!**/adapters/cli/internal/dependencies/**", "!$test"]
          deny:
            - {pkg: github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli/internal/dependencies, desc: a command is given its dependencies}
            - {pkg: github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/telemetry, desc: only package dependencies builds clients and use cases}
            - {pkg: github.com/spf13/cobra, desc: flags and output belong in adapters/cli}
        test-support:
          files: ["$all", "!$test", "!**/e2e/**", "!**/internal/testenv/**", "!**/*test/**"]
          deny:
            - {pkg: github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal, desc: the top-level internal folder is test support}
            - {pkg: github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud/upcloudtest, desc: the simulated API is test support}
            - {pkg: github.com/karpenterproviderupcloud/karpenter-provider-upcloud/ports/mocks, desc: mocks are test support}
        fx:
          files: ["$all", "!**/app/wiring/**"]
          deny:
            - {pkg: go.uber.org/fx, desc: only app/wiring knows how things are wired}
        wiring:
          files: ["$all", "!**/cmd/**", "!**/e2e/simulator/internal/cluster/**", "!$test"]
          deny:
            - {pkg: github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/wiring, desc: only main and the simulator start the wiring}
        generated-client:
          files: ["$all", "!**/adapters/upcloud/*.go"]
          deny:
            - {pkg: github.com/karpenterproviderupcloud/karpenter-provider-upcloud/openapi/upcloudapi, desc: only adapters/upcloud uses the generated client}
        simulators:
          list-mode: lax
          allow:
            - github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/wiring
          files: ["**/upcloudtest/**", "**/e2e/internal/guest/**", "**/e2e/internal/kubelet/**", "**/e2e/internal/uks/**", "**/e2e/internal/audit/**", "**/e2e/simulator/internal/**", "!$test"]
          deny:
            - {pkg: github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain, desc: a simulator shares no logic with what it tests}
            - {pkg: github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app, desc: a simulator shares no logic with what it tests}
            - {pkg: github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cloudinit, desc: a simulator shares no logic with what it tests}
  exclusions:
    generated: strict
    rules:
      - path: (^adapters/(karpenter/core|telemetry/|upcloud/)|^e2e/|^internal/|_test\.go$)
        linters: [forbidigo]
      # A comment on one of these would only repeat its name.
      - linters: [revive]
        text: exported (function New\w*|type Controller|method Controller\.(Register|Reconcile)) should have comment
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
