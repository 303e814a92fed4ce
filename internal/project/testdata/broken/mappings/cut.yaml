from: {connection: shop, sql: select a, b from t}
steps:
  - filter: region = #region
  - filter: note = 'item # 1'
  - filter: doc #> '{a}' is null
  - filter: ! flag
  - select: [a, round(b, 2)]
  - derive: {x: coalesce(a, 0), y: 1}
  - derive:
      list: [1, 2]
to: dw:t
mode: replace
