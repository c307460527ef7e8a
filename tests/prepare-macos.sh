#!/bin/sh
# What the tests need on a Mac and xtask leaves to its owner. The addresses last until a restart.
set -eu
brew install flock
brew install --cask --force firefox@esr ungoogled-chromium

# Each test has loopback addresses of its own, and macOS answers only at those that were added.
sudo sh -c 'for test in $(seq 0 255); do for service in $(seq 1 8); do
    ifconfig lo0 alias "127.1.$test.$service" up
done; done'
