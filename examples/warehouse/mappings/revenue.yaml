from: warehouse:orders
steps:
  - aggregate:
      by: [customer]
      columns:
        orders: count(*)
        revenue: sum(amount)
to: warehouse:revenue
mode: replace
