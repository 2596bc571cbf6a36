version: "2"

run:
  build-tags: [integration, e2e]

formatters:
  enable: [gofmt, goimports]

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - forbidigo
    - gocritic
    - intrange
    - misspell
    - modernize
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - usestdlibvars
    - wastedassign

  exclusions:
    presets: [std-error-handling, common-false-positives]
    rules:
      # forbidigo holds only the pure packages to its list.
      - {linters: [forbidigo], path-except: ^pkg/(model|ingest|nodetemplate|fit|plan|control)/}
      - {linters: [forbidigo], path: _test\.go$}

  settings:
    nolintlint: {require-explanation: true, require-specific: true}

    gocritic:
      disabled-checks: [appendAssign]

    revive:
      rules:
        - name: context-as-argument
          arguments: [{allowTypesBefore: "*testing.T,testing.TB"}]
        - name: error-naming
        - name: error-return
        - name: indent-error-flow
        - name: package-comments
        - name: receiver-naming
        - name: superfluous-else
        - name: unreachable-code
        - name: var-declaration

    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^time\.(Now|Since|Until|Sleep|After|AfterFunc|Tick|NewTimer|NewTicker)$
          msg: a pure package is told the time
        - pattern: ^v1\.(Now|NowMicro)$
          msg: a pure package is told the time
        - pattern: ^rand\.(N|Int\w*|Uint\w*|\w*Float\d+|Perm|Shuffle)$
          msg: a pure package draws only from a seeded source
        - pattern: ^(fmt\.Print(f|ln)?|print|println)$
          msg: a pure package returns reasons and prints nothing

    depguard:
      rules:
        pure:
          files:
            - "**/pkg/model/**"
            - "**/pkg/ingest/**"
            - "**/pkg/nodetemplate/**"
            - "**/pkg/fit/**"
            - "**/pkg/plan/**"
            - "**/pkg/control/**"
            - "!$test"
          deny:
            - {pkg: "os", desc: &io a pure package does no I/O}
            - {pkg: "net$", desc: *io}
            - {pkg: "net/http", desc: *io}
            - {pkg: "syscall", desc: *io}
            - {pkg: "k8s.io/client-go", desc: *io}
            - {pkg: "github.com/aws", desc: *io}
            - {pkg: "log", desc: &logs a pure package returns reasons and logs nothing}
            - {pkg: "k8s.io/klog", desc: *logs}
            - {pkg: "github.com/prometheus", desc: *logs}
            - {pkg: "crypto/rand", desc: &chance a pure package draws only from a seeded math/rand/v2 source}
            - {pkg: "math/rand$", desc: *chance}
        proxy-and-shared:
          files:
            - "**/cmd/awsproxy/**"
            - "**/pkg/proxy/**"
            - "**/pkg/diagnosis/**"
            - "**/pkg/callerkey/**"
            - "**/pkg/catalog/**"
            - "**/pkg/version/**"
            - "**/test/fakeaws/**"
          deny:
            - {pkg: "k8s.io", desc: &kubernetes the proxy knows nothing of Kubernetes}
            - {pkg: "sigs.k8s.io", desc: *kubernetes}
        core:
          files:
            - "**/cmd/autoscaler/**"
            - "**/pkg/**"
            - "!**/pkg/proxy/**"
            - "!$test"
          deny:
            - {pkg: "github.com/outrigger-autoscaler/outrigger/pkg/proxy", desc: the core reaches the proxy only over HTTP}
            - {pkg: "github.com/aws/aws-sdk-go-v2/config", desc: &credentials only the proxy holds AWS credentials}
            - {pkg: "github.com/aws/aws-sdk-go-v2/credentials/", desc: *credentials}
            - {pkg: "github.com/aws/aws-sdk-go-v2/feature/ec2/imds", desc: *credentials}
            - {pkg: "github.com/aws/aws-sdk-go-v2/service/sts", desc: *credentials}
            - {pkg: "github.com/aws/aws-sdk-go-v2/service/sso", desc: *credentials}
        shipped:
          files: ["**/cmd/**", "**/pkg/**", "!$test"]
          deny:
            - {pkg: "github.com/outrigger-autoscaler/outrigger/test", desc: test code is not shipped}
            - {pkg: "k8s.io/client-go/informers", desc: &heavy it links every API group and costs resident memory}
            - {pkg: "k8s.io/client-go/kubernetes$", desc: *heavy}
            - {pkg: "k8s.io/client-go/tools/leaderelection", desc: *heavy}
            - {pkg: "k8s.io/client-go/tools/record", desc: *heavy}

        # Data flows one way: each package may import only those before it.
        shared:
          list-mode: lax
          files: ["**/pkg/diagnosis/**", "**/pkg/callerkey/**", "**/pkg/catalog/**", "**/pkg/version/**", "!$test"]
          allow:
            - &diagnosis github.com/outrigger-autoscaler/outrigger/pkg/diagnosis
            - &callerkey github.com/outrigger-autoscaler/outrigger/pkg/callerkey
            - &catalog github.com/outrigger-autoscaler/outrigger/pkg/catalog
            - &version github.com/outrigger-autoscaler/outrigger/pkg/version
          deny: &later
            - {pkg: github.com/outrigger-autoscaler/outrigger/pkg, desc: see the package order in docs/architecture.md}
        identity:
          list-mode: lax
          files: ["**/pkg/proxy/identity/**", "!$test"]
          allow: [*diagnosis, *callerkey, *catalog, *version,
            &identity github.com/outrigger-autoscaler/outrigger/pkg/proxy/identity]
          deny: *later
        lookup:
          list-mode: lax
          files: ["**/pkg/proxy/lookup/**", "!$test"]
          allow: [*diagnosis, *callerkey, *catalog, *version, *identity,
            &lookup github.com/outrigger-autoscaler/outrigger/pkg/proxy/lookup]
          deny: *later
        proxy:
          list-mode: lax
          files: ["**/cmd/awsproxy/**", "**/pkg/proxy/**", "!$test"]
          allow: [*diagnosis, *callerkey, *catalog, *version,
            github.com/outrigger-autoscaler/outrigger/pkg/proxy]
          deny: *later
        model:
          list-mode: lax
          files: ["**/pkg/model/**", "!$test"]
          allow: [*diagnosis, *callerkey, *catalog, *version,
            &model github.com/outrigger-autoscaler/outrigger/pkg/model]
          deny: *later
        ingest:
          list-mode: lax
          files: ["**/pkg/ingest/**", "!$test"]
          allow: [*diagnosis, *callerkey, *catalog, *version, *model,
            &ingest github.com/outrigger-autoscaler/outrigger/pkg/ingest]
          deny: *later
        nodetemplate:
          list-mode: lax
          files: ["**/pkg/nodetemplate/**", "!$test"]
          allow: [*diagnosis, *callerkey, *catalog, *version, *model, *ingest,
            &nodetemplate github.com/outrigger-autoscaler/outrigger/pkg/nodetemplate]
          deny: *later
        fit:
          list-mode: lax
          files: ["**/pkg/fit/**", "!$test"]
          allow: [*diagnosis, *callerkey, *catalog, *version, *model, *ingest, *nodetemplate,
            &fit github.com/outrigger-autoscaler/outrigger/pkg/fit]
          deny: *later
        plan:
          list-mode: lax
          files: ["**/pkg/plan/**", "!$test"]
          allow: [*diagnosis, *callerkey, *catalog, *version, *model, *ingest, *nodetemplate, *fit,
            &plan github.com/outrigger-autoscaler/outrigger/pkg/plan]
          deny: *later
        control:
          list-mode: lax
          files: ["**/pkg/control/**", "!$test"]
          allow: [*diagnosis, *callerkey, *catalog, *version, *model, *ingest, *nodetemplate, *fit, *plan,
            &control github.com/outrigger-autoscaler/outrigger/pkg/control]
          deny: *later
        adapters:
          list-mode: lax
          files: ["**/pkg/kube/**", "**/pkg/asg/**", "!$test"]
          allow: [*diagnosis, *callerkey, *catalog, *version, *model, *ingest, *nodetemplate, *fit, *plan, *control,
            &kube github.com/outrigger-autoscaler/outrigger/pkg/kube, &asg github.com/outrigger-autoscaler/outrigger/pkg/asg]
          deny: *later
