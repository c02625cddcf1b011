# One image for the API and the workers.
FROM python:3.11-slim AS build
ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu
ARG EXTRAS=s3
ENV PIP_NO_CACHE_DIR=1
WORKDIR /source
COPY constraints.txt .
RUN python -m venv /opt/lnt && /opt/lnt/bin/pip install --no-deps -c constraints.txt --index-url "$TORCH_INDEX" torch
COPY pyproject.toml README.md ./
COPY lnt lnt
COPY service service
COPY worker worker
COPY migrations migrations
RUN /opt/lnt/bin/pip install -c constraints.txt ".[$EXTRAS]"

FROM python:3.11-slim
# A new volume takes its owner from the folder that it is mounted on.
RUN useradd --uid 10001 --user-group --home-dir /data lnt && install -d -o lnt -g lnt /data
COPY --from=build /opt/lnt /opt/lnt
ENV PATH=/opt/lnt/bin:$PATH LNT_HOME=/data
USER 10001:10001
WORKDIR /data
EXPOSE 8000
CMD ["lnt", "serve", "--host", "0.0.0.0"]
