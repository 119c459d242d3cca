# On a tag vX.Y.Z, publishes the image, the chart, the archives and a krew manifest under this
# repository's owner. The scripts in release/ do the work.
name: release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  test:
    uses: ./.github/workflows/test.yaml

  dependencies:
    uses: ./.github/workflows/dependencies.yaml

  names:
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    outputs:
      version: ${{ steps.names.outputs.version }}
      registry: ${{ steps.names.outputs.registry }}
    steps:
      - uses: actions/checkout@v5
        with: {persist-credentials: false}
      - id: names
        run: |
          version=$(release/version)
          [[ $GITHUB_REF_NAME == "v$version" ]] || { echo "Cargo.toml is at $version"; exit 1; }
          echo "version=$version" >>"$GITHUB_OUTPUT"
          echo "registry=ghcr.io/${GITHUB_REPOSITORY_OWNER,,}" >>"$GITHUB_OUTPUT"

  binary:
    needs: names
    strategy:
      matrix:
        include:
          - {platform: linux-amd64, target: x86_64-unknown-linux-gnu, runner: ubuntu-24.04, container: "rust:1.95-bookworm"}
          - {platform: linux-arm64, target: aarch64-unknown-linux-gnu, runner: ubuntu-24.04-arm, container: "rust:1.95-bookworm"}
          - {platform: darwin-amd64, target: x86_64-apple-darwin, runner: macos-15}
          - {platform: darwin-arm64, target: aarch64-apple-darwin, runner: macos-15}
    runs-on: ${{ matrix.runner }}
    # Built on the runner itself, the command would need a newer glibc than docs/setup.md says.
    container: ${{ matrix.container }}
    timeout-minutes: 45
    env:
      TARGET: ${{ matrix.target }}
      PLATFORM: ${{ matrix.platform }}
      IMAGE: ${{ needs.names.outputs.registry }}/nodeprobe
    steps:
      - uses: actions/checkout@v5
        with: {persist-credentials: false}
      - run: rustup toolchain install 1.95 --profile minimal --target "$TARGET" && rustup default 1.95
      - run: release/binary "$TARGET" "$IMAGE" "$PLATFORM"
      - uses: actions/upload-artifact@v7
        with:
          name: ${{ matrix.platform }}
          path: ${{ matrix.platform }}

  image:
    needs: [test, dependencies, names]
    strategy:
      matrix:
        include:
          - {arch: amd64, runner: ubuntu-24.04}
          - {arch: arm64, runner: ubuntu-24.04-arm}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 45
    permissions:
      contents: read
      packages: write
    env:
      ARCH: ${{ matrix.arch }}
      IMAGE: ${{ needs.names.outputs.registry }}/nodeprobe:${{ needs.names.outputs.version }}
    steps:
      - uses: actions/checkout@v5
        with: {persist-credentials: false}
      - uses: docker/login-action@v4
        with:
          registry: ghcr.io
          username: ${{ github.actor }}
          password: ${{ github.token }}
      - run: release/image "$IMAGE-$ARCH" --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY"

  publish:
    needs: [binary, image, names]
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      artifact-metadata: write
      attestations: write
      contents: write
      id-token: write
      packages: write
    env:
      VERSION: ${{ needs.names.outputs.version }}
      REGISTRY: ${{ needs.names.outputs.registry }}
      IMAGE: ${{ needs.names.outputs.registry }}/nodeprobe
      REPOSITORY: ${{ github.server_url }}/${{ github.repository }}
    steps:
      - uses: actions/checkout@v5
        with: {persist-credentials: false}
      - uses: actions/download-artifact@v8
        with: {path: binaries, merge-multiple: true}
      - uses: azure/setup-helm@v5
      - uses: docker/login-action@v4
        with:
          registry: ghcr.io
          username: ${{ github.actor }}
          password: ${{ github.token }}
      - name: One image for both architectures
        id: image
        run: |
          docker buildx imagetools create --tag "$IMAGE:$VERSION" "$IMAGE:$VERSION"-{amd64,arm64}
          digest=$(docker buildx imagetools inspect "$IMAGE:$VERSION" --format '{{json .Manifest}}' | jq -r .digest)
          echo "digest=$digest" >>"$GITHUB_OUTPUT"
      - name: Archives and their krew manifest
        run: |
          for platform in {linux,darwin}-{amd64,arm64}; do
            release/archive "binaries/$platform" "$platform" dist
          done
          release/krew "$REPOSITORY" dist
      - name: Chart
        run: |
          release/chart "$IMAGE" "$REPOSITORY" dist
          helm push "dist/nodeprobe-$VERSION.tgz" "oci://$REGISTRY/charts"
      # A scanner finds nothing inside a static binary, so the lock file is the source.
      - uses: anchore/sbom-action@v0
        with:
          file: Cargo.lock
          output-file: dist/nodeprobe.spdx.json
          upload-artifact: false
          upload-release-assets: false
      - run: release/checksums dist
      # Without `sbom-path`, it attests provenance. Most plans have no attestations for a private repository.
      - uses: actions/attest@v4
        if: github.event.repository.visibility == 'public'
        with:
          subject-name: ${{ env.IMAGE }}
          subject-digest: ${{ steps.image.outputs.digest }}
          push-to-registry: true
      - uses: actions/attest@v4
        if: github.event.repository.visibility == 'public'
        with:
          subject-name: ${{ env.IMAGE }}
          subject-digest: ${{ steps.image.outputs.digest }}
          sbom-path: dist/nodeprobe.spdx.json
          push-to-registry: true
      - uses: actions/attest@v4
        if: github.event.repository.visibility == 'public'
        with:
          subject-path: dist/*
      - uses: actions/attest@v4
        if: github.event.repository.visibility == 'public'
        with:
          subject-path: dist/*.tar.gz
          sbom-path: dist/nodeprobe.spdx.json
      - run: gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes dist/*
        env:
          GH_TOKEN: ${{ github.token }}
