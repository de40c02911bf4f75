# The manual and the reference as a website: pip install ".[docs]" && mkdocs serve
site_name: maxsep_gpu
theme: readthedocs
strict: true

# The root is the source, so that a link that works in the repository works on the site.
docs_dir: .
site_dir: build/site
exclude_docs: |
  /*
  !/README.md
  !/CHANGELOG.md
  !/docs/
  !/examples/
  !/benchmarks/
  __pycache__/
not_in_nav: /benchmarks/results/
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - README.md
  - docs/tutorial.md
  - Classifying:
      - docs/labelling-page.md
      - docs/command-line.md
      - docs/few-labels.md
      - docs/trust.md
      - docs/text.md
      - docs/classifier.md
      - docs/shipping.md
  - Prototypes and ESZSL:
      - docs/scoring.md
      - docs/training.md
      - docs/zero-shot.md
      - docs/gpu.md
  - Reference:
      - docs/reference.md
      - docs/command-line-files.md
      - docs/model-format.md
      - docs/comparison.md
      - docs/benchmarks.md
      - docs/mathematics.md
      - docs/architecture.md
      - CHANGELOG.md

plugins:
  - same-dir
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_section_style: list
            docstring_options: { returns_multiple_items: false, returns_named_value: false }
            filters: # All but the first hide members that serve only the package's own modules.
              - "!^_"
              - "!^(build_scorer|export_state|from_state|savable)$"
              - "!^(fit_with|set_markers|was_fitted_to|has_report|least_familiarity_)$"
              - "!^(around|loaded_encoder|with_shares)$"
            heading_level: 3
            inherited_members: true
            merge_init_into_class: true
            show_bases: false
            show_root_heading: true
            show_source: false
