FROM python:3.12-slim

# git keeps the checkpoints. The mounted project belongs to another user, which git must accept.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends git \
    && rm -rf /var/lib/apt/lists/* \
    && git config --system safe.directory /workspace

COPY . /opt/agentnb
RUN pip install --no-cache-dir "/opt/agentnb[web]" pytest

# Open to any user, since compose.yaml runs as the project's owner.
RUN install -d -m 1777 /data /home/agent /workspace
ENV AGENTNB_HOME=/data HOME=/home/agent
USER 1000:1000
WORKDIR /workspace
ENTRYPOINT ["agentnb"]
