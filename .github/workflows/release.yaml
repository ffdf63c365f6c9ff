name: Release

# The image is pushed only if the repository has these:
#   variables  IMAGE_REGISTRY (a host), IMAGE_REPOSITORY (the path on it), REGISTRY_USERNAME
#   secret     REGISTRY_PASSWORD

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+", "v[0-9]+.[0-9]+.[0-9]+-*"]

permissions: {}

jobs:
  release:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    permissions:
      contents: write
    env:
      VERSION: ${{ github.ref_name }}
      IMAGE: karpenter-upcloud:${{ github.ref_name }}
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
          # What is released owes nothing to another run.
          cache: false
      - uses: mamba-org/setup-micromamba@v2
      - run: .ci/run
      - run: make dist VERSION="$VERSION"
      - run: make container-build VERSION="$VERSION" IMAGE="$IMAGE"

      - name: Push the image
        if: vars.IMAGE_REGISTRY != ''
        env:
          REGISTRY: ${{ vars.IMAGE_REGISTRY }}
          REPOSITORY: ${{ vars.IMAGE_REPOSITORY }}
          USERNAME: ${{ vars.REGISTRY_USERNAME }}
          PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
        run: |
          printf '%s' "${PASSWORD:?set the secret REGISTRY_PASSWORD}" |
            bin/tools/buildah login --username "${USERNAME:?set the variable REGISTRY_USERNAME}" --password-stdin "$REGISTRY"
          bin/tools/buildah --storage-driver vfs manifest push --all "$IMAGE" "docker://$REGISTRY/${REPOSITORY:?set the variable IMAGE_REPOSITORY}:$VERSION"

      - name: Publish the archives, charts and checksums
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
          PRERELEASE: ${{ contains(github.ref_name, '-') }}
        run: |
          mapfile -t files < <(find dist -maxdepth 1 -type f | sort)
          gh release create "$VERSION" --verify-tag --generate-notes --prerelease="$PRERELEASE" "${files[@]}"
