steps:
  - run: two
    on_failure: contine
    retry: {times: 2, wait: 30}
  - set: {name: x, sql: select 1}
