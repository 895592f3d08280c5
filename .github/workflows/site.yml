# Builds the static site and publishes it to GitHub Pages. See docs/site.md.
name: Publish the site

on:
  workflow_dispatch:
    inputs:
      model:
        description: A hub id, or owner/repo:Q4_K_M
        default: HuggingFaceTB/SmolLM2-135M-Instruct
        required: true
      plugin:
        description: A Python file in this repository, which declares stages, decoders or toys
        required: false

permissions:
  contents: read

concurrency:
  group: pages

jobs:
  build:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
          cache: pip
          cache-dependency-path: pyproject.toml
      - uses: actions/setup-node@v4
        with:
          node-version: 20
      - run: make install
      - name: Build the site
        env:
          MODEL: ${{ inputs.model }}
          PLUGIN: ${{ inputs.plugin }}
        run: .venv/bin/sampling-lab site _site --model="$MODEL" ${PLUGIN:+--plugin="$PLUGIN"}
      - uses: actions/upload-pages-artifact@v3
        with:
          path: _site

  publish:
    needs: build
    runs-on: ubuntu-latest
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deployment.outputs.page_url }}
    steps:
      - id: deployment
        uses: actions/deploy-pages@v4
