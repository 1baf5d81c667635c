site_name: cohortveil
theme:
  name: readthedocs
  highlightjs: false  # It would be loaded from outside.
extra_css: [site.css]
exclude_docs: |
  *.py
  __pycache__/
strict: true
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
nav:
  - index.md
  - Guide:
      - guide/tutorial.md
      - guide/one-table.md
      - guide/extract.md
      - guide/refresh.md
      - guide/attacker.md
      - guide/report.md
  - Explanation:
      - explanation/glossary.md
      - explanation/threat-model.md
      - explanation/facts.md
      - explanation/whole-patients.md
      - explanation/methods.md
      - explanation/differential-privacy.md
      - explanation/reading.md
      - explanation/extracts.md
      - explanation/consent.md
      - explanation/comparing.md
      - explanation/attacks.md
      - explanation/workbench.md
      - explanation/systems.md
  - Reference:
      - reference/commands.md
      - reference/spec.md
      - reference/other-files.md
      - reference/results.md
      - reference/python.md
  - Evidence:
      - evidence/performance.md
      - evidence/papers.md
      - evidence/wei.md
      - evidence/claims.md
      - evidence/survey.md
      - evidence/data.md
  - For contributors:
      - architecture.md
