# Prefect, MLflow, an object store and a worker that audits team.toml daily. docs/team.md has the steps.
# Prefect and MLflow have no password here, so every port is published to this host alone.
name: cstg

x-cstg: &cstg
  image: cstg:cpu
  pull_policy: never
  init: true
  restart: unless-stopped

x-keys: &keys
  AWS_ACCESS_KEY_ID: cstg
  AWS_SECRET_ACCESS_KEY: ${S3_SECRET:?Choose a password for the object store.}

x-addresses: &addresses
  PREFECT_API_URL: http://prefect:4200/api
  PREFECT_UI_URL: http://127.0.0.1:4200
  MLFLOW_TRACKING_URI: http://mlflow:5000
  AWS_ENDPOINT_URL: http://store:8333

x-patience: &patience
  interval: 15s
  start_period: 3m

services:
  prefect:
    <<: *cstg
    command: prefect server start --host 0.0.0.0 --port 4200
    environment:
      PREFECT_SERVER_UI_API_URL: /api
      PREFECT_SERVER_UI_STATIC_DIRECTORY: ui
      PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT: "false"
      PREFECT_SERVER_DATABASE_TIMEOUT: "60"
      # Any web page could otherwise have a browser on this host start a flow run.
      PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS: http://127.0.0.1:4200
    ports: ["127.0.0.1:4200:4200"]
    volumes: ["prefect:/home/cstg"]
    healthcheck:
      <<: *patience
      test: python -c "import urllib.request as web; web.urlopen('http://127.0.0.1:4200/api/ready')"

  mlflow:
    <<: *cstg
    # MLflow refuses a request under any host name that is not listed. Add the one by which others reach it.
    command: >-
      mlflow server --host 0.0.0.0 --port 5000 --workers 1 --allowed-hosts mlflow:5000,127.0.0.1:5000,localhost:5000
      --backend-store-uri sqlite:///mlflow.db --artifacts-destination artifacts
    environment:
      MLFLOW_SERVER_ENABLE_JOB_EXECUTION: "false"
    ports: ["127.0.0.1:5000:5000"]
    volumes: ["mlflow:/home/cstg"]
    healthcheck:
      <<: *patience
      test: python -c "import urllib.request as web; web.urlopen('http://127.0.0.1:5000/health')"

  store:
    image: chrislusf/seaweedfs:4.18
    restart: unless-stopped
    # Only its S3 port asks for the password, so the others stay inside the container.
    command: >-
      server -dir=/data -ip=127.0.0.1 -master.telemetry=false -master.volumeSizeLimitMB=1024 -volume.max=0
      -s3 -s3.ip.bind=0.0.0.0 -s3.port=8333 -s3.port.iceberg=0
    environment: *keys
    ports: ["127.0.0.1:8333:8333"]
    volumes: ["store:/data"]

  bucket:
    <<: *cstg
    restart: on-failure
    command: python -c "import s3fs; s3fs.S3FileSystem().makedirs('cstg', exist_ok=True)"
    environment:
      <<: [*keys, *addresses]
    depends_on: [store]

  worker:
    <<: *cstg
    command: prefect worker start --pool cstg-cpu --type process --limit 2
    environment:
      <<: [*keys, *addresses]
      PGPASSWORD:
    volumes: ["./team.toml:/srv/cstg/audit.toml:ro"]
    depends_on:
      prefect: {condition: service_healthy}
      mlflow: {condition: service_healthy}

  # It fails, and is started again, until the worker has made its work pool.
  deploy:
    <<: *cstg
    restart: on-failure
    command: prefect --no-prompt deploy --prefect-file /srv/cstg/prefect.yaml --name scheduled --name ci
    environment: *addresses
    volumes: ["./prefect.yaml:/srv/cstg/prefect.yaml:ro"]
    depends_on: [worker]

volumes:
  prefect:
  mlflow:
  store:
