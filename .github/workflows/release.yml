# Builds everything that is shipped and keeps it as the run's artifacts. It publishes nothing.
name: Release

on:
  push:
    tags: ['v*']
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { arch: x86_64, runner: ubuntu-24.04, target: x86_64-unknown-linux-gnu }
          - { arch: arm64, runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-gnu }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
        with: { persist-credentials: false }
      - uses: actions/setup-node@v4
        with: { node-version: 22 }
      - uses: actions/setup-python@v5
        with: { python-version: '3.12' }
      - name: Install Rust
        run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95

      - name: Build the zip, the npm tarball and the wheel
        run: scripts/package --arch ${{ matrix.arch }}

      # Through cargo-lambda too, which reuses the compiled SDKs and links against the same old glibc.
      - name: Build the command line
        run: |
          PATH=${XDG_CACHE_HOME:-$HOME/.cache}/eks-teardown/python/bin:$PATH \
            cargo lambda build --release --locked -p eks-teardown --bin eks-teardown \
            --target ${{ matrix.target }} --lambda-dir "$RUNNER_TEMP"
          install "$RUNNER_TEMP/eks-teardown/bootstrap" dist/eks-teardown
          dist/eks-teardown --version
          tar -czf dist/eks-teardown-linux-${{ matrix.arch }}.tar.gz LICENSE -C dist eks-teardown
          rm dist/eks-teardown

      - name: Drive the zip through a stack's creation and deletion
        run: scripts/ministack-check dist/eks-teardown-lambda-${{ matrix.arch }}.zip

      - name: Gather
        run: cp cdk/dist/js/* cdk/dist/python/* dist/ && cd dist && sha256sum -- * > SHA256SUMS
      - uses: actions/upload-artifact@v4
        with:
          name: eks-teardown-${{ matrix.arch }}
          path: dist/
          if-no-files-found: error
