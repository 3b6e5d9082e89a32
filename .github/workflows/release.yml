name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        # The oldest Ubuntu, as what is built there needs its C library or a later one.
        system: [ubuntu-22.04, macos-latest, windows-latest]
    runs-on: ${{ matrix.system }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: rustup update stable --no-self-update
      - run: python -m pip install maturin==1.17.0
      - run: python scripts/release.py
      - uses: actions/upload-artifact@v4
        with:
          name: pointsieve-${{ matrix.system }}
          path: dist/
