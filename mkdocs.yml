site_name: hsri-eval
site_description: Evaluate video language models on HSRI and other benchmarks
strict: true
exclude_docs: |
  generate.py
  __pycache__/

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false # Web fonts would come from another host.
  features:
    - content.code.copy
    - navigation.sections
    - navigation.footer
    - search.highlight

extra_css: [assets/site.css]
extra_javascript: [assets/site.js]

plugins:
  - search:
      # A flag is found by any of its words, and a metric by its whole name.
      separator: '[\s\-,:=|/()`"]+|\.(?!\d)'

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
nav:
  - Home: index.md
  - tutorial.md
  - Guides:
      - guides/frames.md
      - guides/best-model.md
      - guides/extraction.md
      - guides/explain.md
      - guides/people.md
      - guides/fine-tuning.md
      - guides/own-recordings.md
      - guides/cluster.md
      - guides/hosted.md
  - Reference:
      - reference/commands.md
      - reference/flags.md
      - reference/metrics.md
      - reference/python.md
      - reference/data.md
      - reference/hsri.md
      - reference/benchmarks.md
      - reference/prompts.md
      - reference/frames.md
      - reference/models.md
      - reference/vllm.md
      - reference/servers.md
      - reference/extraction.md
      - reference/judges.md
      - reference/statistics.md
      - reference/sweeps.md
      - reference/reports.md
      - reference/run-folder.md
      - glossary.md
  - About:
      - performance.md
      - architecture.md
