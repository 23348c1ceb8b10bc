site_name: cclm
site_dir: build/site
strict: true
use_directory_urls: false
hooks: [docs/hooks.py]  # the home page and the navigation come from README.md
exclude_docs: |
  hooks.py
  __pycache__/
not_in_nav: source/
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false
  features: [navigation.tabs, toc.integrate, content.code.copy]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 3}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            heading_level: 3
            show_root_heading: true
            show_root_full_path: true
            show_signature_annotations: true
            separate_signature: true
            merge_init_into_class: true
            extensions: [docs/hooks.py:NoClassVariables]
            show_source: false
            show_bases: false
            members_order: source
            filters: ["!^_"]
