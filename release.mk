# Images, release files, the chart's checks and the end-to-end suite.

# The chart names the release: its appVersion is the image tag that it installs.
RELEASE := $(shell sed -n 's/^appVersion: //p' charts/outrigger/Chart.yaml)
TAG       ?= $(RELEASE)
ARCHES    ?= amd64 arm64
PLATFORMS ?= linux_amd64 linux_arm64 darwin_amd64 darwin_arm64
DIST      ?= dist

LOCAL_REGISTRY  := localhost/outrigger
IMAGE_PLATFORMS := $(addprefix linux_,$(ARCHES))
CACHE           := $(CURDIR)/.cache
PACK             = $(CACHE)/release $(1) -version $(RELEASE) -tag $(TAG) -binaries $(CACHE)/programs

# With micromamba the tools are conda-forge's, in .cache/tools; without, the ones on PATH.
export PATH := $(subst $(eval) ,:,$(foreach tool,helm kubectl moto_server kubelet prometheus,$(CACHE)/tools/$(tool)/bin)):$(PATH)
conda.helm        := kubernetes-helm
conda.kubectl     := kubernetes-client=1.34
conda.moto_server := moto=5.1 flask flask-cors
conda.kubelet     := kubernetes-node=1.34
conda.prometheus  := prometheus

need-%:
	@if [ ! -x $(CACHE)/tools/$*/bin/$* ] && command -v micromamba >/dev/null; then \
	  micromamba create -y -q -p $(CACHE)/tools/$* --override-channels -c conda-forge $(conda.$*); fi
	@command -v $* >/dev/null || { echo "$* is missing: install it, or install micromamba and make will fetch it" >&2; exit 1; }

# Without the VCS stamp, a checkout and a source archive give the same bytes.
programs-%:
	GOOS=$(word 1,$(subst _, ,$*)) GOARCH=$(word 2,$(subst _, ,$*)) \
	  go build -buildvcs=false -ldflags '$(patsubst %=$(VERSION),%=$(RELEASE),$(LDFLAGS))' -o $(CACHE)/programs/$*/ ./cmd/...

.PHONY: packer image release release-test chart-lint chart-test e2e-images e2e e2e-kubelet e2e-kind

packer:
	go -C tools/release build -o $(CACHE)/release .

image: packer $(addprefix programs-,$(IMAGE_PLATFORMS)) ## Push the images to REGISTRY or, without it, write tarballs to dist
	$(call PACK,$(if $(REGISTRY),push,save)) -registry '$(or $(REGISTRY),$(LOCAL_REGISTRY))' -platforms '$(IMAGE_PLATFORMS)' -out $(DIST)

release: need-helm packer $(addprefix programs-,$(PLATFORMS)) ## Write binaries, images, the chart, SBOMs and checksums to dist/release
	rm -rf $(DIST)/release $(CACHE)/chart
	@# Helm packs the files' times, which differ between checkouts.
	cp -R charts/outrigger $(CACHE)/chart
	TZ=UTC find $(CACHE)/chart -exec touch -t 200001010000 {} +
	helm package $(CACHE)/chart --destination "$(DIST)/release"
	$(if $(filter linux_%,$(PLATFORMS)),$(call PACK,save) -registry $(LOCAL_REGISTRY) -platforms '$(filter linux_%,$(PLATFORMS))' -out $(DIST)/release)
	$(call PACK,bundle) -platforms '$(PLATFORMS)' -out $(DIST)/release

release-test:
	go -C tools/release test ./...

chart-lint: need-helm ## Lint the chart
	helm lint --strict charts/outrigger --set "autoDiscovery.clusterName=example"

chart-test: build control-plane need-helm need-kubectl need-prometheus ## Test the chart and the patch, and the alerts and dashboard on a real Prometheus
	go test -tags integration -count=1 ./charts

E2E_ARCH := $(shell go env GOARCH)
E2E_TEST  = E2E_IMAGES=$(CACHE)/e2e go test -tags e2e -count=1 -parallel 5 -timeout 15m $(E2E_FLAGS)
# The control plane is fetched first, because the suite has no route out.
E2E_LOCAL = plane=$$(go run ./test/controlplane/install) && \
  OUTRIGGER_CONTROL_PLANE=$$plane E2E_SETUP=$(1) $(E2E_TEST) -exec $(CURDIR)/test/e2e/isolate.sh ./test/e2e

e2e-images: TAG = latest
e2e-images: need-helm need-kubectl packer programs-linux_$(E2E_ARCH)
	$(call PACK,save) -registry $(LOCAL_REGISTRY) -platforms linux_$(E2E_ARCH) -out $(CACHE)/e2e

e2e: e2e-images need-moto_server ## Install with Helm and scale, with containers as processes (Linux)
	$(call E2E_LOCAL,process)

e2e-kubelet: e2e-images need-moto_server need-kubelet ## The same on a confined real kubelet (root, containerd, runc, CNI plugins)
	go build -tags e2e -o $(CACHE)/e2e/pause ./test/e2e/kubelet/pause
	$(call E2E_LOCAL,kubelet)

e2e-kind: e2e-images ## The same on kind, with LocalStack or, given E2E_AWS=moto, moto (Docker)
	E2E_SETUP=kind E2E_IMAGES=$(CACHE)/e2e test/e2e/kind.sh env $(E2E_TEST) ./test/e2e
