# Add to .gitlab-ci.yml; it checks what your pipeplan.json lists.
# Set PIPEPLAN_REPOSITORY to the address of your copy of pipeplan.
schedules:
  image: gcc:16
  before_script:
    - apt-get update && apt-get install --yes pipx
    - PIPX_BIN_DIR=/usr/local/bin pipx install cmake
    - git clone --depth 1 "$PIPEPLAN_REPOSITORY" /opt/pipeplan
  script:
    - /opt/pipeplan/scripts/pipeplan check --strict --format junit >pipeplan.xml || true
    - /opt/pipeplan/scripts/pipeplan check --format gitlab >pipeplan-quality.json || true
    - /opt/pipeplan/scripts/pipeplan check --strict
  artifacts:
    when: always
    reports:
      junit: pipeplan.xml
      codequality: pipeplan-quality.json
