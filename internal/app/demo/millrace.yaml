# Millrace's demo: a shop in SQLite, a CSV file from a partner, and a warehouse in DuckDB.
connections:
  shop: sqlite:shop.sqlite
  incoming: ./incoming
  warehouse: duckdb:warehouse.duckdb
  lake: {url: ./lake, format: parquet}
vars:
  since: 2024-01-01
