connections:
  shop: postgre://localhost/shop
  dw: {url: dw.duckdb, shema: core}
  lake: inherit
  other: ./${oops
vars:
  my-var: 1
  colour: #fff
  both: {value: a, secret: "${B}"}
environments:
  prod:
    connections: {shopp: inherit}
