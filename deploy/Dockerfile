# From the repository's root:
#   docker build -f deploy/Dockerfile -t pullback:0.1.0 .
#   docker build -f deploy/Dockerfile -t pullback:0.1.0-cuda --build-arg DEVICE=cuda .
ARG DEVICE=cpu

FROM debian:12-slim AS tools
WORKDIR /source
COPY scripts/setup scripts/setup
RUN scripts/setup build package

FROM tools AS tools-cpu
ENV PULLBACK_CUDA=off

FROM mambaorg/micromamba:2 AS micromamba

FROM tools AS tools-cuda
COPY --from=micromamba /bin/micromamba /usr/local/bin/
COPY --from=micromamba /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
ENV PULLBACK_CUDA=on
RUN scripts/setup cuda

FROM tools-${DEVICE} AS build
COPY . .
RUN scripts/package --server

# CUDA's runtime is in the program, and the container's runtime brings the driver.
FROM debian:12-slim
RUN --mount=from=build,source=/source/build/packages,target=/packages \
    apt-get update -qq && \
    apt-get install -qq --no-install-recommends /packages/*.deb && \
    rm -rf /var/lib/apt/lists/* && \
    install --directory --owner=10001 --group=10001 /cache /state /results
# GKE mounts the driver there, and tells the loader nothing.
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility LD_LIBRARY_PATH=/usr/local/nvidia/lib64
ENV XDG_CACHE_HOME=/cache CUDA_CACHE_PATH=/cache/cuda
USER 10001:10001
EXPOSE 50051 9090
ENTRYPOINT ["pullback"]
CMD ["--help"]
