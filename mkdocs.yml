site_name: kcipt_ci
site_description: Causal discovery on tables and time series
site_dir: build/site
use_directory_urls: false # so that the site also works when it is opened from disk
exclude_docs: "*.py"
strict: true
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: readthedocs
  highlightjs: false # it would load from another site. Pygments highlights the code instead

markdown_extensions:
  - pymdownx.highlight: { noclasses: true }
  - pymdownx.superfences

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_style: numpy
            filters: ["!^_", "^__call__$"]
            inherited_members: [adjustment_set, effect]
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false

nav:
  - index.md
  - tutorial.md
  - start.md
  - from-kci.md
  - Your data:
      - tables.md
      - real-rows.md
      - time-series.md
      - experiments.md
      - files.md
      - scaling.md
  - Your result:
      - evidence.md
      - warnings.md
      - directions.md
      - hidden-causes.md
      - effects.md
      - hosts.md
  - How it works:
      - method.md
      - search.md
  - Benchmarks:
      - benchmarks/index.md
      - benchmarks/directions.md
      - benchmarks/hidden-causes.md
      - benchmarks/real-data.md
      - benchmarks/effects.md
      - benchmarks/series.md
      - benchmarks/search.md
      - benchmarks/speed.md
      - benchmarks/level.md
      - benchmarks/real-rows.md
      - benchmarks/ablation.md
      - benchmarks/paper.md
  - Reference:
      - api.md
      - reference/graphs.md
      - reference/effects.md
      - reference/test.md
      - reference/adapters.md
      - reference/datasets.md
      - versions.md
