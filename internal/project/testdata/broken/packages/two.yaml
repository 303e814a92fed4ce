steps:
  - parallel:
      - run: audit
        on_failure: {run: one}
