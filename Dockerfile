# One static binary and nothing else. It is built for the builder's own architecture, amd64 or arm64.
ARG BUILDER=rust:1.95-bookworm

FROM ${BUILDER} AS build
WORKDIR /src
COPY . .
RUN cargo build --release --locked --no-default-features --bin nodeprobe-agent --config .cargo/static.toml \
 && cp "target/$(rustc --print host-tuple)/release/nodeprobe-agent" /nodeprobe

FROM scratch
LABEL org.opencontainers.image.title=nodeprobe org.opencontainers.image.licenses=Apache-2.0
COPY LICENSE /LICENSE
COPY --from=build /nodeprobe /usr/bin/nodeprobe
ENV PATH=/usr/bin
# AWS-LC aborts when arm64's RNDR instruction keeps failing, as it does on some hosts. This masks it.
ENV OPENSSL_armcap=~0x20000
# glibc would raise this after the first large report, and leave later ones as holes in its heap.
ENV MALLOC_MMAP_THRESHOLD_=65536
# Numeric, so that the kubelet can verify runAsNonRoot, for `kubectl debug` too.
USER 65532:65532
EXPOSE 9779
ENTRYPOINT ["/usr/bin/nodeprobe"]
CMD ["agent"]
