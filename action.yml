name: pipeplan check
description: Finds collisions, hangs and wrong gradients in pipeline schedule files, and annotates the pull request.
inputs:
  config:
    description: The list of files to check. By default `pipeplan.json`; without that, the whole repository is searched.
    default: ""
  paths:
    description: Files and directories to check in place of those listed, one a line.
    default: ""
  arguments:
    description: Further flags of `pipeplan check`, such as `--strict`.
    default: ""
  sarif:
    description: A file to write the findings to as SARIF as well, for code scanning.
    default: ""
runs:
  using: composite
  steps:
    - id: sources
      shell: bash
      run: |
        cd "$GITHUB_ACTION_PATH"
        hash=$({ find CMakeLists.txt cmake include src -type f | sort | xargs cat; uname -m; getconf GNU_LIBC_VERSION; } | git hash-object --stdin)
        echo "hash=$hash" >>"$GITHUB_OUTPUT"
    - id: cache
      uses: actions/cache@v5
      with:
        path: ${{ runner.temp }}/pipeplan-command
        key: pipeplan-${{ runner.os }}-${{ steps.sources.outputs.hash }}
    # The runner's own compiler and CMake may be too old.
    - if: steps.cache.outputs.cache-hit != 'true'
      uses: mamba-org/setup-micromamba@v3
      with:
        environment-name: pipeplan
        create-args: gxx=16 cmake=4.4 make nlohmann_json cli11 fmt zlib
        init-shell: none
    - if: steps.cache.outputs.cache-hit != 'true'
      shell: bash
      run: |
        export CMAKE_PREFIX_PATH=$MAMBA_ROOT_PREFIX/envs/pipeplan
        micromamba run --name pipeplan "$GITHUB_ACTION_PATH/scripts/build"
        install -D "$GITHUB_ACTION_PATH/build/pipeplan" "$RUNNER_TEMP/pipeplan-command/pipeplan"
    - shell: bash
      env:
        PIPEPLAN_FOLDER: ${{ runner.temp }}/pipeplan-command
        PIPEPLAN_CONFIG: ${{ inputs.config }}
        PIPEPLAN_PATHS: ${{ inputs.paths }}
        PIPEPLAN_ARGUMENTS: ${{ inputs.arguments }}
        PIPEPLAN_SARIF: ${{ inputs.sarif }}
      run: '"$GITHUB_ACTION_PATH/scripts/github-action"'
