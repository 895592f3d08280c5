# The route with no compiler: conda-forge has llama.cpp prebuilt. See docs/install.md.
name: sampling-lab
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11
  - llama-cpp-python>=0.3.16
  - pip
  - pip:
      - --editable .
