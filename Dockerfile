#   docker build --target cpu --tag cstg:cpu .
#   docker build --target gpu --tag cstg:gpu .
#
# PyTorch's default build brings its own CUDA libraries, so the GPU image needs only the host's driver.
# That build is for CUDA 13: driver 580 or later, and no V100.
FROM python:3.11-slim-bookworm AS base

# The fused training step is compiled on first use, for the processor that runs it. socat is for compose.yaml.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends gcc libc6-dev socat \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 1000 cstg

ENV PIP_CONSTRAINT=/opt/cstg/constraints.txt \
    PIP_NO_CACHE_DIR=1 \
    CSTG_HOME=/home/cstg/.cstg \
    DO_NOT_TRACK=1 \
    PREFECT_SERVER_ANALYTICS_ENABLED=false \
    PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY=false \
    MLFLOW_DISABLE_TELEMETRY=true \
    MLFLOW_MODEL_CATALOG_URI=""
WORKDIR /home/cstg
COPY constraints.txt /opt/cstg/
CMD ["cstg", "--help"]


FROM base AS gpu
RUN pip install torch
COPY . /opt/cstg/
RUN pip install "/opt/cstg[cuda,dask,postgres,s3]"
# GKE mounts the driver there, and tells the loader nothing.
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility \
    LD_LIBRARY_PATH=/usr/local/nvidia/lib64
USER 1000


FROM base AS cpu
RUN pip install --no-deps --index-url https://download.pytorch.org/whl/cpu torch
COPY . /opt/cstg/
RUN pip install "/opt/cstg[dask,postgres,s3]" "mlflow[auth]"
USER 1000
