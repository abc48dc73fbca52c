# Three deployments for a team's Prefect server. Change the paths, which are those on the workers, and then:
#
#   prefect work-pool create cstg-cpu --type process
#   prefect work-pool create cstg-gpu --type process
#   prefect --no-prompt deploy --prefect-file deployments/prefect.yaml --all
#   prefect worker start --pool cstg-cpu
#
# A worker's environment needs cstg installed, and may set MLFLOW_TRACKING_URI and CSTG_HOME.
# docs/workers-and-ci.md has the rest.
name: cstg

# The flows are imported from the installed package, so there is no code to fetch.
pull: []

deployments:
  - name: scheduled
    description: Audit the source whenever it has changed, and compare with the audit before.
    entrypoint: cstg.flows.watch:watch
    parameters:
      config: /srv/cstg/audit.toml
    schedules:
      - cron: "0 6 * * *"
        timezone: UTC
    work_pool:
      name: cstg-cpu

  - name: ci
    description: One audit, started by `cstg trigger cstg-audit/ci`, which gives the settings.
    entrypoint: cstg.flows.audit:audit
    work_pool:
      name: cstg-cpu

  - name: gpu
    description: One audit on a worker's GPU, started by `cstg trigger cstg-audit/gpu`.
    entrypoint: cstg.flows.audit:audit
    parameters:
      settings:
        device: cuda
    work_pool:
      name: cstg-gpu
