description: One row for each order that was shipped, with where it went.
from: {table: "shop:orders", as: o}
steps:
  - join:
      with: shop:customers
      as: c
      on: o.customer_id = c.id
  - lookup:
      with: incoming:countries.csv
      on: c.country_code = countries.code
      columns: [country, region]
  - filter: o.status <> 'cancelled' and o.placed >= :since
  - select: [o.id, o.placed, o.amount, customer: c.name, country, region]
to: warehouse:sales
mode: replace
