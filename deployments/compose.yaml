# Prefect, MLflow, an object store and a worker that audits team.toml daily. docs/team.md has the steps.
# Each port asks for a password. None has TLS, so they are published to this host alone.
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
  PREFECT_API_AUTH_STRING: &prefect-login admin:${PREFECT_PASSWORD:?Choose a password for Prefect.}
  PREFECT_UI_URL: http://127.0.0.1:4200
  MLFLOW_TRACKING_URI: http://mlflow:5000
  MLFLOW_TRACKING_USERNAME: admin
  MLFLOW_TRACKING_PASSWORD: &mlflow-password ${MLFLOW_PASSWORD:?Choose a password for MLflow, of 12 characters or more.}
  AWS_ENDPOINT_URL: http://s3:8333

x-patience: &patience
  interval: 15s
  start_period: 3m

services:
  prefect:
    <<: *cstg
    command: prefect server start --host 0.0.0.0 --port 4200
    environment:
      PREFECT_SERVER_API_AUTH_STRING: *prefect-login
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
      --app-name basic-auth --backend-store-uri sqlite:///mlflow.db --artifacts-destination artifacts
    environment:
      MLFLOW_AUTH_ADMIN_USERNAME: admin
      MLFLOW_AUTH_ADMIN_PASSWORD: *mlflow-password
      MLFLOW_FLASK_SERVER_SECRET_KEY: *mlflow-password
      MLFLOW_SERVER_ENABLE_JOB_EXECUTION: "false"
    ports: ["127.0.0.1:5000:5000"]
    volumes: ["mlflow:/home/cstg"]
    healthcheck:
      <<: *patience
      test: python -c "import urllib.request as web; web.urlopen('http://127.0.0.1:5000/health')"

  store:
    image: chrislusf/seaweedfs:4.18
    restart: unless-stopped
    # Only its S3 API asks for the password, and wherever that listens, a gRPC port that does not listens too.
    # So it has no network, and the next service passes S3 on through a socket in its volume.
    network_mode: none
    command: >-
      server -dir=/data -ip=127.0.0.1 -master.telemetry=false -master.volumeSizeLimitMB=1024 -volume.max=0
      -s3 -s3.localSocket=/data/s3.sock -s3.port.iceberg=0
    environment: *keys
    volumes: ["store:/data"]

  s3:
    <<: *cstg
    user: root  # the socket belongs to the store's user
    command: socat TCP-LISTEN:8333,fork,reuseaddr,backlog=128 UNIX-CONNECT:/data/s3.sock
    ports: ["127.0.0.1:8333:8333"]
    volumes: ["store:/data:ro"]
    depends_on: [store]

  bucket:
    <<: *cstg
    restart: on-failure
    command: python -c "import s3fs; s3fs.S3FileSystem().makedirs('cstg', exist_ok=True)"
    environment:
      <<: [*keys, *addresses]
    depends_on: [s3]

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
