site_name: fovea_jax
theme: readthedocs
hooks: [docs/hooks.py]
exclude_docs: hooks.py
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
  links:
    not_found: info # Some lead to examples/, outside the site. The tests check every link.
