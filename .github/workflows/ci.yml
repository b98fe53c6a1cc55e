name: CI

on:
  pull_request:
  push:
    branches: [main]
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  lint:
    if: github.event_name != 'schedule'
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - &checkout
        uses: actions/checkout@v5
        with:
          persist-credentials: false
      - &go
        uses: actions/setup-go@v6
        with:
          go-version: "1.26"
          cache-dependency-path: "**/go.sum"
      - &micromamba
        uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: .ci/run lint

  unit:
    if: github.event_name != 'schedule'
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - *checkout
      - *go
      - run: .ci/run unit

  apiserver:
    if: github.event_name == 'push' || github.event_name == 'workflow_dispatch'
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - *checkout
      - *go
      - *micromamba
      - name: Let the tests listen on port 443
        run: sudo sysctl net.ipv4.ip_unprivileged_port_start=443
      - run: .ci/run apiserver bench

  kubelet:
    if: github.event_name == 'schedule' || github.event_name == 'workflow_dispatch'
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - *checkout
      - *go
      - *micromamba
      - name: Install the keys that verify the guest's Debian packages
        run: sudo apt-get update -q && sudo apt-get install -qy debian-archive-keyring
      - run: sudo env "PATH=$PATH" .ci/run kubelet
