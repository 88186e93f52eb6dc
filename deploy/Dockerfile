# Build from the repository's root: docker build -f deploy/Dockerfile -t rating-worker .
FROM python:3.11-slim
WORKDIR /src
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY schemas schemas
COPY worker worker
RUN pip install --no-cache-dir -c constraints.txt ".[postgresql,web]"
# Without --database, the realm's SQLite file goes here. A volume mounted here takes this owner.
RUN install -d -o 10001 -g 10001 /data
WORKDIR /data
USER 10001:10001
VOLUME /data
ENV PYTHONUNBUFFERED=1 XDG_DATA_HOME=/data
ENTRYPOINT ["rating-worker"]
CMD ["run"]
