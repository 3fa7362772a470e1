FROM python:3.13-slim

ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_ROOT_USER_ACTION=ignore
# For knowledge bases that are read from a repository, also over SSH.
RUN apt-get update && apt-get install --yes --no-install-recommends git openssh-client \
    && rm -r /var/lib/apt/lists
# For MCP servers that are started with uvx.
RUN pip install "uv>=0.13,<0.14"
WORKDIR /src
COPY requirements.lock ./
RUN pip install --require-hashes --requirement requirements.lock
COPY . ./
RUN pip install --no-deps .

RUN useradd --create-home --uid 1000 botworker
RUN install --directory --owner botworker --group botworker --mode 700 /data
USER 1000
WORKDIR /data
# A published port reaches nothing that listens on the container's loopback.
ENV BOTWORKER_HOME=/data BOTWORKER_WEB_HOST=0.0.0.0 BOTWORKER_FLOWER_HOST=0.0.0.0 PYTHONUNBUFFERED=1
VOLUME /data
EXPOSE 8080 5555
CMD ["botworker", "up"]
