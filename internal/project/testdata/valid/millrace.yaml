connections:
  shop: sqlite:shop.db
  dw: dw.duckdb
  incoming: {url: ./incoming, format: csv, columns: [a, b: text]}
vars:
  region: US
  zip: 007
environments:
  prod:
    connections:
      shop: inherit
      dw:
        url: postgres://etl@localhost/dw
        schema: core
        work_schema: scratch
      archive:
        url: ${MILLRACE_TEST_UNSET}
    vars: {region: NO}
    repository: dw
