# On a tag vX.Y.Z, publishes the image, the chart and the binaries under this repository's owner.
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
          version=${GITHUB_REF_NAME#v}
          grep -qxF "version = \"$version\"" Cargo.toml || { echo "Cargo.toml is not at $version"; exit 1; }
          echo "version=$version" >>"$GITHUB_OUTPUT"
          echo "registry=ghcr.io/${GITHUB_REPOSITORY_OWNER,,}" >>"$GITHUB_OUTPUT"

  build:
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
      IMAGE: ${{ needs.names.outputs.registry }}/nodeprobe:${{ needs.names.outputs.version }}-${{ matrix.arch }}
      ARCHIVE: nodeprobe-${{ needs.names.outputs.version }}-linux-${{ matrix.arch }}.tar.gz
      # The image that `sweep` and `pod` run without `--image`.
      NODEPROBE_RELEASE_IMAGE: ${{ needs.names.outputs.registry }}/nodeprobe:${{ needs.names.outputs.version }}
    steps:
      - uses: actions/checkout@v5
        with: {persist-credentials: false}
      - uses: docker/login-action@v4
        with:
          registry: ghcr.io
          username: ${{ github.actor }}
          password: ${{ github.token }}
      - name: Image
        run: |
          docker build --tag "$IMAGE" --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" .
          docker push "$IMAGE"
      - name: Binary, which unlike the image's has `demo`
        run: |
          rustup toolchain install 1.95 --profile minimal && rustup default 1.95
          target=$(rustc --print host-tuple)
          RUSTFLAGS='-C target-feature=+crt-static' cargo build --release --locked --target "$target"
          tar -czf "$ARCHIVE" LICENSE -C "target/$target/release" nodeprobe
      - uses: actions/upload-artifact@v7
        with:
          name: ${{ matrix.arch }}
          path: ${{ env.ARCHIVE }}

  # For `fleet`, `sweep` and `pod` as a kubectl plugin. No test runs on macOS, so the archives say
  # "untested", and a failure here does not hold up the release.
  macos:
    needs: [test, names]
    strategy:
      fail-fast: false
      matrix:
        include:
          - {arch: amd64, target: x86_64-apple-darwin}
          - {arch: arm64, target: aarch64-apple-darwin}
    runs-on: macos-15
    continue-on-error: true
    timeout-minutes: 45
    env:
      TARGET: ${{ matrix.target }}
      ARCHIVE: nodeprobe-${{ needs.names.outputs.version }}-darwin-${{ matrix.arch }}-untested.tar.gz
      NODEPROBE_RELEASE_IMAGE: ${{ needs.names.outputs.registry }}/nodeprobe:${{ needs.names.outputs.version }}
    steps:
      - uses: actions/checkout@v5
        with: {persist-credentials: false}
      - name: Binary, without `demo`, which needs Linux
        run: |
          rustup toolchain install 1.95 --profile minimal --target "$TARGET" && rustup default 1.95
          cargo build --release --locked --no-default-features --target "$TARGET"
          tar -czf "$ARCHIVE" LICENSE -C "target/$TARGET/release" nodeprobe
      - uses: actions/upload-artifact@v7
        with:
          name: darwin-${{ matrix.arch }}
          path: ${{ env.ARCHIVE }}

  publish:
    needs: [build, macos, names]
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
    steps:
      - uses: actions/checkout@v5
        with: {persist-credentials: false}
      - uses: actions/download-artifact@v8
        with: {path: dist, merge-multiple: true}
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
      - name: Chart, with that image and this tag's runbook as its defaults
        run: |
          runbook=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/blob/$GITHUB_REF_NAME/docs/findings.md
          sed -i -e "s|^  repository: \"\"|  repository: $IMAGE|" -e "s|^  runbookURL: \"\"|  runbookURL: $runbook|" \
            manifests/helm/nodeprobe/values.yaml
          helm package manifests/helm/nodeprobe --destination dist
          helm push "dist/nodeprobe-$VERSION.tgz" "oci://$REGISTRY/charts"
      # A scanner finds nothing inside a static binary, so the lock file is the source.
      - uses: anchore/sbom-action@v0
        with:
          file: Cargo.lock
          output-file: dist/nodeprobe.spdx.json
          upload-artifact: false
          upload-release-assets: false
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
