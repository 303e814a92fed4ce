steps:
  - run: orders
    retry: {times: 1, wait: 1s}
    on_failure: continue
  - run: audit
  - set:
      name: large_orders
      connection: warehouse
      sql: select count(*) from orders where amount > :large
  - parallel:
      - run: revenue
      - run: ask_for_review
        when: ":large_orders > 0"
