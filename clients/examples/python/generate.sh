#!/bin/sh
# Writes the package `relay` beside this file, with type stubs.
set -eu
cd "$(dirname "$0")"
proto=../../../proto
python -m grpc_tools.protoc -I "$proto" "$proto"/relay/v1/*.proto \
    --python_out=. --grpc_python_out=. --mypy_out=quiet:. --mypy_grpc_out=quiet:.
