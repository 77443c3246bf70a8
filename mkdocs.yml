site_name: tougda_fast
site_description: Unsupervised graph domain adaptation for PyTorch
use_directory_urls: false  # so that the built site can be read from disk
strict: true
exclude_docs: |
  *.py
  __pycache__/
not_in_nav: /examples/

nav:
  - Home: index.md
  - Using it:
      - Tutorial: tutorial.md
      - Your own data: formats.md
      - Command line: command-line.md
      - From Python: python.md
      - Benchmark data: datasets.md
      - Large graphs: scaling.md
      - GPUs: gpu.md
      - Several machines: distributed.md
  - Research:
      - The method: method.md
      - Baselines: baselines.md
      - Running a study: study.md
      - Adding a method: own-method.md
  - In other projects:
      - Layers: layers.md
      - Operators: operators.md
  - Measurements:
      - Accuracy: accuracy.md
      - The paper's comparison: results.md
      - Performance: performance.md
  - Reference:
      - Settings: settings.md
      - Estimator: api/estimator.md
      - Data: api/data.md
      - Studies and methods: api/study.md
      - Layers: api/nn.md
      - Operators: api/ops.md
      - Objectives: api/objectives.md
      - Changelog: changelog.md
  - For developers:
      - Architecture: architecture.md
      - Kernels and building: kernels.md

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

hooks:
  - docs/hooks/outside_files.py
  - docs/hooks/settings_tables.py

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_style: google
            docstring_section_style: list
            docstring_options: {returns_multiple_items: false}
            filters: ["!^_"]
            members_order: [__all__, source]
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}  # as on GitHub

extra_css: [wide.css]

theme:
  name: material
  font: false  # the site fetches nothing
  features: [content.code.copy, navigation.sections]
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
