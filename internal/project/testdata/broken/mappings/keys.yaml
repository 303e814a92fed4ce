form: shop:orders
steps:
  - fitler: a > 1
  - filter: a > 1
    limit: -1
  - join: {with: "shpo:c", type: lfet}
  - lookup: {with: {sql: select 1}, on: a = b, multiple: first}
  - derive: [a]
  - select: a, b
  - sort: []
  - distinct
  - filter:
  - union: [{mapping: audit}, {mapping: cutt}, orders]
to: dw:t
to: dw:u
mode: replce
depends_on: [nothing]
