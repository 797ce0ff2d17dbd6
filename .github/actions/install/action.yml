name: Install without torch
description: Enough of fbpbench to build and check leaderboards, which never import torch
runs:
  using: composite
  steps:
    - uses: actions/setup-python@v5
      with:
        python-version: "3.11"
        cache: pip
    - shell: bash
      run: |
        python - > "$RUNNER_TEMP/requirements.txt" <<'PYTHON'
        import pathlib, tomllib
        needed = tomllib.loads(pathlib.Path("pyproject.toml").read_text())["project"]["dependencies"]
        print(*(line for line in needed if not line.startswith(("torch", "timm"))), sep="\n")
        PYTHON
        pip install -c constraints.txt -r "$RUNNER_TEMP/requirements.txt"
        pip install --no-deps .
