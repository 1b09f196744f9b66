site_name: fovea_jax
theme: readthedocs
hooks: [docs/hooks.py]
exclude_docs: hooks.py
nav:
  - Home: index.md
  - Learn: [first-search.md, concepts.md, photographs.md, people.md, classic.md, tutorial.md]
  - Use: [command-line.md, pictures.md, own-data.md, annotations.md, experiments.md, scanpaths.md, devices.md, extending.md]
  - Measurements: [results.md, performance.md, departures.md]
  - Reference: [api.md, reference.md, formats.md, development.md, CHANGELOG.md]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            show_root_heading: true
            show_root_full_path: false
            show_if_no_docstring: true
            show_signature_annotations: true
            separate_signature: true
            show_source: false
            filters: ["!^_"]
            members_order: source
            docstring_options: {warn_missing_types: false}
validation:
  nav:
    omitted_files: warn
  links:
    not_found: info # Some lead to examples/, outside the site. The tests check every link.
