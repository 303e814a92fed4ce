from: shop:orders
steps:
  - transform: boxes
  - filter: boxes > 1
to: out:large_orders
mode: replace
max_rejects: 10
