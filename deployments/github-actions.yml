# Copy to .github/workflows/. Keep one of the two jobs.
name: Feature stability

on:
  pull_request:

permissions:
  contents: read

jobs:
  # The audit runs in the job itself, and needs no server.
  here:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Install
        # requirements.txt pins cstg to a wheel or a git commit.
        run: pip install -r requirements.txt
      - name: Audit
        # Exits with 1 if the selection is unstable, and with 2 or 3 if the audit could not be done.
        run: >-
          cstg audit --config audit.toml --direct --min-stability 0.6
          --out audit --junit audit/junit.xml --markdown "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: audit
          path: audit

  # The audit runs on the team's workers, where the data is.
  on-workers:
    runs-on: ubuntu-latest
    timeout-minutes: 70
    permissions:
      contents: read
      pull-requests: write
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Install
        run: pip install -r requirements.txt
      - name: Audit
        env:
          PREFECT_API_URL: ${{ secrets.PREFECT_API_URL }}
          PREFECT_API_AUTH_STRING: ${{ secrets.PREFECT_API_AUTH_STRING }}
        run: >-
          cstg trigger cstg-audit/ci --config /srv/cstg/audit.toml --min-stability 0.6
          --timeout 3600 --junit junit.xml --markdown summary.md
      - name: Comment on the pull request
        if: ${{ !cancelled() && hashFiles('summary.md') != '' }}
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
        run: gh pr comment "$NUMBER" --body-file summary.md --edit-last --create-if-none
