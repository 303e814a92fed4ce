steps:
  - run: orders
    on_failure: continue
    retry: {times: 2, wait: 30s}
  - set: {name: late, connection: dw, sql: "select count(*) from late_orders"}
  - set: {name: zip, value: 007}
  - name: both
    parallel: [{run: revenue}, {run: audit, when: ":late > 0"}]
    on_failure: {run: audit}
