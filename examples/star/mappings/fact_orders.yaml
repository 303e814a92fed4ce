description: Adds the new orders, each with the customer's version of its date.
from: shop:orders.csv
incremental: {column: entered}
steps:
  - lookup:
      with: dw:dim_customer
      on: orders.customer_id = dim_customer.customer_id
      as_of: ordered
      columns: [customer_key]
      missing: reject
checks:
  - not_null: [ordered, amount]
  - condition: amount >= 0
max_rejects: 2
to: dw:fact_orders
mode: merge
key: [order_id]
