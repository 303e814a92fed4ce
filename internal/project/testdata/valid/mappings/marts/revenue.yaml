description: Uses every step.
from: {table: "shop:public.orders", as: o}
steps:
  - filter: o.status <> 'cancelled' and o.region = :region # a comment
  - join:
      with:
        table: incoming:customers.csv
        delimiter: ;
        header: False
        skip: 2
        null_text: ""
        columns:
          id: bigint
          unit price: decimal(9,2)
      as: c
      on: o.customer_id = c.id
  - lookup:
      with: {connection: shop, sql: "select a, b from rates"}
      as: r
      on: r.a = o.a
      columns: [b]
      multiple: last
      order_by: day
  - derive:
      code: 007
      price: 1.10
      nothing: null
      no: yes
      tabbed: a	and b
      day: 2024-01-01
      path: doc#>'{a}'
  - select: [a, b: "round(b, 2)", c]
  - drop: [c]
  - aggregate:
      by: [c.country]
      columns:
        revenue: sum(net)
  - union:
      - mapping: orders
      - from: shop:old
        steps:
          - limit: 1
  - distinct: true
  - sort: [a, b desc]
  - limit: 010
  - unpivot: {columns: [a, b], name: measure, value: amount}
to: dw:revenue
module: careful
options: {ANALYZE: false}
key: [country]
depends_on: [audit]
