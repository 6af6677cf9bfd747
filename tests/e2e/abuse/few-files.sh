#!/usr/bin/env bash
# Runs $PRODUCT with the soft limit on open files that containerd 2 gives a container.
ulimit -S -n 1024 && exec "$PRODUCT" "$@"
