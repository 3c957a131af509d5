site_name: Hypothesis Workbench
theme:
  name: readthedocs
  highlightjs: false # it would be fetched from another host
use_directory_urls: false # so that site/index.html opens without a server
hooks: [docs/hooks.py]
exclude_docs: |
  hooks.py
  __pycache__/
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            # Signatures give the types, and tests/test_public_api.py holds the parameters.
            docstring_options: { warnings: false }
            docstring_section_style: list
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            inherited_members: true
            filters: ["!^_"]
