# The image and the release archives. Both hold the same static binaries.

IMAGE ?= karpenter-upcloud:$(VERSION)
PLATFORMS ?= linux/amd64 linux/arm64
DIST ?= dist
CA_ROOTS ?= $(firstword $(wildcard /etc/ssl/certs/ca-certificates.crt /etc/pki/tls/certs/ca-bundle.crt /etc/ssl/cert.pem))
# vfs and chroot need no privileges of the kernel's, and the image has one small layer.
BUILDAH ?= $(TOOLS)/buildah --storage-driver vfs
# Helm wants a semantic version, which a build between tags lacks.
CHART_VERSION := $(or $(shell echo '$(VERSION)' | sed -nE 's/^v?([0-9]+\.[0-9]+\.[0-9]+(-[0-9A-Za-z.-]+)?)$$/\1/p'),0.0.0-dev)
comma := ,

.PHONY: binaries container-context container-build dist

binaries: need-go
	for platform in $(PLATFORMS); do \
		GOWORK=off CGO_ENABLED=0 GOOS=$${platform%/*} GOARCH=$${platform#*/} go build -trimpath -ldflags '-s -w -X main.version=$(VERSION)' \
			-o dist/bin/$$platform/ ./cmd/karpenter-upcloud || exit; \
	done

container-context: binaries ## Prepare dist/image, from which Docker or Podman can build the Containerfile
	@[ -n "$(CA_ROOTS)" ] || { echo "No CA roots were found: set CA_ROOTS to a PEM bundle." >&2; exit 1; }
	rm -rf dist/image && cp -R dist/bin/linux dist/image
	install -m 644 $(CA_ROOTS) dist/image/ca-certificates.crt

container-build: container-context $(filter $(TOOLS)/buildah,$(BUILDAH)) ## Build the image IMAGE for PLATFORMS, with buildah and no registry
	! $(BUILDAH) manifest exists $(IMAGE) 2>/dev/null || $(BUILDAH) manifest rm $(IMAGE)
	$(BUILDAH) build --isolation chroot --platform $(subst $() ,$(comma),$(filter linux/%,$(PLATFORMS))) --manifest $(IMAGE) \
		--build-arg VERSION=$(VERSION) --build-arg REVISION=$$(git rev-parse HEAD 2>/dev/null || echo unknown) -f Containerfile .

dist: binaries $(TOOLS)/helm ## Write the archives, the charts and their checksums to dist/
	mkdir -p $(DIST) && rm -f $(DIST)/karpenter-upcloud*gz $(DIST)/SHA256SUMS
	for platform in $(PLATFORMS); do \
		tar -czf $(DIST)/karpenter-upcloud_$(VERSION)_$${platform%/*}_$${platform#*/}.tar.gz LICENSE README.md -C dist/bin/$$platform karpenter-upcloud || exit; \
	done
	$(TOOLS)/helm package --version $(CHART_VERSION) --app-version $(VERSION) --destination $(DIST) deploy/charts/*
	cd $(DIST) && sha256sum karpenter-upcloud*gz > SHA256SUMS

$(TOOLS)/buildah: deploy/buildah.sh $(TOOLS)/conda/buildah
	install -m 755 $< $@
