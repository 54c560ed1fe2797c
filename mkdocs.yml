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
