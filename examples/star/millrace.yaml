connections:
  shop: ./day1
  dw: dw.duckdb
environments:
  # The same shop a day later. A real one would change in place.
  day2:
    connections:
      shop: ./day2
      dw: inherit
