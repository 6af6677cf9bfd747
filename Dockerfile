# Cross-compiles on the builder's own architecture, so no platform needs emulation:
#   docker buildx build --platform linux/amd64,linux/arm64 --tag IMAGE --push .
FROM --platform=$BUILDPLATFORM rust:1.95-bookworm AS build
ARG TARGETARCH
WORKDIR /src
COPY . .
RUN set -eu; \
    case "$TARGETARCH" in \
      amd64) cpu=x86_64 ;; \
      arm64) cpu=aarch64 ;; \
      *) echo "unsupported architecture '$TARGETARCH': build for linux/amd64 or linux/arm64" >&2; exit 1 ;; \
    esac; \
    target="$cpu-unknown-linux-gnu"; \
    if [ "$TARGETARCH" != "$(dpkg --print-architecture)" ]; then \
      apt-get update; \
      apt-get install -y --no-install-recommends "crossbuild-essential-$TARGETARCH" "libc6-dev-$TARGETARCH-cross"; \
      rustup target add "$target"; \
    fi; \
    cargo rustc --locked --release --target "$target" --bin proxmox-node-webhook \
      -- -C target-feature=+crt-static -C "linker=$cpu-linux-gnu-gcc"; \
    install -D "target/$target/release/proxmox-node-webhook" /out/proxmox-node-webhook; \
    echo 'hosts: files dns' >/out/nsswitch.conf

FROM scratch
LABEL org.opencontainers.image.title="proxmox-node-webhook" \
      org.opencontainers.image.description="Admission webhook and controller for Kubernetes Nodes on Proxmox VE" \
      org.opencontainers.image.licenses="Apache-2.0"
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/nsswitch.conf /etc/
COPY --from=build /out/proxmox-node-webhook /usr/local/bin/
COPY LICENSE /usr/share/licenses/proxmox-node-webhook/
ENV PATH=/usr/local/bin
USER 65532:65532
EXPOSE 9443 9444
ENTRYPOINT ["/usr/local/bin/proxmox-node-webhook"]
