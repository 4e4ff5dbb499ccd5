FROM python:3.11-slim-bookworm

# bubblewrap is for the `tests` gate, procps for drain.sh, and wget for KubeRay's own checks.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends bubblewrap procps wget \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 1000 --create-home hintgate

COPY pyproject.toml constraints.txt README.md /src/
COPY configs /src/configs
COPY gates /src/gates
COPY serve_app /src/serve_app
RUN pip install --no-cache-dir --constraint /src/constraints.txt '/src[azure,bedrock,postgres,vertex]' \
    && rm -r /src
COPY k8s/drain.sh /usr/local/bin/drain.sh

USER 1000
WORKDIR /home/hintgate
